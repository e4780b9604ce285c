package e2e_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

func TestOversizedInboxFileRunsTheDeadHookAndIsKept(t *testing.T) {
	t.Parallel()
	f := harness.NewFleet(t, harness.File, harness.Setup{Queue: "format = \"raw\"\non_dead = \"alerts\"", More: queueOn("alerts", "", "")})
	content := bytes.Repeat([]byte("x"), job.MaxPayload+1)
	f.Must(os.MkdirAll(f.Path("spool/"+harness.Queue), 0o700))
	f.Must(os.WriteFile(f.Path("spool/"+harness.Queue+"/large.csv"), content, 0o600))
	f.Drain()

	var reports []job.Info
	for hook, err := range f.Jobs(t.Context(), client.Query{Queue: "alerts", State: job.Ready}) {
		f.Must(err)
		var report job.Info
		f.Must(json.Unmarshal(hook.Payload, &report))
		reports = append(reports, report)
	}
	if len(reports) != 1 || len(f.Runs()) != 0 {
		t.Fatalf("got %d hooks and %d runs, expected 1 and 0", len(reports), len(f.Runs()))
	}
	f.AwaitDead(harness.Queue, reports[0].ID)
	failure := reports[0].Status.LastError()
	reason, keptPath, _ := strings.Cut(failure.Message, "; it is kept as ")
	if failure.Cause != job.CauseUnreadable || !strings.Contains(reason, `"large.csv"`) || !strings.Contains(reason, "8 MiB") {
		t.Errorf("last error = %+v, expected the file's name and the limit", failure)
	}
	if kept, err := os.ReadFile(keptPath); err != nil || !bytes.Equal(kept, content) {
		t.Errorf("the kept file has %d of %d bytes: %v", len(kept), len(content), err)
	}
}
