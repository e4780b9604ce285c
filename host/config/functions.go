package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// standard has the names that Terraform gives these functions.
var standard = map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "can": tryfunc.CanFunc, "ceil": stdlib.CeilFunc, "chomp": stdlib.ChompFunc,
	"chunklist": stdlib.ChunklistFunc, "coalesce": stdlib.CoalesceFunc, "coalescelist": stdlib.CoalesceListFunc,
	"compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
	"csvdecode": stdlib.CSVDecodeFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
	"flatten": stdlib.FlattenFunc, "floor": stdlib.FloorFunc, "format": guarded(stdlib.FormatFunc, checkFormat),
	"formatdate": stdlib.FormatDateFunc, "formatlist": guarded(stdlib.FormatListFunc, checkFormat), "indent": guarded(stdlib.IndentFunc, checkIndent),
	"join": guarded(stdlib.JoinFunc, checkJoin), "jsondecode": guarded(stdlib.JSONDecodeFunc, checkJSON), "jsonencode": stdlib.JSONEncodeFunc,
	"keys": stdlib.KeysFunc, "length": lengthFunc, "log": stdlib.LogFunc, "lookup": stdlib.LookupFunc,
	"lower": stdlib.LowerFunc, "max": stdlib.MaxFunc, "merge": stdlib.MergeFunc, "min": stdlib.MinFunc,
	"parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc, "range": stdlib.RangeFunc, "regex": stdlib.RegexFunc,
	"regexall": stdlib.RegexAllFunc, "regexreplace": guarded(stdlib.RegexReplaceFunc, checkRegexReplace), "replace": guarded(stdlib.ReplaceFunc, checkReplace),
	"reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
	"setproduct": guarded(stdlib.SetProductFunc, checkProduct), "setsubtract": stdlib.SetSubtractFunc,
	"setunion": stdlib.SetUnionFunc, "signum": stdlib.SignumFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
	"split": stdlib.SplitFunc, "strlen": stdlib.StrlenFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc,
	"timeadd": stdlib.TimeAddFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
	"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "try": tryfunc.TryFunc,
	"upper": stdlib.UpperFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
}

// callError is a failure of one of our own functions, so it shows no secret.
type callError struct {
	message string
	// absent is set if this machine lacks something, which matters only to the
	// commands that need it.
	absent bool
}

func (e *callError) Error() string { return e.message }

func (l *loader) newEnvFunction() function.Function {
	return function.New(&function.Spec{
		Params:   []function.Parameter{{Name: "name", Type: cty.String}},
		VarParam: &function.Parameter{Name: "default", Type: cty.String, AllowNull: true},
		Type:     function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			name := args[0].AsString()
			switch value := os.Getenv(name); {
			case len(args) > 2:
				return cty.NilVal, &callError{message: "env takes a name and at most one default"}
			case value != "":
				return cty.StringVal(l.trimExternalText(value)), nil
			case len(args) == 2:
				return args[1], nil
			}
			return cty.NilVal, &callError{absent: true, message: fmt.Sprintf(
				"environment variable %s is unset or empty; set it, or give env a default as its second argument", quote(name))}
		},
	})
}

// lengthFunc also counts an object's attributes, since { a = 1 } is an object.
var lengthFunc = function.New(&function.Spec{
	Params: []function.Parameter{{Name: "collection", Type: cty.DynamicPseudoType}},
	Type:   function.StaticReturnType(cty.Number),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if args[0].Type().IsObjectType() {
			return cty.NumberIntVal(int64(args[0].LengthInt())), nil
		}
		return stdlib.Length(args[0])
	},
})

// functions returns what the file with the given name may call.
func (l *loader) functions(filename string) map[string]function.Function {
	reader := func(decode func([]byte) (string, error)) function.Function {
		return function.New(&function.Spec{
			Params: []function.Parameter{{Name: "path", Type: cty.String}},
			Type:   function.StaticReturnType(cty.String),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				path := args[0].AsString()
				data, err := readFile(l.absolute(hcl.Range{Filename: filename}, path), job.MaxPayload)
				absent := errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)
				var content string
				if err == nil {
					content, err = decode(data)
				}
				if err != nil {
					return cty.NilVal, &callError{absent: absent, message: fmt.Sprintf("cannot read file %s: %v", quote(path), err)}
				}
				return cty.StringVal(content), nil
			},
		})
	}
	all := maps.Clone(standard)
	all["env"] = l.newEnvFunction()
	all["filebase64"] = reader(func(data []byte) (string, error) { return base64.StdEncoding.EncodeToString(data), nil })
	all["file"] = reader(func(data []byte) (string, error) {
		data, err := text.DecodeFile(data)
		if err != nil || !utf8.Valid(data) {
			return "", errors.New("it is not UTF-8 text; use filebase64")
		}
		return l.trimExternalText(string(data)), nil
	})
	return all
}
