package job_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hostler-dev/hostler/job"
)

var storedAt = time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC)

func fullBody() job.Body {
	return job.NewBody(job.Job{
		Queue: "mail", ID: "id", Unique: "key", Kind: "send", Meta: map[string]string{"k": "v"}, Payload: []byte("\x00\xff"),
		ExpiresIn: time.Hour, Priority: -3, Timeout: time.Minute, MaxAttempts: job.Unlimited, Keep: time.Second,
		Backoff: &job.Backoff{Initial: time.Second, Factor: 2, Max: time.Minute, Jitter: 0.5, Delays: []time.Duration{time.Millisecond}},
	}, storedAt)
}

func encodeBody(t testing.TB, b job.Body, keys *job.Keys) []byte {
	t.Helper()
	data, err := b.Encode(keys)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantBodyBack(t *testing.T, data []byte, want job.Body) {
	t.Helper()
	got, err := job.DecodeBody(data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
}

// Stores outlive releases, so these bytes must always read as they do now.
func TestStoredBodyFormatIsPinned(t *testing.T) {
	const (
		signature = "4f037cf5c78d5c6f38b4f1ca081bd1f924d2ad6cf64945fe3e15d01f271db62d"
		content   = "0a046d61696c120269641a0200ff208e99a6e5b7332a0473656e6432060a016b1201763a036b65794005488ef681e7b733" +
			"50e0d4035801621c08e80711000000000000004018e0d40321000000000000e03f2a010168e8077001"
	)
	for golden, keys := range map[string]*job.Keys{"484a0100" + content: nil, "484a0120" + signature + content: keysOf(t, "a")} {
		if got := hex.EncodeToString(encodeBody(t, fullBody(), keys)); got != golden {
			t.Errorf("got  %s\nwant %s", got, golden)
		}
		data, _ := hex.DecodeString(golden)
		wantBodyBack(t, data, fullBody())
	}
}

func TestRandomBodiesSurviveStoring(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string {
		return strings.Repeat([]string{"a", "é", " ", "🙂", `"`}[random.IntN(5)], random.IntN(3)*random.IntN(25))
	}
	span := func() time.Duration {
		return time.Duration(random.Int64N(2) * random.Int64N(int64(job.MaxDuration))).Truncate(time.Millisecond)
	}
	for range 500 {
		j := job.Job{
			Queue: "q", ID: word(), Unique: word(), Kind: word(), Meta: map[string]string{word(): word(), word(): word()},
			Payload: []byte(word() + "\xff"[:random.IntN(2)]), Delay: span(), ExpiresIn: span(), Timeout: span(), Keep: span(),
			Priority: random.IntN(2*job.MaxPriority+1) - job.MaxPriority, MaxAttempts: random.IntN(5) - 1,
		}
		if random.IntN(2) == 0 {
			j.Backoff = &job.Backoff{Initial: span(), Jitter: random.Float64(), Delays: []time.Duration{span(), span()}[:random.IntN(3)]}
		}
		if err := j.Validate(); err != nil {
			t.Fatal(err)
		}
		b := job.NewBody(j, storedAt)
		if b.ID == "" || b.Named != (j.ID != "") || b.Delay != 0 {
			t.Fatalf("NewBody gave %+v", b)
		}
		wantBodyBack(t, encodeBody(t, b, nil), b)
	}
}

func TestDurationBelowAMillisecondStaysSet(t *testing.T) {
	got, err := job.DecodeBody(encodeBody(t, job.NewBody(job.Job{Queue: "q", Timeout: 1}, storedAt), nil))
	if err != nil || got.Timeout != time.Millisecond {
		t.Errorf("got %s, %v", got.Timeout, err)
	}
}

func TestUnreadableBodiesSayWhy(t *testing.T) {
	good := string(encodeBody(t, fullBody(), nil))
	for data, want := range map[string]string{
		"":                  "missing",
		`{"to": "someone"}`: `format = "raw"`,
		"HJ\x02" + good[3:]: "upgrade Hostler",
		"HJ\x01\x20short":   "signature length",
		good[:len(good)-1]:  "damaged",
		"HJ\x01\x00":        "queue is missing",
	} {
		if _, err := job.DecodeBody([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}

func FuzzDecodeBody(f *testing.F) {
	f.Add(encodeBody(f, fullBody(), nil))
	f.Add(encodeBody(f, fullBody(), keysOf(f, "a")))
	// A timeout whose milliseconds overflow a Duration.
	f.Add([]byte("HJ\x01\x00\x0a\x01q\x50\xee\xeb\x83\xbd\xef\x98\x04"))
	f.Fuzz(func(t *testing.T, data []byte) {
		original := bytes.Clone(data)
		if b, err := job.DecodeBody(data); err == nil {
			wantBodyBack(t, encodeBody(t, b, nil), b)
		}
		if !bytes.Equal(data, original) {
			t.Error("decoding changed its input")
		}
	})
}

func TestNewIDsAscend(t *testing.T) {
	last := ""
	for range 10_000 {
		id := job.NewID()
		if id <= last {
			t.Fatalf("%s came after %s", id, last)
		}
		last = id
	}
}

func TestDerivedIDsDependOnParentAndLabel(t *testing.T) {
	parent := fullBody()
	stored, err := job.DecodeBody(encodeBody(t, parent, nil))
	// A parent that is run again after an upgrade must give its follow-ups the same ids.
	if got := stored.DeriveID("1"); err != nil || got != parent.DeriveID("1") || got != "01KDYAK34ECFEBZN09ZXBBTWJG" {
		t.Errorf("got %s, %v", got, err)
	}
	otherQueue, otherID, later := parent, parent, parent
	otherQueue.Queue, otherID.ID, later.Enqueued = "other", "other", storedAt.Add(time.Millisecond)
	for _, id := range []string{parent.DeriveID("2"), otherQueue.DeriveID("1"), otherID.DeriveID("1"), later.DeriveID("1")} {
		if id == parent.DeriveID("1") {
			t.Errorf("%s was derived twice", id)
		}
	}
}
