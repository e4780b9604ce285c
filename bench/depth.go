package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

// stocked returns the side's own site, which is filled in the first round and then kept.
func (t *trial) stocked(s setup, stock counts) (*site, error) {
	if t.filled != nil {
		return t.filled, nil
	}
	site, err := s.open(t, &t.kept)
	if err != nil {
		return nil, err
	}
	t.filled = site
	for state, n := range map[job.State]int{job.Ready: stock.ready, job.Delayed: stock.delayed, job.Done: stock.done, job.Dead: stock.dead} {
		if n == 0 {
			continue
		}
		log.Printf("storing %d %s jobs on %s", n, state, s.store.name)
		if err := site.push(t.ctx, state, n); err != nil {
			return nil, err
		}
	}
	return site, site.expect(t.ctx, stock)
}

// push stores n jobs that are in a state from the start, and stay in it for a day.
func (s *site) push(ctx context.Context, state job.State, n int) error {
	if state == job.Ready {
		return s.fill(ctx, n)
	}
	queue, _, err := s.adapters.Queue(queueName)
	if err != nil {
		return err
	}
	model := adapters.Push{Delay: 24 * time.Hour}
	status := job.Status{Attempts: 1}
	if state == job.Dead {
		status.Bury(job.CauseError, "connection refused", time.Now())
		model.Delay = 0
	}
	if state != job.Delayed {
		model.State, model.Status = state, status.Encode()
	}
	for ; n > 0; n -= adapters.MaxBatch {
		batch := make([]adapters.Push, min(n, adapters.MaxBatch))
		for i := range batch {
			body := job.NewBody(s.job(i), time.Now())
			batch[i] = model
			batch[i].ID = body.ID
			if batch[i].Body, err = body.Encode(nil); err != nil {
				return err
			}
		}
		// Whether each one was stored shows in the count that follows.
		if _, err := queue.Push(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// drainAmong times a host that stops after the trial's number of jobs, in a store that
// holds the given multiples of that number. Each round puts back what the last took.
func drainAmong(on store, times counts) func(*trial) error {
	return func(t *trial) error {
		stock := counts{ready: times.ready * t.n, delayed: times.delayed * t.n, dead: times.dead * t.n}
		// A host lowers its limit by up to a tenth, so that a fleet does not stop together.
		limit := fmt.Sprintf("host {\nrotate {\nmax_jobs = %d\n}\n}", t.n+t.n/8)
		s, err := t.stocked(setup{store: on, blocks: limit}, stock)
		if err != nil {
			return err
		}
		before, err := s.count(t.ctx)
		if err != nil {
			return err
		}
		if err := s.fill(t.ctx, stock.ready-before.ready); err != nil {
			return err
		}

		began := time.Now()
		if err := s.hostler(t, "run", "--drain"); err != nil {
			return err
		}
		took := time.Since(began)

		after, err := s.count(t.ctx)
		if err != nil {
			return err
		}
		finished := stock.ready - after.ready
		if stock.ready = after.ready; finished < t.n || after != stock {
			return fmt.Errorf("%d of %d jobs finished, leaving %+v", finished, t.n, after)
		}
		t.record(drainFigure, float64(finished)/took.Seconds(), perSecond)
		return nil
	}
}
