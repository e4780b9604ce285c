package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/host"
)

// drain fills the queue and times `hostler run --drain` as a whole.
func drain(t *trial, s *site) error {
	if err := s.fill(t.ctx, t.n); err != nil {
		return err
	}
	return drainFilled(t, s)
}

// enqueueAndDrain is drain with the filling timed too.
func enqueueAndDrain(t *trial, s *site) error {
	if err := t.rate(enqueueFigure, func() error { return s.fill(t.ctx, t.n) }); err != nil {
		return err
	}
	return drainFilled(t, s)
}

func drainFilled(t *trial, s *site) error {
	if err := s.expect(t.ctx, counts{ready: t.n}); err != nil {
		return err
	}
	err := t.rate(drainFigure, func() error {
		if s.store.name == inMemory.name {
			return s.drainEmbedded(t)
		}
		var hosts errgroup.Group
		for range max(1, s.hosts) {
			hosts.Go(func() error { return s.hostler(t, "run", "--drain") })
		}
		return hosts.Wait()
	})
	if err != nil {
		return err
	}
	var left counts
	if s.leaves != nil {
		left = s.leaves(t.n)
	}
	return s.expect(t.ctx, left)
}

// drainEmbedded runs the host in this process, where the memory store is.
func (s *site) drainEmbedded(t *trial) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	return host.Run(t.ctx, s.config, host.Options{Drain: true, Logger: hclog.New(&hclog.LoggerOptions{Output: log})})
}

// enqueueSingly times one call for each job, from many goroutines.
func enqueueSingly(t *trial, s *site) error {
	err := t.rate(enqueueFigure, func() error {
		return t.each(producers, func(int) error {
			_, err := s.client.Enqueue(t.ctx, s.job(0))
			return err
		})
	})
	if err != nil {
		return err
	}
	return s.expect(t.ctx, counts{ready: t.n})
}

// drainForwarding also checks that the jobs which are left have left the first queue.
func drainForwarding(t *trial, s *site) error {
	if err := drain(t, s); err != nil {
		return err
	}
	stats, err := s.client.Stats(t.ctx, queueName)
	if err == nil && stats.Ready > 0 {
		err = fmt.Errorf("%d jobs were not forwarded", stats.Ready)
	}
	return err
}
