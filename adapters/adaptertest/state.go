package adaptertest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
)

var stateChecks = checks{
	"StateSwapsOnlyTheExpectedVersion": swapCompares,
	"StateNeverReusesAVersion":         versionsAreNew,
	"StateSwapsEachOnItsOwn":           swapsStandAlone,
	"StateKeysAndValuesAreBytes":       stateIsBytes,
	"StateScansInByteOrder":            scanOrder,
	"StateTakesFullBatches":            stateBatches,
	"StateEntriesExpire":               entriesExpire,
	"StateLosesNoRacingUpdate":         racingSwaps,
}

type stateFixture struct {
	*fixture
	adapters.State
}

func (f *fixture) state() stateFixture {
	f.Helper()
	state := f.backend.State()
	f.needs(state != nil)
	return stateFixture{f, state}
}

func (s stateFixture) swap(swaps ...adapters.Swap) []string {
	s.Helper()
	versions, err := s.Swap(s.ctx, swaps...)
	s.want(err == nil && len(versions) == len(swaps), "Swap gave %d versions for %d swaps: %v", len(versions), len(swaps), err)
	return versions
}

// try swaps one entry, and checks whether that took place.
func (s stateFixture) try(key, version, value string, succeeds bool) adapters.Entry {
	s.Helper()
	got := s.swap(adapters.Swap{Key: key, Version: version, Value: []byte(value)})[0]
	s.want((got != "") == succeeds && got != adapters.AnyVersion, "Swap of %q at version %q gave version %q", key, version, got)
	return adapters.Entry{Key: key, Value: []byte(value), Version: got}
}

func (s stateFixture) set(key, value string) adapters.Entry {
	s.Helper()
	return s.try(key, adapters.AnyVersion, value, true)
}

func (s stateFixture) read(keys ...string) []adapters.Entry {
	s.Helper()
	snapshot, err := s.Read(s.ctx, keys...)
	s.ok(err)
	return snapshot.Entries
}

func (s stateFixture) scan(prefix, after string, limit int) []adapters.Entry {
	s.Helper()
	snapshot, err := s.Scan(s.ctx, prefix, after, limit)
	s.ok(err)
	return snapshot.Entries
}

func (s stateFixture) wantEntries(got []adapters.Entry, want ...adapters.Entry) {
	s.Helper()
	same := func(a, b adapters.Entry) bool {
		return a.Key == b.Key && a.Version == b.Version && slices.Equal(a.Value, b.Value)
	}
	s.want(slices.EqualFunc(got, want, same), "got entries  %.40q\nwant entries %.40q", got, want)
}

func swapCompares(f *fixture) {
	s, other := f.state(), f.other().state()
	first := s.try("k", "", "one", true)
	other.try("k", "", "two", false)
	other.try("absent", first.Version, "two", false)
	other.wantEntries(other.read("absent", "k"), first)
	second := other.try("k", first.Version, "two", true)
	s.try("k", first.Version, "three", false)
	s.try("k", first.Version, "", false)
	s.try("k", "no such version", "three", false)
	s.wantEntries(s.read("k"), second)
	s.try("k", second.Version, "", true)
	s.try("k", second.Version, "three", false)
	s.wantEntries(s.read("k"))
	s.wantEntries(s.scan("", "", 10))
	// Removing what is absent passes its comparison.
	s.try("k", "", "", true)
	s.set("k", "")
	s.wantEntries(s.read("k"))

	start := time.Now()
	snapshot, err := s.Read(f.ctx)
	f.ok(err)
	f.wantAt("Now of a read", snapshot.Now, start, 0)
	snapshot, err = s.Scan(f.ctx, "", "", 1)
	f.ok(err)
	f.wantAt("Now of a scan", snapshot.Now, start, 0)
}

func versionsAreNew(f *fixture) {
	states := []stateFixture{f.state(), f.other().state()}
	seen := map[string]bool{}
	for i, value := range []string{"a", "a", "", "a", "", "", "a", "b", "", "a"} {
		version := states[i%2].set("k", value).Version
		f.want(!seen[version], "version %q was given twice", version)
		seen[version] = true
	}
}

func swapsStandAlone(f *fixture) {
	s := f.state()
	taken, gone := s.set("taken", "old"), s.set("gone", "old")
	value := []byte("new")
	versions := s.swap(
		adapters.Swap{Key: "z", Value: value}, adapters.Swap{Key: "taken", Value: value},
		adapters.Swap{Key: "gone", Version: gone.Version}, adapters.Swap{Key: "a", Value: value},
	)
	f.want(versions[0] != "" && versions[1] == "" && versions[2] != "" && versions[3] != "", "Swap gave %q; only the second should fail", versions)
	s.wantEntries(s.read("z", "gone", "a", "taken"),
		adapters.Entry{Key: "z", Value: value, Version: versions[0]}, adapters.Entry{Key: "a", Value: value, Version: versions[3]}, taken)
}

func stateIsBytes(f *fixture) {
	s := f.state()
	keys := append(awkwardNames(), strings.Repeat("k", adapters.MaxKey), strings.Repeat("k", adapters.MaxKey-1)+"l")
	var want []adapters.Entry
	for _, key := range keys {
		want = append(want, s.try(key, "", "\x00\xff"+key, true))
	}
	s.wantEntries(s.read(keys...), want...)
	large := s.set("large", string(noise(adapters.MaxValue)))
	s.wantEntries(s.read("large"), large)
}

func scanOrder(f *fixture) {
	s := f.state()
	var all []adapters.Entry
	for _, key := range []string{"w/b", "w/", "w/B", "w0", "w", "w/é", "w/a/1", "w/a", "W/a", "w%a", "w_a", "w*", `w\a`, "w[a]", "v", "w/🙂", "w/a "} {
		all = append(all, s.set(key, "v"))
	}
	slices.SortFunc(all, func(a, b adapters.Entry) int { return strings.Compare(a.Key, b.Key) })
	for _, prefix := range []string{"", "w/", "w/a", "w%", "w_", "w*", `w\`, "w[", "x"} {
		for _, after := range []string{"", "a", "w/", "w/a", "w/aa", "z"} {
			want := slices.DeleteFunc(slices.Clone(all), func(e adapters.Entry) bool { return !strings.HasPrefix(e.Key, prefix) || e.Key <= after })
			s.wantEntries(s.scan(prefix, after, 100), want...)
			s.wantEntries(s.scan(prefix, after, 2), want[:min(2, len(want))]...)
		}
	}
}

func stateBatches(f *fixture) {
	s := f.state()
	keys, swaps := make([]string, adapters.MaxBatch), make([]adapters.Swap, adapters.MaxBatch)
	for i := range swaps {
		keys[i] = fmt.Sprintf("k%04d", i)
		swaps[i] = adapters.Swap{Key: keys[i], Value: []byte(keys[i])}
	}
	var want []adapters.Entry
	for i, version := range s.swap(swaps...) {
		want = append(want, adapters.Entry{Key: keys[i], Value: swaps[i].Value, Version: version})
	}
	s.wantEntries(s.read(keys...), want...)
	s.wantEntries(s.scan("k", "", adapters.MaxBatch), want...)
	s.swap()
}

func entriesExpire(f *fixture) {
	s := f.state()
	value := []byte("v")
	// An entry's latest write decides how long it lasts.
	s.swap(adapters.Swap{Key: "x", Value: value, TTL: f.short()}, adapters.Swap{Key: "y", Value: value, TTL: f.short()})
	forever := s.set("x", "v")
	renewed := adapters.Entry{Key: "y", Value: value}
	renewed.Version = s.swap(adapters.Swap{Key: "y", Version: adapters.AnyVersion, Value: value, TTL: long})[0]

	var swaps []adapters.Swap
	for i := range 150 {
		swaps = append(swaps, adapters.Swap{Key: fmt.Sprint("e", i), Value: value, TTL: f.short()})
	}
	ends := time.Now().Add(f.short())
	versions := s.swap(swaps...)
	written := time.Now()
	f.eventually("an entry to expire", func() bool { return len(s.read("e0")) == 0 })
	f.wantNotBefore("an entry expired", ends)
	time.Sleep(time.Until(written.Add(f.short() + rounding)))

	// Expired entries do not use up a scan's limit.
	s.wantEntries(s.scan("", "", 2), forever, renewed)
	s.try("e149", versions[149], "late", false)
	f.want(s.try("e148", "", "new", true).Version != versions[148], "an expired entry's version was given again")
	s.wantEntries(s.read("e1", "x", "y"), forever, renewed)
}

func racingSwaps(f *fixture) {
	const racers, each = 4, 10
	states := []stateFixture{f.state(), f.other().state()}
	var group errgroup.Group
	for i := range racers {
		group.Go(func() error {
			for done := 0; done < each; {
				snapshot, err := states[i%2].Read(f.ctx, "n")
				if err != nil {
					return err
				}
				swap := adapters.Swap{Key: "n"}
				for _, e := range snapshot.Entries {
					swap.Version, swap.Value = e.Version, e.Value
				}
				swap.Value = append(swap.Value, strconv.Itoa(i)...)
				versions, err := states[i%2].Swap(f.ctx, swap)
				if err != nil {
					return err
				}
				if versions[0] != "" {
					done++
				}
			}
			return nil
		})
	}
	f.ok(group.Wait())
	got := states[0].read("n")
	f.want(len(got) == 1 && len(got[0].Value) == racers*each, "%d swaps each added a byte, and left %q", racers*each, got)
}
