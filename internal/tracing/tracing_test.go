package tracing

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/job"
)

var span = Carrier{Parent: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", State: "shop=7"}

func TestOnlyValidContextPassesThrough(t *testing.T) {
	for given, want := range map[Carrier]Carrier{
		span:                            span,
		{span.Parent, "a=b\r\nHost: c"}: {Parent: span.Parent},
		{span.Parent + "\x00", ""}:      {},
		{"", span.State}:                {},
	} {
		if got := FromContext(given.Attach(t.Context())); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}

func TestMetaWithNoRoomOrWithItsOwnContextIsLeftAlone(t *testing.T) {
	crowded := map[string]string{}
	for i := range job.MaxMetaEntries {
		crowded[strconv.Itoa(i)] = ""
	}
	for _, meta := range []map[string]string{crowded, {"k": strings.Repeat("v", job.MaxMetaBytes-1)}, {ParentKey: "mine"}} {
		if got := span.AddTo(meta); !maps.Equal(got, meta) {
			t.Errorf("meta of %d entries was changed to have %q", len(meta), got[ParentKey])
		}
	}
}

func TestTheCallersMetaIsNotWrittenTo(t *testing.T) {
	meta := map[string]string{"k": "v"}
	if got := span.AddTo(meta); FromMeta(got) != span || got["k"] != "v" || len(meta) != 1 {
		t.Errorf("got %v, and the caller's is now %v", got, meta)
	}
}

func TestNoSpanAllocatesNothing(t *testing.T) {
	meta := map[string]string{"k": "v"}
	if n := testing.AllocsPerRun(10, func() { FromContext(FromMeta(meta).Attach(context.Background())).AddTo(meta) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSizeCoversWhatAnEncodedJobGains(t *testing.T) {
	long := Carrier{Parent: span.Parent, State: strings.Repeat("s", maxState)}
	plain, _ := (&job.Body{}).Encode(nil)
	traced, _ := (&job.Body{Meta: long.AddTo(nil)}).Encode(nil)
	if gain := len(traced) - len(plain); gain <= maxState || gain > long.Size() {
		t.Errorf("the job gained %d bytes, and Size is %d", gain, long.Size())
	}
}
