// Package schema reads a plugin's settings from the `hcl` tags of its executor,
// and fills them in from the JSON that the host sends. Only the host parses HCL.
package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// maxDepth stops a type that contains itself.
const maxDepth = 16

var (
	durationType = reflect.TypeFor[time.Duration]()
	rawType      = reflect.TypeFor[json.RawMessage]()
	textType     = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// field is a struct field with an hcl tag.
type field struct {
	name, doc string
	required  bool
	value     reflect.Value
}

// Describe lists the executor's settings, with their present values as the defaults.
func Describe(executor any) ([]*protocol.Setting, error) {
	declared, err := settingsOf(executor)
	if err != nil {
		return nil, err
	}
	settings := make([]*protocol.Setting, len(declared))
	for i, f := range declared {
		settings[i] = &protocol.Setting{Name: f.name, Required: f.required, Doc: f.doc}
		if settings[i].Type, err = constraint(f.value.Type(), 0); err != nil {
			return nil, fmt.Errorf("setting %q: %w", f.name, err)
		}
		if !f.required && !f.value.IsZero() {
			settings[i].Default = display(f.value)
		}
	}
	return settings, nil
}

func settingsOf(executor any) ([]field, error) {
	value := reflect.Indirect(reflect.ValueOf(executor))
	if value.Kind() != reflect.Struct {
		return nil, nil
	}
	declared, err := fields(value)
	if len(declared) > 0 && !value.CanAddr() {
		return nil, fmt.Errorf("%T has settings, so Serve needs a pointer to it", executor)
	}
	return declared, err
}

// fields includes those of embedded structs.
func fields(object reflect.Value) ([]field, error) {
	var found []field
	for _, f := range reflect.VisibleFields(object.Type()) {
		tag, tagged := f.Tag.Lookup("hcl")
		if !tagged || tag == "-" {
			continue
		}
		name, kind, _ := strings.Cut(tag, ",")
		value, err := object.FieldByIndexErr(f.Index)
		switch {
		case err != nil || !f.IsExported():
			return nil, fmt.Errorf("field %s has an hcl tag, so it must be exported and not behind a nil pointer", f.Name)
		case name == "" || kind != "" && kind != "attr" && kind != "optional":
			return nil, fmt.Errorf(`field %s has the tag hcl:%q; write "NAME" or "NAME,optional"`, f.Name, tag)
		case slices.ContainsFunc(found, func(other field) bool { return other.name == name }):
			return nil, fmt.Errorf("two fields have the hcl name %q", name)
		}
		required := kind != "optional" && f.Type.Kind() != reflect.Pointer
		found = append(found, field{name: name, doc: f.Tag.Get("doc"), required: required, value: value})
	}
	return found, nil
}

// isText reports whether a value of this type is written as a string and parsed.
func isText(t reflect.Type) bool {
	return t == durationType || reflect.PointerTo(t).Implements(textType)
}

// constraint returns the HCL type that converts to t.
func constraint(t reflect.Type, depth int) (string, error) {
	zero := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case depth > maxDepth:
		return "", fmt.Errorf("%s is nested more than %d deep", t, maxDepth)
	case t == rawType:
		return "any", nil
	case isText(t) || kind == reflect.String:
		return "string", nil
	case kind == reflect.Bool:
		return "bool", nil
	case zero.CanInt() || zero.CanUint() || zero.CanFloat():
		return "number", nil
	case kind == reflect.Pointer:
		return constraint(t.Elem(), depth+1)
	case kind == reflect.Slice:
		element, err := constraint(t.Elem(), depth+1)
		return "list(" + element + ")", err
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		element, err := constraint(t.Elem(), depth+1)
		return "map(" + element + ")", err
	case kind == reflect.Struct:
		return objectConstraint(zero, depth)
	}
	return "", fmt.Errorf("a setting cannot be a %s", t)
}

func objectConstraint(object reflect.Value, depth int) (string, error) {
	members, err := fields(object)
	if err != nil {
		return "", err
	}
	if len(members) == 0 {
		return "", fmt.Errorf("%s has no field with an hcl tag", object.Type())
	}
	attributes := make([]string, len(members))
	for i, f := range members {
		member, err := constraint(f.value.Type(), depth+1)
		if err != nil {
			return "", err
		}
		if !f.required {
			member = "optional(" + member + ")"
		}
		attributes[i] = f.name + " = " + member
	}
	return "object({" + strings.Join(attributes, ", ") + "})", nil
}

// display returns a value as JSON, in the form that a setting takes.
func display(value reflect.Value) string {
	var parts []string
	switch t := value.Type(); {
	case t == durationType:
		return display(reflect.ValueOf(time.Duration(value.Int()).String()))
	case t == rawType || isText(t):
	case t.Kind() == reflect.Pointer && !value.IsNil():
		return display(value.Elem())
	case t.Kind() == reflect.Slice:
		for _, element := range value.Seq2() {
			parts = append(parts, display(element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case t.Kind() == reflect.Map:
		for key, element := range value.Seq2() {
			parts = append(parts, display(key)+":"+display(element))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case t.Kind() == reflect.Struct:
		members, _ := fields(value) // constraint has checked them.
		for _, f := range members {
			parts = append(parts, display(reflect.ValueOf(f.name))+":"+display(f.value))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	if value.CanAddr() {
		value = value.Addr() // MarshalText may need the pointer.
	}
	encoded, err := json.Marshal(value.Interface())
	if err != nil {
		return "null"
	}
	return string(encoded)
}
