package main

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/internal/version"
)

// commands lists the top-level commands. Each is built in the file of its name.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.initCommand(),
		a.runCommand(),
		a.enqueueCommand(),
		a.queuesCommand(),
		a.jobsCommand(),
		a.deadCommand(),
		a.workersCommand(),
		a.schedulesCommand(),
		a.pluginCommand(),
		a.validateCommand(),
		a.pingCommand(),
		a.migrateCommand(),
		a.versionCommand(),
	}
}

// app is what all commands share: the global flags and the standard streams.
type app struct {
	configPaths []string
	vars        []string
	json, yes   bool

	stdin  *os.File
	stderr io.Writer
	// flushStderr is set if stderr is buffered, and is called last.
	flushStderr func()
	// stopForced is set once a host has received a second SIGTERM or SIGINT.
	stopForced bool
	// stdout is flushed when the command ends, and before anything goes to stderr.
	// A failed write shows then, so commands need not check each one.
	stdout *bufio.Writer
	status statusLine
	// stdoutIsTerminal is set if a person is reading the results.
	stdoutIsTerminal bool
	// started is set once the command line is accepted. An error before that is bad usage.
	started bool
}

const defaultConfig = "hostler.hcl"

// formatConfigPaths names the configuration in a message.
func (a *app) formatConfigPaths() string { return strings.Join(a.configPaths, " + ") }

func (a *app) usesDefaultConfig() bool { return slices.Equal(a.configPaths, []string{defaultConfig}) }

// execute runs one command line and returns its exit code.
func execute(args []string) int {
	a := &app{
		stdin: os.Stdin, stdout: bufio.NewWriterSize(os.Stdout, 64<<10), stderr: os.Stderr,
		status: statusLine{terminal: os.Stderr}, stdoutIsTerminal: isTerminal(os.Stdout),
	}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if a.flushStderr != nil {
		defer a.flushStderr()
	}
	return a.report(cmd, cmp.Or(err, a.flush()))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hostler",
		Short: "Run background jobs, each in a process of its own",
		Example: `  hostler init
  hostler enqueue default -- echo hello
  hostler run --drain`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	flags := root.PersistentFlags()
	flags.StringArrayVarP(&a.configPaths, "config", "c", []string{cmp.Or(os.Getenv("HOSTLER_CONFIG"), defaultConfig)},
		"the configuration: a file or a directory of *.hcl at `PATH` (repeatable); also $HOSTLER_CONFIG")
	flags.StringArrayVar(&a.vars, "var", nil, "set a variable of the configuration, as `NAME=VALUE` (repeatable)")
	flags.BoolVar(&a.json, "json", false, "print one JSON object per line")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before destroying jobs")
	root.AddCommand(a.commands()...)
	addCompletionCommand(root)
	root.SetHelpCommand(helpCommand())
	root.InitDefaultHelpCmd()
	a.finish(root)
	return root
}

// finish makes cmd and those below it tell bad usage from failure. Left to itself,
// cobra answers a mistyped subcommand with help and exit code 0.
func (a *app) finish(cmd *cobra.Command) {
	if cmd.HasSubCommands() && cmd.Args == nil || !cmd.Runnable() {
		cmd.Args = refuseUnknownCommand
	}
	run := cmd.RunE
	if run == nil {
		run = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.started = true
		return run(cmd, args)
	}
	for _, sub := range cmd.Commands() {
		a.finish(sub)
	}
}

func refuseUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var known []string
	for _, sub := range cmd.Commands() {
		known = append(known, sub.Name())
	}
	return usagef("unknown command %q for %q%s", args[0], cmd.CommandPath(), text.Suggest(args[0], known))
}

// needs accepts exactly the named arguments. The last may instead be optional and
// repeatable, written "[NAME...]".
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		required := len(names)
		open := required > 0 && names[required-1][0] == '['
		if open {
			required--
		}
		switch {
		case len(args) < required:
			return usagef("%s is missing", names[len(args)])
		case len(args) > required && !open:
			return usagef("unexpected argument %q", args[required])
		}
		return nil
	}
}
