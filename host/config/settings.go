package config

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// EncodeSettings checks the config block against a plugin's schema and returns it
// as a JSON object of the declared types. A null setting counts as unset. The
// error is a [*Problems].
func (e Executor) EncodeSettings(schema []*protocol.Setting) ([]byte, error) {
	var problems Problems
	var known []string
	values := map[string]cty.Value{}
	for _, declared := range schema {
		name := declared.GetName()
		known = append(known, name)
		given, ok := e.setting(name)
		if !ok || given.Value.IsNull() {
			if declared.GetRequired() {
				problems.addf(e.rangeOf("config"), "missing setting %q in the config of executor %q", name, e.Name)
			}
			continue
		}
		value, err := convertSetting(given.Value, declared.GetType())
		if err != nil {
			problems.addf(given.Range, "executor %q: %s %v", e.Name, name, err)
			continue
		}
		values[name] = value
	}
	for _, given := range e.Settings {
		if !slices.Contains(known, given.Name) {
			problems.addf(given.Range, "unknown setting %q in the config of executor %q%s", given.Name, e.Name,
				buildParentIndex().explain(given.Name, known))
		}
	}
	if err := problems.err(); err != nil {
		return nil, err
	}
	data, err := encodeJSON(cty.ObjectVal(values))
	if err != nil {
		return nil, e.Problem("config", "config "+err.Error())
	}
	return data, nil
}

func convertSetting(value cty.Value, constraint string) (cty.Value, error) {
	expr, diags := hclsyntax.ParseExpression([]byte(constraint), "", hcl.InitialPos)
	if !diags.HasErrors() {
		var want cty.Type
		if want, diags = typeexpr.TypeConstraint(expr); !diags.HasErrors() {
			return convertTo(value, want)
		}
	}
	return cty.NilVal, fmt.Errorf("has a type that the plugin declares wrongly, as %q", constraint)
}

// convertTo words its error to follow the value's name.
func convertTo(value cty.Value, want cty.Type) (cty.Value, error) {
	if isMap(want) {
		value = normalizeEmptyMap(value)
	}
	converted, err := convert.Convert(value, want)
	switch {
	case err == nil && want == cty.String:
		return converted, nil
	case err == nil:
		// Short text can stand for a number that would take for ever to print.
		if err := (&budget{left: maxValues}).spend(converted, 0); err != nil {
			return cty.NilVal, fmt.Errorf("is too large: %w", err)
		}
		return converted, nil
	case want.IsPrimitiveType():
		return cty.NilVal, fmt.Errorf("must be a %s", want.FriendlyName())
	}
	return cty.NilVal, fmt.Errorf("must be of type %s: %w", typeexpr.TypeString(want), err)
}

// SettingProblems gives a plugin's complaints their file and line, as a
// [*Problems]. It returns nil if there are none.
func (e Executor) SettingProblems(complaints []*protocol.Problem) error {
	var problems Problems
	for _, complaint := range complaints {
		at, message := e.rangeOf("config"), complaint.GetMessage()
		if name := complaint.GetSetting(); name != "" {
			message = name + ": " + message
			if given, ok := e.setting(name); ok {
				at = given.Range
			}
		}
		problems.addf(at, "executor %q: %s", e.Name, message)
	}
	return problems.err()
}

// Problem returns a [*Problems] that reads `executor "NAME": MESSAGE`, at one of
// the executor's own arguments, or at its block if that argument is not set.
func (e Executor) Problem(argument, message string) error {
	var problems Problems
	problems.addf(e.rangeOf(argument), "executor %q: %s", e.Name, message)
	return problems.err()
}

// Equal reports whether two executors say the same, wherever they were written.
func (e Executor) Equal(other Executor) bool {
	if len(e.Settings) != len(other.Settings) {
		return false
	}
	for _, mine := range e.Settings {
		if theirs, ok := other.setting(mine.Name); !ok || !mine.Value.RawEquals(theirs.Value) {
			return false
		}
	}
	return reflect.DeepEqual(e.bare(), other.bare())
}

// bare leaves out settings and positions, and makes what is empty nil.
func (e Executor) bare() Executor {
	e.Settings, e.Range, e.Ranges = nil, hcl.Range{}, nil
	for _, list := range []*[]string{&e.Args, &e.PassEnv, &e.Targets} {
		if len(*list) == 0 {
			*list = nil
		}
	}
	if len(e.Env) == 0 {
		e.Env = nil
	}
	return e
}

func (e Executor) setting(name string) (Setting, bool) {
	i := slices.IndexFunc(e.Settings, func(s Setting) bool { return s.Name == name })
	if i < 0 {
		return Setting{}, false
	}
	return e.Settings[i], true
}

func (e Executor) rangeOf(argument string) hcl.Range {
	if at, ok := e.Ranges[argument]; ok {
		return at
	}
	return e.Range
}
