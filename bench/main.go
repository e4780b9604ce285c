// Command bench starts the servers, runs Hostler and its peers in turn, and prints
// medians with ratios and targets. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/hostler-dev/hostler/host"
)

type options struct {
	rounds               int
	scale                float64
	hostler, json, chart string
	baseline             string
	list                 bool
}

func main() {
	host.Init(nil)
	log.SetFlags(log.Ltime)

	var o options
	flag.IntVar(&o.rounds, "rounds", 3, "how often to measure each side")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies job counts, for a trial run")
	flag.StringVar(&o.hostler, "hostler", "", "measure this `binary`, not one built from the checkout")
	flag.StringVar(&o.baseline, "baseline", "", "compare with this hostler `binary`, in place of the peers")
	flag.StringVar(&o.json, "json", "", "also write the results to this `file`")
	flag.BoolVar(&o.list, "list", false, "show the scenarios and exit")
	flag.StringVar(&o.chart, "chart", "", "also draw the stores' drain rates in this SVG `file`")
	only := flag.String("run", "", "comma-separated `names` of scenarios or groups; default: all")
	flag.Parse()

	chosen, err := choose(scenarios(), *only)
	if flag.NArg() > 0 || o.rounds < 1 || !(o.scale > 0) {
		err = errors.New("-rounds and -scale must be above 0, and scenarios are named with -run")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(chosen, o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run goes on past a scenario that fails, so that the others' results are not lost.
func run(chosen []scenario, o options) error {
	if o.list {
		return printScenarios(os.Stdout, chosen)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tools, err := buildTools(ctx, o.hostler)
	if err != nil {
		return err
	}

	results := newReport(o)
	var failures error
	for _, s := range chosen {
		if o.baseline != "" {
			if s, err = s.withBaseline(o.baseline); err != nil {
				return err
			}
		}
		rows, err := s.run(ctx, tools, o)
		if err != nil {
			log.Printf("%s failed: %v", s.name, err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
		results.Rows = append(results.Rows, rows...)
		if ctx.Err() != nil {
			break
		}
	}
	results.print(os.Stdout)
	if o.json != "" {
		failures = errors.Join(failures, results.save(o.json))
	}
	if o.chart != "" {
		failures = errors.Join(failures, results.chart(o.chart))
	}
	return failures
}
