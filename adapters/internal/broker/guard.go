package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/clock"
)

// A guard is an entry of the state backend that stands for an id or a unique key.
// Its value is one of these marks, then the id of the job that holds it.
const (
	// pending is held while a job is being stored or finished. It proves nothing, so
	// others wait for it to change or expire.
	pending = "p"
	stored  = "s"
)

const (
	// pendingTTL is how long a crashed pusher holds up others.
	pendingTTL = 15 * time.Second
	// storedTTL, counted from when a job is due, frees the guards of one that was
	// removed from the server behind Hostler's back.
	storedTTL = 24 * time.Hour
)

// errBusy marks an item whose guard is pending for another.
var errBusy = errors.New("another push of this job is in progress")

// guards refuses repeated ids and unique keys. Every step errs towards a missing
// guard, which can double a job, and away from a false one, which would lose it.
type guards struct {
	state   adapters.State
	channel Channel
	prefix  string
}

// guard is one that an item needs.
type guard struct {
	item *item
	key  string
	// version points to where the item notes a pending guard that it holds.
	version *string
	isID    bool
}

// of lists the items' guards. Those from before the server lost its messages have
// other keys, so they count for nothing.
func (g *guards) of(ctx context.Context, items []*item) (all []guard, err error) {
	items = pick(items, func(it *item) bool { return it.named || it.unique != "" })
	if len(items) == 0 {
		return nil, nil
	}
	facts, err := g.channel.Describe(ctx)
	prefix := g.prefix + facts.Epoch
	for _, it := range items {
		if it.named {
			all = append(all, guard{it, prefix + "/id/" + it.id, &it.idGuard, true})
		}
		if it.unique != "" {
			all = append(all, guard{it, prefix + "/unique/" + it.unique, &it.keyGuard, false})
		}
	}
	return all, err
}

// admit sends the items whose guards it can take, and fails the others. vet may fail
// items whose ids are now safe from other pushers.
func (g *guards) admit(ctx context.Context, items []*item, vet func(context.Context, []*item) error, send func([]*item) error) error {
	retry := backoff.Policy{Initial: 2 * time.Millisecond, Max: 250 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		if err := g.admitOnce(ctx, items, vet, send); err != nil {
			return err
		}
		// No guard is held while waiting, so two batches cannot wait for each other.
		items = slices.DeleteFunc(items, func(it *item) bool { return !errors.Is(it.err, errBusy) })
		if len(items) == 0 {
			return nil
		}
		if !clock.Sleep(ctx, retry.Delay(attempt)) {
			return ctx.Err()
		}
		for _, it := range items {
			it.err = nil
		}
	}
}

func (g *guards) admitOnce(ctx context.Context, items []*item, vet func(context.Context, []*item) error, send func([]*item) error) error {
	all, err := g.of(ctx, items)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return send(items)
	}
	err = g.take(ctx, all, true)
	if err == nil {
		err = vet(ctx, alive(items))
	}
	if err == nil {
		err = g.take(ctx, all, false)
	}
	if err == nil {
		err = send(alive(items))
	}
	g.conclude(ctx, all, err == nil)
	return err
}

// take makes the guards of one kind pending, or fails their items.
func (g *guards) take(ctx context.Context, all []guard, ids bool) error {
	var wanted, lost []guard
	var swaps []adapters.Swap
	seen := map[string]bool{}
	for _, gd := range all {
		switch {
		case gd.isID != ids || gd.item.err != nil:
		case seen[gd.key]:
			lost = append(lost, gd)
		default:
			seen[gd.key] = true
			wanted = append(wanted, gd)
			swaps = append(swaps, adapters.Swap{Key: gd.key, Value: []byte(pending + gd.item.id), TTL: pendingTTL})
		}
	}
	versions, err := g.swap(ctx, swaps)
	if err != nil {
		return err
	}
	for i, gd := range wanted {
		if *gd.version = versions[i]; versions[i] == "" {
			lost = append(lost, gd)
		}
	}
	entries, err := g.read(ctx, lost)
	if err != nil {
		return err
	}
	for _, gd := range lost {
		switch mark, holder := parseGuard(entries[gd.key]); {
		case mark != stored:
			gd.item.err = errBusy
		case ids:
			gd.item.err = adapters.ErrDuplicate
		default:
			gd.item.err = &adapters.UniqueError{Holder: holder}
		}
	}
	return nil
}

// conclude confirms the pending guards of items that were sent, and frees the rest.
// The comparison fails, rightly, if a host has finished the job already. If the state
// backend fails, the guards expire.
func (g *guards) conclude(ctx context.Context, all []guard, sent bool) {
	ctx, cancel := clock.WithGracePeriod(ctx, tidyTime)
	defer cancel()
	var swaps []adapters.Swap
	for _, gd := range all {
		if *gd.version == "" {
			continue
		}
		swap := adapters.Swap{Key: gd.key, Version: *gd.version}
		if sent && gd.item.err == nil {
			swap.Value, swap.TTL = []byte(stored+gd.item.id), gd.item.delay+storedTTL
		}
		swaps, *gd.version = append(swaps, swap), ""
	}
	_, _ = g.swap(ctx, swaps)
}

// renew makes the guards of jobs that are to run again last through their delays.
func (g *guards) renew(ctx context.Context, items []*item) error {
	all, err := g.of(ctx, items)
	if err != nil {
		return err
	}
	return g.rewrite(ctx, all, func(gd guard) (string, time.Duration) { return stored, gd.item.delay + storedTTL })
}

// retire frees the guards of finished jobs around keep, which stores them. A unique
// key is free before anyone can see that its job has ended, and an id stays pending
// until the kept job can vouch for it.
func (g *guards) retire(ctx context.Context, items []*item, keep func() error) error {
	all, err := g.of(ctx, items)
	if err != nil {
		return err
	}
	defer g.conclude(ctx, all, false)
	err = g.rewrite(ctx, all, func(gd guard) (string, time.Duration) {
		if gd.isID && gd.item.change.Action != adapters.Delete {
			return pending, pendingTTL
		}
		return "", 0
	})
	if err != nil {
		return err
	}
	return keep()
}

// rewrite gives a new mark to each guard that its item holds. No mark removes it.
func (g *guards) rewrite(ctx context.Context, todo []guard, next func(guard) (mark string, ttl time.Duration)) error {
	for len(todo) > 0 {
		entries, err := g.read(ctx, todo)
		if err != nil {
			return err
		}
		var held []guard
		var swaps []adapters.Swap
		for _, gd := range todo {
			entry := entries[gd.key]
			if _, holder := parseGuard(entry); holder != gd.item.id {
				continue
			}
			delete(entries, gd.key) // a doubled job may be in the batch twice
			swap := adapters.Swap{Key: gd.key, Version: entry.Version}
			if mark, ttl := next(gd); mark != "" {
				swap.Value, swap.TTL = []byte(mark+gd.item.id), ttl
			}
			held, swaps = append(held, gd), append(swaps, swap)
		}
		versions, err := g.swap(ctx, swaps)
		if err != nil {
			return err
		}
		todo = nil
		for i, gd := range held {
			if versions[i] == "" { // its pusher confirmed it meanwhile
				todo = append(todo, gd)
			} else if mark, _ := next(gd); mark == pending {
				*gd.version = versions[i]
			}
		}
	}
	return nil
}

func parseGuard(entry adapters.Entry) (mark, holder string) {
	n := min(len(entry.Value), len(stored))
	return string(entry.Value[:n]), string(entry.Value[n:])
}

func (g *guards) read(ctx context.Context, all []guard) (map[string]adapters.Entry, error) {
	entries := map[string]adapters.Entry{}
	for chunk := range slices.Chunk(all, adapters.MaxBatch) {
		keys := make([]string, len(chunk))
		for i, gd := range chunk {
			keys[i] = gd.key
		}
		snapshot, err := g.state.Read(ctx, keys...)
		if err != nil {
			return nil, err
		}
		for _, entry := range snapshot.Entries {
			entries[entry.Key] = entry
		}
	}
	return entries, nil
}

func (g *guards) swap(ctx context.Context, swaps []adapters.Swap) (versions []string, err error) {
	for chunk := range slices.Chunk(swaps, adapters.MaxBatch) {
		got, err := g.state.Swap(ctx, chunk...)
		if err != nil {
			return nil, err
		}
		versions = append(versions, got...)
	}
	return versions, nil
}
