package main

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/plugins/closure"
	"github.com/hostler-dev/hostler/plugins/forward"
	"github.com/hostler-dev/hostler/plugins/http"
	"github.com/hostler-dev/hostler/plugins/process"
)

// builtins is the plugins that are compiled into this binary.
var builtins = map[string]func(){
	"closure": closure.Serve,
	"forward": forward.Serve,
	"http":    http.Serve,
	"process": process.Serve,
}

func builtinNames() []string { return slices.Sorted(maps.Keys(builtins)) }

// listBuiltinSettings returns the names of the built-in plugins' settings.
func listBuiltinSettings() []string {
	var names []string
	for _, executor := range []any{closure.New(), forward.New(), http.New(), process.New()} {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(executor).Elem()) {
			if name, _, _ := strings.Cut(field.Tag.Get("hcl"), ","); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
