// Package plugintool is for working on plugins with no queue: it asks one what it
// is, runs a single job on it, and tests it against the protocol. Plugins are
// started as a host starts them, so built-in ones need host.Init.
package plugintool

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Bare returns the executor of a block that says only which plugin to run: a path
// if it holds a slash, and otherwise the name of a built-in one.
func Bare(plugin string) (config.Executor, error) {
	// The defaults are the loader's, so they are taken from the least that it accepts.
	const least = `
		backend "none" { url = "memory:" }
		executor "bare" { plugin = "./bare" }`
	loaded, err := config.Parse("bare.hcl", []byte(least), config.Options{Drivers: []adapters.Driver{memory.Driver()}, Work: true})
	if err != nil {
		return config.Executor{}, err
	}
	e := loaded.Executors[0]
	e.Name, e.Plugin, e.Builtin = filepath.Base(plugin), plugin, !strings.Contains(plugin, "/")
	e.Range, e.Ranges = hcl.Range{}, nil
	if !e.Builtin {
		e.Plugin, err = filepath.Abs(plugin)
	}
	return e, err
}

// Set adds a setting to the executor's config block, or replaces it. A value that
// starts with a bracket, a brace or a quote is HCL. Any other is text, which is
// converted to the type that the plugin declares.
func Set(e *config.Executor, name, value string) error {
	setting := config.Setting{Name: name, Value: cty.StringVal(value)}
	if strings.IndexAny(value, `[{"`) == 0 {
		expression, diagnostics := hclsyntax.ParseExpression([]byte(value), name, hcl.InitialPos)
		if !diagnostics.HasErrors() {
			setting.Value, diagnostics = expression.Value(nil)
		}
		if diagnostics.HasErrors() {
			return fmt.Errorf(`setting %q is not a value such as ["a", "b"] or {key = "text"}: %s`, name, diagnostics[0].Summary)
		}
	}
	others := slices.DeleteFunc(slices.Clone(e.Settings), func(s config.Setting) bool { return s.Name == name })
	e.Settings = slices.Concat(others, []config.Setting{setting})
	return nil
}

// Describe starts the executor's plugin, asks what it is, and stops it.
func Describe(ctx context.Context, e config.Executor) (*protocol.Description, error) {
	launcher := launch.New(nil)
	defer launcher.Close()
	return launcher.Describe(ctx, e)
}
