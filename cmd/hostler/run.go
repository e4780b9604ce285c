package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/logwriter"
)

func (a *app) runCommand() *cobra.Command {
	var (
		load     = config.Options{Work: true}
		options  host.Options
		logLevel string
	)
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Work jobs and fire schedules",
		Long: `Work jobs and fire schedules. The log goes to stderr, as JSON with --json.

SIGTERM and SIGINT drain the host, and a second one releases running jobs at once.
SIGHUP reloads the configuration. SIGUSR2 pauses the host and SIGCONT resumes it.`,
		Example: `  hostler run
  hostler run --queue images --queue mail --no-schedules
  hostler run --drain`,
		Args: needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			level := hclog.LevelFromString(logLevel)
			if level == hclog.NoLevel {
				return usagef("--log-level must be debug, info, warn, error or off, not %q", logLevel)
			}
			options.Logger = a.startLogger(level)
			options.NoSchedules = load.NoSchedules
			return a.run(cmd.Context(), load, options)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&load.Queues, "queue", nil, "work only this `QUEUE` (repeatable)")
	flags.BoolVar(&load.NoSchedules, "no-schedules", false, "fire no schedules")
	flags.BoolVar(&options.Drain, "drain", false, "exit once nothing is ready or running")
	flags.BoolVar(&options.Once, "once", false, "exit after at most one job")
	flags.StringVar(&logLevel, "log-level", "info", "log from this `LEVEL` up: debug, info, warn, error or off")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("queue", a.completeQueue)
	return cmd
}

func (a *app) run(ctx context.Context, load config.Options, options host.Options) error {
	// Listening comes first, since until then any of these signals is fatal.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR2, syscall.SIGCONT, syscall.SIGPIPE)
	loaded, err := a.loadConfig(load)
	if err != nil {
		return err
	}
	host.OwnProcess()
	defer exportSpans(ctx, &options)()
	manager := notifySystemd(&options)
	h := host.New(loaded, options)
	defer manager.feedWatchdog(h.Healthy)()

	ctx, drain := context.WithCancel(ctx)
	defer drain()
	ended := make(chan error)
	go func() { ended <- h.Run(ctx) }()

	var reloading sync.Mutex
	return handleSignals(signals, ended, signalActions{
		drain: drain, pause: h.Pause, resume: h.Resume,
		forceStop: func() {
			a.stopForced = true
			h.Hurry()
		},
		reload: func() {
			// A plugin that is slow to start must not keep the other signals waiting.
			go func() {
				reloading.Lock()
				defer reloading.Unlock()
				manager.reloading(func() { a.reload(h, load, options.Logger) })
			}()
		},
	})
}

// startLogger returns the host's logger, and routes all else that goes to stderr through
// its buffer, so that a blocked stderr blocks nothing.
func (a *app) startLogger(level hclog.Level) hclog.Logger {
	logger, writer := logwriter.NewLogger(hclog.LoggerOptions{Output: a.stderr, Level: level, JSONFormat: a.json})
	log.SetOutput(writer) // for libraries
	a.stderr = writer
	a.flushStderr = func() {
		// A slow reader gets every line, unless the operator asks not to wait.
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
		defer stop()
		if a.stopForced {
			defer time.AfterFunc(time.Second, stop).Stop()
		}
		writer.Flush(ctx)
	}
	return logger
}

func (a *app) reload(h *host.Host, load config.Options, logger hclog.Logger) {
	loaded, err := a.loadConfig(load)
	if err == nil {
		err = h.Reload(loaded)
	}
	if err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			logger.Error("reload refused; nothing has changed", "error", hclog.Quote(problem))
		}
	}
}
