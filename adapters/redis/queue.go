package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

const (
	// Watch and Batch.Next tell of all work, so polling is only a safety net.
	pollInterval = 3 * time.Second
	// Other programs do not announce what they add to a list.
	rawPoll = 200 * time.Millisecond
)

type queue struct {
	*backend
	name string
	raw  bool
	keys keyspace
	// audited is when a claim last looked for jobs that have lost their place.
	audited atomic.Pointer[time.Time]
	sent    sentIDs
	// clock is from the latest claim. It is per queue because a cluster's masters have different clocks.
	clock atomic.Pointer[clockSample]
}

func (b *backend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	source := cmp.Or(options.Source, options.Name)
	base := b.prefix + ":{" + source + "}:"
	if options.Raw {
		tag := hashTag(source)
		if b.target.topology == cluster && strings.Contains(tag, "}") {
			return nil, &job.FieldError{Field: "source", Problem: fmt.Sprintf(
				`%q has a "}" but no hash tag, so no other key can be put in its cluster slot`, source)}
		}
		base = b.prefix + ":{" + tag + "}:raw:" + source + ":"
	} else if job.CheckQueueName(source) != nil {
		return nil, &job.FieldError{Field: "source", Problem: fmt.Sprintf(
			`%q is not a queue name; a list that other programs write to needs format = "raw"`, source)}
	}
	// The order is that of lua/jobs.lua.
	keys := newKeyspace(base, "jobs", "notes", "status", "unique", "leases", "ready", "delayed", "running", "done", "dead")
	if options.Raw {
		keys.fixed = append(keys.fixed, source)
	}
	return &queue{backend: b, name: options.Name, raw: options.Raw, keys: keys}, nil
}

// hashTag returns the part of key that decides its cluster slot.
func hashTag(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return key
}

func (q *queue) Limits() adapters.Limits {
	limits := adapters.Limits{Ordered: true, LIFO: true, Keep: true, Fenced: true, Shared: true, Poll: rawPoll}
	if !q.raw {
		limits.Priority, limits.Delay, limits.Options, limits.IDs, limits.Unique, limits.Browse = true, true, true, true, true, true
		limits.Poll = pollInterval
	}
	return limits
}

func (q *queue) Count(ctx context.Context) (adapters.Counts, error) {
	r, err := q.ask(ctx, countScript, q.keys)
	if err != nil {
		return adapters.Counts{}, err
	}
	counts := adapters.Counts{
		Ready: r.number(0), Delayed: r.number(1), Running: r.number(2), Done: r.number(3), Dead: r.number(4),
		OldestWait: adapters.Unknown, Watchers: adapters.Unknown,
	}
	if wait := r.number(5); wait >= 0 {
		counts.OldestWait = time.Duration(wait) * time.Millisecond
	}
	return counts, nil
}

var errEvicted = errors.New("redis dropped the job's body before the job was stored; set maxmemory-policy to noeviction")

// change runs a script that takes a batch of n and answers with the items that it
// refused. Those that have an error in known were not sent.
func (q *queue) change(ctx context.Context, s script, n int, known adapters.Errors, args []any) (adapters.Errors, error) {
	sent := make([]int, 0, n)
	for i := range n {
		if known.At(i) == nil {
			sent = append(sent, i)
		}
	}
	if len(sent) == 0 {
		return known, nil
	}
	refused, err := q.ask(ctx, s, q.keys, args...)
	if err != nil {
		return nil, err
	}
	for ; len(refused) > 0; refused = refused[3:] {
		cause := adapters.ErrStale
		switch refused.text(1) {
		case "duplicate":
			cause = adapters.ErrDuplicate
		case "unique":
			cause = &adapters.UniqueError{Holder: refused.text(2)}
		case "evicted":
			cause = errEvicted
		}
		known.Set(sent[refused.number(0)-1], n, cause)
	}
	return known, nil
}
