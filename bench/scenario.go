package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A scenario sets each of our sides beside each peer, on the figures that both record.
type scenario struct {
	name, group, about string
	jobs               int
	ours, peers        []side
	// under bounds every figure of ours, in its own unit, if it is not 0.
	under float64
}

// A side is one way of doing a scenario's work.
type side struct {
	name    string
	measure func(*trial) error
	// jobs replaces the scenario's count for a peer that would take minutes over it.
	jobs int
	// concurrencies are tried once each on a short run, and the fastest drain is used.
	concurrencies []int
	// targets, on a peer, gives by figure the ratio of ours to it that is wanted.
	targets targets
	// aside, on a side of ours, reports it without holding it to the targets.
	aside bool
	// binary, if set, is the hostler binary that this side runs.
	binary string
}

type targets map[string]float64

// choose keeps the scenarios that a comma-separated list names, or whose group it does.
func choose(all []scenario, list string) ([]scenario, error) {
	if list == "" {
		return all, nil
	}
	var chosen []scenario
	names := strings.Split(list, ",")
	unknown := slices.Clone(names)
	for _, s := range all {
		matches := func(name string) bool { return name == s.name || name == s.group }
		if slices.ContainsFunc(names, matches) {
			chosen = append(chosen, s)
			unknown = slices.DeleteFunc(unknown, matches)
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("no scenario or group is called %q; -list shows them", unknown[0])
	}
	return chosen, nil
}

// withBaseline compares the scenario's first side with the same work done by another binary.
func (s scenario) withBaseline(path string) (scenario, error) {
	binary, err := filepath.Abs(path)
	s.ours, s.peers = s.ours[:1], []side{{name: "baseline", measure: s.ours[0].measure, binary: binary}}
	return s, err
}

// run measures every side once in each round, so that drift in the machine falls on all.
func (s scenario) run(ctx context.Context, tools tools, o options) ([]row, error) {
	began := time.Now()
	sides := slices.Concat(s.ours, s.peers)
	entrants := make([]*entrant, len(sides))
	for i, side := range sides {
		e := &entrant{side: side, tools: tools}
		e.tools.hostler = cmp.Or(side.binary, tools.hostler)
		defer e.kept.release()
		entrants[i] = e
		e.jobs = max(1, int(float64(cmp.Or(side.jobs, s.jobs))*o.scale))
		if err := e.tune(ctx, s.name); err != nil {
			return nil, err
		}
	}
	for round := 1; round <= o.rounds; round++ {
		order := slices.Clone(entrants)
		if round%2 == 0 {
			slices.Reverse(order) // so that no side always follows another
		}
		for _, e := range order {
			readings, err := e.try(ctx, e.jobs)
			if err != nil {
				return nil, err
			}
			log.Printf("%s, round %d of %d, %s: %v", s.name, round, o.rounds, e.label(), readings)
			e.readings = append(e.readings, readings...)
		}
	}
	log.Printf("%s took %s", s.name, time.Since(began).Round(time.Second))
	return s.rows(entrants[:len(s.ours)], entrants[len(s.ours):]), nil
}

// An entrant is a side as it goes through the rounds.
type entrant struct {
	side
	tools       tools
	concurrency int
	readings    []reading

	// kept and filled outlast a round, for a store that is too large to fill in each.
	kept   resources
	filled *site
}

func (e *entrant) label() string {
	if e.concurrency == 0 {
		return e.name
	}
	return fmt.Sprintf("%s at concurrency %d", e.name, e.concurrency)
}

func (e *entrant) tune(ctx context.Context, scenario string) error {
	var best int
	var bestRate float64
	for _, e.concurrency = range e.concurrencies {
		readings, err := e.try(ctx, max(1, e.jobs/8))
		if err != nil {
			return err
		}
		log.Printf("%s, tuning %s: %v", scenario, e.label(), readings)
		if rate := median(values(readings, drainFigure)); rate > bestRate {
			best, bestRate = e.concurrency, rate
		}
	}
	e.concurrency = best
	return nil
}

// trialLimit only ends a trial that is stuck.
const trialLimit = 10 * time.Minute

func (e *entrant) try(ctx context.Context, jobs int) ([]reading, error) {
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	t := &trial{ctx: ctx, entrant: e, n: jobs}
	defer t.owned.release()
	if err := e.measure(t); err != nil {
		return nil, fmt.Errorf("%s: %w", e.label(), err)
	}
	return t.recorded, nil
}
