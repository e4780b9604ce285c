package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// guarded returns f with a check of its arguments. The budget sees only results, which
// is too late for a function that can make a huge one from small arguments.
func guarded(f function.Function, check func([]cty.Value) error) function.Function {
	return function.New(&function.Spec{
		Params: f.Params(), VarParam: f.VarParam(),
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if slices.ContainsFunc(args, func(arg cty.Value) bool { return !arg.IsKnown() || arg.IsNull() }) {
				return f.Call(args)
			}
			if err := check(args); err != nil {
				return cty.NilVal, &callError{message: err.Error()}
			}
			return f.Call(args)
		},
	})
}

// checkJSON relies on encoding/json's limit of nesting, which cty lacks.
func checkJSON(args []cty.Value) error {
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(args[0].AsString()), new(json.RawMessage))); ok {
		return fmt.Errorf("jsondecode: the text is malformed or nested too deeply at byte %d", bad.Offset)
	}
	return nil
}

func checkProduct(args []cty.Value) error {
	size := len(args)
	for _, arg := range args {
		if arg.CanIterateElements() {
			if size *= arg.LengthInt(); size > maxValues {
				return errTooMuch
			}
		}
	}
	return nil
}

// checkCopies refuses so many copies of so many bytes.
func checkCopies(copies int, bytes float64) error {
	if float64(copies)*bytes > maxValues*bytesPerValue {
		return errTooMuch
	}
	return nil
}

func length(text cty.Value) float64 { return float64(len(text.AsString())) }

func checkIndent(args []cty.Value) error {
	spaces, _ := args[0].AsBigFloat().Float64()
	return checkCopies(strings.Count(args[1].AsString(), "\n")+1, spaces)
}

func checkJoin(args []cty.Value) error {
	elements := 0
	for _, list := range args[1:] {
		elements += list.LengthInt()
	}
	return checkCopies(elements, length(args[0]))
}

func checkReplace(args []cty.Value) error {
	return checkCopies(strings.Count(args[0].AsString(), args[1].AsString()), length(args[2]))
}

func checkRegexReplace(args []cty.Value) error {
	return checkCopies(len(args[0].AsString())+1, length(args[2]))
}

var hugeWidth = regexp.MustCompile(`%[-+# 0-9.]*[1-9][0-9]{4}`)

func checkFormat(args []cty.Value) error {
	if hugeWidth.MatchString(strings.ReplaceAll(args[0].AsString(), "%%", "")) {
		return errors.New("a format's width and precision must be below 10000")
	}
	return nil
}
