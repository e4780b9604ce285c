package main

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/plugintool"
	"github.com/hostler-dev/hostler/internal/text"
)

func (a *app) pluginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "Write, try and check plugins",
		Example: `  hostler plugin new resize --sdk-path ~/src/hostler
  hostler plugin list
  hostler plugin exec ./resize '{"width": 200}'
  hostler plugin check ./resize`,
	}
	cmd.AddCommand(a.pluginNewCommand(), a.pluginListCommand(), a.pluginExecCommand(), a.pluginCheckCommand())
	return cmd
}

const pluginArgumentHelp = `PLUGIN is a path with a slash in it, else an executor of the configuration, else a
built-in plugin.`

// configuredExecutors returns none if no configuration was named and there is none here.
func (a *app) configuredExecutors() ([]config.Executor, error) {
	if _, err := os.Stat(defaultConfig); errors.Is(err, fs.ErrNotExist) && a.usesDefaultConfig() {
		return nil, nil
	}
	loaded, err := a.loadConfig(config.Options{Work: true, NoSchedules: true})
	if err != nil {
		return nil, err
	}
	return loaded.Executors, nil
}

// findExecutor resolves a PLUGIN argument.
func (a *app) findExecutor(name string) (config.Executor, error) {
	if strings.Contains(name, "/") {
		return plugintool.Bare(name)
	}
	executors, err := a.configuredExecutors()
	if err != nil {
		return config.Executor{}, err
	}
	known := builtinNames()
	for _, e := range executors {
		if e.Name == name {
			return e, nil
		}
		known = append(known, e.Name)
	}
	if builtins[name] != nil {
		return plugintool.Bare(name)
	}
	hint := text.Suggest(name, known)
	if _, err := os.Stat(name); err == nil {
		hint = "; for the file, write ./" + name
	}
	return config.Executor{}, usagef("%q is neither an executor of %s nor a built-in plugin (%s)%s",
		name, a.formatConfigPaths(), strings.Join(builtinNames(), ", "), hint)
}

// executorFlags add to an executor's block, or stand for one.
type executorFlags struct{ settings, targets []string }

func (f *executorFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.settings, "set", nil, "give the plugin a setting, as `NAME=VALUE`; a list or a map is written as in HCL (repeatable)")
	cmd.Flags().StringArrayVar(&f.targets, "target", nil, "allow follow-up jobs for this `QUEUE` (repeatable)")
}

// executorWith resolves a PLUGIN argument and applies the flags to it.
func (a *app) executorWith(name string, flags executorFlags) (config.Executor, error) {
	e, err := a.findExecutor(name)
	if err != nil {
		return e, err
	}
	e.Targets = slices.Concat(e.Targets, flags.targets)
	for _, pair := range flags.settings {
		setting, value, ok := strings.Cut(pair, "=")
		if !ok {
			// The text is left out, since it may be a secret that lacks its name.
			return e, usagef("--set takes NAME=VALUE")
		}
		if err := plugintool.Set(&e, setting, value); err != nil {
			return e, usageError{err}
		}
	}
	return e, nil
}
