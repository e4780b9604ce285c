package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/plugintool"
)

func (a *app) pluginListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [PLUGIN...]",
		Short: "Show plugins with their kinds and settings",
		Long: `Show the built-in and configured plugins, or those named, with the kinds that they handle
and the settings that they take. Each is started to describe itself, and is sent no job.

` + pluginArgumentHelp,
		Example: "  hostler plugin list\n  hostler plugin list http ./resize --json",
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.listPlugins(ctx, names)
		},
	}
}

// listedPlugin is what --json prints for a plugin.
type listedPlugin struct {
	// Executor is empty unless the configuration declares it.
	Executor          string          `json:"executor,omitempty"`
	Plugin            string          `json:"plugin"`
	Builtin           bool            `json:"builtin"`
	Summary           string          `json:"summary"`
	Kinds             []string        `json:"kinds"`
	Settings          []listedSetting `json:"settings"`
	MaxJobsPerProcess uint32          `json:"max_jobs_per_process,omitempty"`
	Error             string          `json:"error,omitempty"`
}

type listedSetting struct {
	Name     string         `json:"name"`
	Type     string         `json:"type"`
	Required bool           `json:"required"`
	Default  jsontext.Value `json:"default,omitempty"`
	Doc      string         `json:"doc"`
}

func (a *app) listPlugins(ctx context.Context, names []string) error {
	executors, err := a.executorsToList(names)
	if err != nil {
		return err
	}
	broken := 0
	for i, e := range executors {
		listed := describePlugin(ctx, e)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if listed.Error != "" {
			broken++
		}
		if a.json {
			err = a.printJSON(listed)
		} else {
			if i > 0 {
				a.printf("")
			}
			err = a.printPlugin(listed)
		}
		if err != nil {
			return err
		}
	}
	if broken > 0 {
		return fmt.Errorf("%s did not start", counted(broken, "plugin"))
	}
	return nil
}

func (a *app) executorsToList(names []string) (executors []config.Executor, err error) {
	var configured []config.Executor
	find := a.findExecutor
	if len(names) == 0 {
		if configured, err = a.configuredExecutors(); err != nil {
			return nil, err
		}
		names, find = builtinNames(), plugintool.Bare
	}
	for _, name := range names {
		e, err := find(name)
		if err != nil {
			return nil, err
		}
		executors = append(executors, e)
	}
	return append(executors, configured...), nil
}

func describePlugin(ctx context.Context, e config.Executor) listedPlugin {
	listed := listedPlugin{Plugin: e.Plugin, Builtin: e.Builtin, Kinds: []string{}, Settings: []listedSetting{}}
	if e.Range.Filename != "" {
		listed.Executor = e.Name
	}
	description, err := plugintool.Describe(ctx, e)
	if err != nil {
		listed.Error = err.Error()
		return listed
	}
	listed.Summary, listed.MaxJobsPerProcess = description.Summary, max(description.MaxJobsPerProcess, 1)
	listed.Kinds = append(listed.Kinds, description.Kinds...)
	for _, s := range description.Settings {
		setting := listedSetting{Name: s.Name, Type: s.Type, Required: s.Required, Doc: s.Doc}
		if jsontext.Value(s.Default).IsValid() {
			setting.Default = jsontext.Value(s.Default)
		}
		listed.Settings = append(listed.Settings, setting)
	}
	return listed
}

func (a *app) printPlugin(p listedPlugin) error {
	heading := p.Plugin
	if p.Builtin {
		heading += " (built in)"
	}
	if p.Executor != "" {
		heading = fmt.Sprintf("executor %q: %s", p.Executor, heading)
	}
	a.printf("%s", heading)
	if about := cmp.Or(p.Error, p.Summary); about != "" {
		a.printf("  %s", about)
	}
	if len(p.Kinds) > 0 {
		a.printf("  Kinds: %s", strings.Join(p.Kinds, ", "))
	}
	return printTable(a, p.Settings, []string{"  SETTING", "TYPE", "DEFAULT", "MEANING"}, func(s listedSetting) []string {
		fallback := string(s.Default)
		if s.Required {
			fallback = "required"
		}
		return []string{"  " + s.Name, s.Type, fallback, s.Doc}
	})
}
