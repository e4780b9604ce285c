package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

func withKeys(keys ...string) harness.Setup {
	return harness.Setup{More: fmt.Sprintf("signing {\nkeys = [\"%s\"]\n}\n", strings.Join(keys, `", "`))}
}

func TestOnlyJobsWithAGoodSignatureRun(t *testing.T) {
	harness.On(t, harness.Stateful(), func(t *testing.T, b harness.Backend) {
		oldKey, newKey, otherKey := strings.Repeat("1", 32), strings.Repeat("2", 32), strings.Repeat("3", 32)
		f := harness.NewFleet(t, b, harness.Setup{})
		unsigned := f.Add(job.Job{})[0]
		f.Configure(withKeys(otherKey))
		foreign := f.Add(job.Job{})[0]
		f.Configure(withKeys(oldKey))
		good := f.Add(job.Job{})
		f.Configure(withKeys(newKey, oldKey))
		good = append(good, f.Add(job.Job{})...)

		keys, err := job.NewKeys([]byte(newKey))
		f.Must(err)
		store, err := f.Store(harness.Queue)
		f.Must(err)
		for id, signedAs := range map[string]job.Job{
			"changed": {Queue: harness.Queue, ID: "changed", Payload: []byte("pay 100")},
			"moved":   {Queue: "elsewhere", ID: "moved"},
			"copied":  {Queue: harness.Queue, ID: "original"},
		} {
			body := job.NewBody(signedAs, time.Now())
			data, err := body.Encode(keys)
			f.Must(err)
			errs, err := store.Push(t.Context(), []adapters.Push{{ID: id, Body: []byte(strings.Replace(string(data), "pay 100", "pay 900", 1))}})
			f.Must(err)
			f.Must(errs.At(0))
		}

		for range 2 {
			f.Drain()
			for _, id := range []string{unsigned, foreign, "changed", "moved", "copied"} {
				wantDeath(t, f.AwaitDead(harness.Queue, id), job.CauseSignature, 0, "sign")
			}
			want(t, "runs", len(f.Runs()), len(good))
			f.CLI("dead", "retry", harness.Queue, "--all")
		}

		mended := withKeys(newKey, otherKey)
		mended.Queue = `verify = "if_signed"`
		f.Configure(mended)
		f.Drain()
		f.WantRanOnce(append(good, unsigned, foreign)...)
		want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 3)
	})
}
