package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/reply"
)

func (a *app) pingCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ping",
		Short:   "Reach every backend, and report settings that can lose jobs",
		Long:    "Reach every backend, and report settings that can lose jobs. The exit code is 1 only\nif a backend cannot be used.",
		Example: "  hostler ping",
		Args:    needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withClient(cmd, config.Options{NoSchedules: true}, func(ctx context.Context, c *connection) error {
				failed := 0
				for _, health := range c.ping(ctx) {
					if health.Err == nil {
						health.Err = c.checkAccess(ctx, health.Backend)
					}
					if health.Err != nil {
						failed++
					}
					if err := a.printHealth(health); err != nil {
						return err
					}
				}
				if failed > 0 {
					return fmt.Errorf("%s cannot be used", counted(failed, "backend"))
				}
				return nil
			})
		},
	}
}

// checkAccess returns an error that names each queue of a backend that its server denies.
// A queue with an executor needs a consumer's permissions, and any other a producer's.
func (c *connection) checkAccess(ctx context.Context, backend string) error {
	var problems []string
	for _, q := range c.config.Queues {
		queue, queueBackend, err := c.store.Queue(q.Name)
		if checker, ok := queue.(adapters.AccessChecker); ok && queueBackend == backend {
			callCtx, cancel := context.WithTimeout(ctx, requestTimeout)
			err = checker.CheckAccess(callCtx, slices.Contains(c.config.UnworkedQueues, q.Name))
			cancel()
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("queue %q: %v", q.Name, err))
		}
	}
	if problems == nil {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}

func (a *app) printHealth(health client.Health) error {
	result := reply.NewPing(health)
	if health.Err != nil {
		return a.printResult(result, "%s: failed: %s", result.Backend, result.Error)
	}
	var risks strings.Builder
	for _, risk := range health.Risks {
		risks.WriteString("\n  risk: " + risk)
	}
	return a.printResult(result, "%s: ok, %s, %s%s", result.Backend, result.Server, health.Took.Round(100*time.Microsecond), risks.String())
}
