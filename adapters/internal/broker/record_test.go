package broker

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hostler-dev/hostler/job"
)

func FuzzHeader(f *testing.F) {
	now := time.Now()
	f.Add((&record{id: "id"}).header())
	f.Add((&record{
		id: "id", unique: "key", named: true, payload: true, enqueued: now, priority: -3, delay: time.Hour,
		lapses: 2, died: now, pin: "pin", pinEnd: now, status: []byte("status"),
	}).header())
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, ok := parseHeader(data); ok {
			again, ok := parseHeader(r.header())
			if !ok || again.id != r.id || again.unique != r.unique || again.pin != r.pin || again.priority != r.priority ||
				again.lapses != r.lapses || !again.died.Equal(r.died) || !bytes.Equal(again.status, r.status) {
				t.Errorf("%+v became %+v", r, again)
			}
		}
	})
}

func TestShrunkStatusFitsAndKeepsItsCountsAndLastCause(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := job.Status{
			Attempts: rapid.IntRange(0, 1<<20).Draw(t, "attempts"), Lost: rapid.IntRange(0, 100).Draw(t, "lost"), ConsecutiveLost: 1,
			Host: strings.Repeat("h", 64), Started: time.Now(), Result: make([]byte, rapid.IntRange(0, 9000).Draw(t, "result")),
		}
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 3000), 1, 12).Draw(t, "errors") {
			s.AddError(job.Failure{Attempt: i, At: time.Now(), Cause: job.CauseUnreadable, Message: strings.Repeat("é", n)})
			s.AddLog(job.LogLine{Text: strings.Repeat("l", n)})
		}
		room := rapid.IntRange(40, 20000).Draw(t, "room")
		data := shrink(s.Encode(), room)
		got, err := job.DecodeStatus(data)
		if err != nil || len(data) > room || got.Attempts != s.Attempts || got.Lost != s.Lost || got.ConsecutiveLost != 1 ||
			got.LastError().Attempt != s.LastError().Attempt || got.LastError().Cause != job.CauseUnreadable {
			t.Fatalf("got %d bytes: %+v, %v", len(data), got, err)
		}
	})
}
