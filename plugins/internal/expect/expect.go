// Package expect holds the checks that the built-in plugins' tests share.
package expect

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

// Result checks a result against "OUTCOME TEXT". The text is the whole output of a
// job that is done, and otherwise a part of the error.
func Result(t *testing.T, got sdktest.Result, want string) {
	t.Helper()
	outcome, text, _ := strings.Cut(want, " ")
	matches := strings.Contains(got.Error, text)
	if got.Outcome == sdktest.Done {
		matches = string(got.Output) == text
	}
	if string(got.Outcome) != outcome || !matches {
		t.Errorf("got %s with output %.300q and error %.300q\nwant %.300s", got.Outcome, got.Output, got.Error, want)
	}
}

// Payloads runs each payload and checks it as [Result] does.
func Payloads(t *testing.T, plugin *sdktest.Plugin, wants map[string]string) {
	t.Helper()
	for payload, want := range wants {
		Result(t, plugin.Run(sdk.Job{Payload: []byte(payload)}), want)
	}
}

// Refused checks that each set of settings is refused with an error that holds its key.
func Refused(t *testing.T, newExecutor func() sdk.Executor, wants map[string]map[string]any) {
	t.Helper()
	for want, settings := range wants {
		_, err := sdktest.Open(t, newExecutor(), sdktest.Config{Settings: settings})
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "s3cret") {
			t.Errorf("%v: got %v, want %q", settings, err, want)
		}
	}
}

// Job is the job whose payload a helper of package client builds.
func Job(t *testing.T, helper interface{ Payload() ([]byte, error) }) sdk.Job {
	t.Helper()
	payload, err := helper.Payload()
	if err != nil {
		t.Fatal(err)
	}
	return sdk.Job{Payload: payload}
}

// PeakMemory is the most bytes that a process has held. It needs Linux.
func PeakMemory(t testing.TB, pid int) uint64 {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("measuring a process needs /proc")
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		t.Fatal(err)
	}
	status, err := process.NewStatus()
	if err != nil {
		t.Fatal(err)
	}
	return status.VmHWM
}
