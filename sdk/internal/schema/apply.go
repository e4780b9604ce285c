package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Apply fills in the executor's settings from a JSON object. What is absent or null
// keeps its default; a list or a map replaces its default whole. The error is for a
// fault of the plugin or the host, and the problems for those of the settings.
func Apply(executor any, settings []byte) ([]*protocol.Problem, error) {
	declared, err := settingsOf(executor)
	if err != nil {
		return nil, err
	}
	var given map[string]json.RawMessage
	if len(settings) > 0 {
		if err := json.Unmarshal(settings, &given); err != nil {
			return nil, fmt.Errorf("the settings are not a JSON object: %w", err)
		}
	}
	return applyFields(declared, given, ""), nil
}

func applyFields(declared []field, given map[string]json.RawMessage, prefix string) []*protocol.Problem {
	var problems []*protocol.Problem
	report := func(name, message string) {
		problems = append(problems, &protocol.Problem{Setting: name, Message: text.Valid(message)})
	}
	names := make([]string, len(declared))
	for i, f := range declared {
		names[i] = f.name
		if raw := given[f.name]; raw != nil && string(raw) != "null" {
			if err := decode(f.value, raw, prefix+f.name); err != nil {
				report(f.name, err.Error())
			}
		} else if f.required {
			report(f.name, prefix+f.name+" is required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			report(name, fmt.Sprintf("unknown setting %q%s", prefix+name, text.Suggest(name, names)))
		}
	}
	return problems
}

// decode's errors name the place and not the value, which may be a password.
func decode(into reflect.Value, raw json.RawMessage, path string) error {
	switch t := into.Type(); {
	case t == durationType:
		var written string
		err := json.Unmarshal(raw, &written)
		duration, parseErr := job.ParseDuration(written)
		if err != nil || parseErr != nil {
			return fmt.Errorf(`%s must be a duration, such as "90s" or "1h30m"`, path)
		}
		into.SetInt(int64(duration))
		return nil
	case t == rawType || isText(t):
		if err := json.Unmarshal(raw, into.Addr().Interface()); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	case t.Kind() == reflect.Pointer:
		if into.IsNil() {
			into.Set(reflect.New(t.Elem()))
		}
		return decode(into.Elem(), raw, path)
	case t.Kind() == reflect.Slice:
		return decodeList(into, raw, path)
	case t.Kind() == reflect.Map || t.Kind() == reflect.Struct:
		return decodeObject(into, raw, path)
	case string(raw) == "null" || json.Unmarshal(raw, into.Addr().Interface()) != nil:
		return fmt.Errorf("%s must be %s", path, Expected(t))
	}
	return nil
}

func decodeList(into reflect.Value, raw json.RawMessage, path string) error {
	var elements []json.RawMessage
	if json.Unmarshal(raw, &elements) != nil {
		return fmt.Errorf("%s must be a list", path)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if err := decode(into.Index(i), element, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeObject(into reflect.Value, raw json.RawMessage, path string) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil {
		return fmt.Errorf("%s must be an object", path)
	}
	if into.Kind() == reflect.Struct {
		declared, err := fields(into)
		for _, problem := range applyFields(declared, members, path+".") {
			err = errors.Join(err, errors.New(problem.GetMessage()))
		}
		return err
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		element := reflect.New(into.Type().Elem()).Elem()
		if err := decode(element, members[key], fmt.Sprintf("%s[%q]", path, key)); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), element)
	}
	return nil
}

// Expected says, for a person, which JSON values fit a type.
func Expected(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String || t != durationType && isText(t):
		return "a string"
	case t == reflect.TypeFor[[]byte]():
		return "a string in base64"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt():
		return fmt.Sprintf("a whole number that fits in %d bits", t.Bits())
	case zero.CanUint():
		return fmt.Sprintf("a whole number, not negative, that fits in %d bits", t.Bits())
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return "a list"
	}
	return "an object"
}
