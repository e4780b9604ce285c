package broker

import (
	"slices"

	"github.com/hostler-dev/hostler/adapters"
)

// item is one job of a batch, on its way through several calls to servers.
type item struct {
	// record is the job as it is to be stored.
	record
	change *adapters.Change
	lease  *lease
	// err, once set, keeps the item out of later steps.
	err error
	// idGuard and keyGuard are the versions of the pending guards that it holds.
	idGuard, keyGuard string
	deduplicationID   string
}

func newItems(n int) []*item {
	store, items := make([]item, n), make([]*item, n)
	for i := range items {
		items[i] = &store[i]
	}
	return items
}

// pick returns the items that have not failed and that match.
func pick(items []*item, match func(*item) bool) []*item {
	var picked []*item
	for _, it := range items {
		if it.err == nil && match(it) {
			picked = append(picked, it)
		}
	}
	return picked
}

func alive(items []*item) []*item { return pick(items, func(*item) bool { return true }) }

// apply makes one batch call with an argument for each item, and notes their errors.
func apply[T any](items []*item, argument func(*item) T, call func([]T) (adapters.Errors, error)) error {
	if len(items) == 0 {
		return nil
	}
	arguments := make([]T, len(items))
	for i, it := range items {
		arguments[i] = argument(it)
	}
	errs, err := call(arguments)
	if err != nil {
		return err
	}
	for i, it := range items {
		it.err = errs.At(i)
	}
	return nil
}

// applyLeased is apply for the handles of leased items, with a call per channel.
func applyLeased(items []*item, call func(Channel, []Handle) (adapters.Errors, error)) error {
	var done []Channel
	for _, first := range items {
		channel := first.lease.channel
		if slices.Contains(done, channel) {
			continue
		}
		done = append(done, channel)
		err := apply(pick(items, func(it *item) bool { return it.lease.channel == channel }),
			func(it *item) Handle { return it.lease.handle },
			func(handles []Handle) (adapters.Errors, error) { return call(channel, handles) })
		if err != nil {
			return err
		}
	}
	return nil
}

func outcomes(items []*item) (errs adapters.Errors) {
	for i, it := range items {
		errs.Set(i, len(items), it.err)
	}
	return errs
}
