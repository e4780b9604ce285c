package beanstalkd

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/job"
)

func TestDrainModeFailsOnlyChangesThatNeedAPut(t *testing.T) {
	server, options := start(t, "-z", "4096")
	q := brokertest.Open(t, Driver(), options, legacy)
	// The second job leaves no room for a header, so its copy is split into parts.
	for _, size := range []int{1, 4094, 1, 1} {
		put(t, server, "legacy", bytes.Repeat([]byte("x"), size), time.Minute)
	}
	var changes []adapters.Change
	for _, action := range []adapters.Action{adapters.Retry, adapters.Retry, adapters.Dead, adapters.Delete} {
		changes = append(changes, adapters.Change{Receipt: q.Next().Receipt, Action: action})
	}
	if err := server.Signal(syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	poll.Until(t, "Ping reports drain mode", func() bool {
		health, err := q.Backend.Ping(t.Context())
		return err == nil && slices.ContainsFunc(health.Risks, func(risk string) bool { return strings.Contains(risk, "drain mode") })
	})

	errs, err := q.Settle(t.Context(), changes)
	if err != nil || errs.At(3) != nil {
		t.Fatalf("Settle returned %v, %v; expected the delete to succeed", errs, err)
	}
	for i, change := range changes[:3] {
		if !errors.Is(errs.At(i), errDraining) {
			t.Errorf("change %d returned %v, expected errDraining", i, errs.At(i))
		}
		if errs, err := q.Extend(t.Context(), []adapters.Extension{{Receipt: change.Receipt}}, time.Minute); errs != nil || err != nil {
			t.Errorf("Extend after change %d returned %v, %v", i, errs, err)
		}
		q.Change(change.Receipt, adapters.Delete, nil)
	}
	if counts := q.Counts(); counts.Ready+counts.Running+counts.Dead != 0 {
		t.Errorf("counts = %+v, expected no jobs", counts)
	}
}

func TestClosingTheLastHandleStopsWatchingTheTube(t *testing.T) {
	server, _ := start(t)
	for _, hasState := range []bool{false, true} {
		options := brokertest.Options(t, server.URL, hasState)
		q, observer := brokertest.Open(t, Driver(), options, plain), brokertest.Open(t, Driver(), options, plain)
		sibling := q.Reopen(adapters.QueueOptions{Name: "sibling"})
		sibling.Add(job.Job{})
		delivery := sibling.Next()
		q.Try(adapters.Claim{Max: 1})
		if counts := observer.Counts(); counts.Watchers != 1 {
			t.Fatalf("counts = %+v, expected one watcher", counts)
		}
		q.Close()
		if _, err := q.Claim(t.Context(), adapters.Claim{Max: 1}); !errors.Is(err, errQueueClosed) {
			t.Errorf("Claim after Close returned %v", err)
		}
		poll.Until(t, "the tube has no watcher", func() bool { return observer.Counts().Watchers == 0 })
		sibling.Change(delivery.Receipt, adapters.Delete, nil)
	}
}
