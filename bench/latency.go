package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// These are node/bullmq.js's too.
const (
	latencyWarmUp = 200
	latencyPause  = 5 * time.Millisecond
)

var notingStarts = setup{store: onRedis, executor: `config { starts = "starts" }`}

// latency times single jobs from the call that enqueues them to the plugin's handler.
func latency(t *trial, s *site) error {
	if _, err := s.start(t); err != nil {
		return err
	}
	began := map[string]time.Time{}
	for i := range latencyWarmUp + t.n {
		now := time.Now()
		stored, err := s.client.Enqueue(t.ctx, s.job(i))
		if err != nil {
			return err
		}
		if i >= latencyWarmUp {
			began[stored.ID] = now
		}
		if err := t.sleep(latencyPause); err != nil {
			return err
		}
	}
	if err := s.awaitEmpty(t); err != nil {
		return err
	}
	starts, err := os.ReadFile(filepath.Join(s.dir, "starts"))
	if err != nil {
		return err
	}
	var waits []float64
	for line := range strings.Lines(string(starts)) {
		id, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		nanoseconds, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return err
		}
		if at, ok := began[id]; ok {
			waits = append(waits, milliseconds(time.Unix(0, nanoseconds).Sub(at)))
		}
	}
	return t.latencies(waits)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
