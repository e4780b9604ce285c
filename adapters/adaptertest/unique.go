package adaptertest

import (
	"errors"
	"fmt"
	"sync"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var uniqueChecks = checks{
	"UniqueKeyIsHeldWhileUnfinished": keyHeld,
	"UniqueKeyIsFreedByEveryEnding":  keyFreed,
	"UniqueKeysWithinABatch":         keysInBatch,
	"RevivalNeedsTheUniqueKey":       revivalNeedsKey,
	"UniqueKeysAreBytes":             keysAreBytes,
	"OneOfManyPushersWins":           onePusherWins,
}

func (f *fixture) wantHolder(key, id string) {
	f.Helper()
	f.pushGives([]adapters.Push{f.encode(job.Job{Unique: key})}, heldBy(id))
}

func keyHeld(f *fixture) {
	f.needs(f.limits.Unique)
	id, other := f.push(f.encode(job.Job{Unique: "k"}))[0].ID, f.other()
	other.wantHolder("k", id)
	for _, action := range []adapters.Action{adapters.Release, adapters.Retry} {
		got := f.claim(1)
		other.wantHolder("k", id)
		f.settleAll(got, action)
		other.wantHolder("k", id)
	}
	if f.limits.Browse {
		f.claimBriefly()
	}
	d := f.await(adapters.Claim{Max: 1})[0]
	other.wantHolder("k", id)
	f.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Retry, Delay: long})
	other.wantHolder("k", id)
	f.wantNoneReady()

	// Keys belong to their queue.
	f.with(adapters.QueueOptions{Name: freshName()}).running(job.Job{Unique: "k"})
}

func keyFreed(f *fixture) {
	f.needs(f.limits.Unique)
	for _, ending := range []adapters.Change{
		{Action: adapters.Delete}, {Action: adapters.Dead},
		{Action: adapters.Done, Delay: long}, {Action: adapters.Done, Delay: long, DropBody: true},
	} {
		ending.Receipt = f.running(job.Job{Unique: "k"}).Receipt
		f.settle(ending)
		if f.limits.Browse {
			ending.Receipt = f.record(job.Ready, f.push(f.encode(job.Job{Unique: "k"}))[0].ID).Receipt
			f.settle(ending)
		}
	}
	f.running(job.Job{Unique: "k"})
}

func keysInBatch(f *fixture) {
	f.needs(f.limits.Unique && f.limits.IDs)
	with := func(id, key string) adapters.Push { return f.encode(job.Job{ID: id, Unique: key}) }
	// An item that is refused takes neither its id nor its key.
	batch := []adapters.Push{with("a", "k"), with("b", "k"), with("a", "k"), with("a", "free"), with("b", "free"), with("c", ""), with("d", "")}
	f.pushGives(batch, nil, heldBy("a"), adapters.ErrDuplicate, adapters.ErrDuplicate)
	f.pushGives([]adapters.Push{with("c", "k"), with("e", "free"), with("e", "")}, adapters.ErrDuplicate, heldBy("b"))
	f.wantIDs(deliveryIDs(f.claim(5)), []string{"a", "b", "c", "d", "e"}, f.limits.Ordered)
	f.wantNoneReady()
}

func revivalNeedsKey(f *fixture) {
	f.needs(f.limits.Unique)
	for _, id := range []string{"first", "second", "third"} {
		f.settle(change(f.running(job.Job{ID: id, Unique: "k"}).Receipt, adapters.Dead))
	}
	holder := f.running(job.Job{ID: "holder", Unique: "k"})
	revive := adapters.Change{Receipt: f.record(job.Dead, "first").Receipt, Action: adapters.Retry, Status: status(2)}
	f.settleGives([]adapters.Change{revive}, heldBy("holder"))
	f.wantBytes("status after a refused revival", f.record(job.Dead, "first").Status, status(1))
	f.wantNoneReady()

	// Deleting a finished job leaves the key with its present holder.
	f.settle(change(f.record(job.Dead, "third").Receipt, adapters.Delete))
	f.wantHolder("k", "holder")

	f.settle(change(holder.Receipt, adapters.Delete))
	second := change(f.record(job.Dead, "second").Receipt, adapters.Retry)
	if f.limits.Browse {
		// The refusal did not spend the receipt.
		f.settleGives([]adapters.Change{second, revive}, nil, heldBy("second"))
	} else {
		f.settle(second)
	}
	f.wantHolder("k", "second")
	f.wantIDs(deliveryIDs(f.claim(1)), []string{"second"}, true)
	f.wantNoneReady()
}

func keysAreBytes(f *fixture) {
	f.needs(f.limits.Unique)
	var pushes []adapters.Push
	for _, key := range awkwardNames() {
		pushes = append(pushes, f.encode(job.Job{Unique: key}))
	}
	for _, p := range f.push(pushes...) {
		f.wantHolder(p.Unique, p.ID)
	}
}

// wantOneWinner races several calls. All but one must fail with lost, or with any
// UniqueError if lost is nil.
func (f *fixture) wantOneWinner(lost error, call func(racer int) error) {
	f.Helper()
	errs := make([]error, 4)
	var racers sync.WaitGroup
	for i := range errs {
		racers.Go(func() { errs[i] = call(i) })
	}
	racers.Wait()
	winners := 0
	for _, err := range errs {
		if err == nil {
			winners++
			continue
		}
		_, unique := errors.AsType[*adapters.UniqueError](err)
		f.want(errors.Is(err, lost) || lost == nil && unique, "a racing call failed with: %v", err)
	}
	f.want(winners == 1, "%d racing calls succeeded, want 1", winners)
}

func onePusherWins(f *fixture) {
	f.needs(f.limits.Unique && f.limits.IDs)
	const rounds = 5
	queues := []adapters.Queue{f.queue, f.other().queue}
	race := func(j job.Job, lost error) {
		f.Helper()
		pushes := []adapters.Push{f.encode(j), f.encode(j), f.encode(j), f.encode(j)}
		f.wantOneWinner(lost, func(i int) error { return firstError(queues[i%2].Push(f.ctx, pushes[i:i+1])) })
	}
	for i := range rounds {
		race(job.Job{Unique: fmt.Sprint("key", i)}, nil)
		if f.limits.Browse {
			race(job.Job{ID: fmt.Sprint("id", i)}, adapters.ErrDuplicate)
		} else {
			f.push(f.jobs(1)...)
		}
	}
	f.wantCounts(adapters.Counts{Ready: 2 * rounds})
}
