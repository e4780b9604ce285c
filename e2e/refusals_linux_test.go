package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/internal/jsonl"
	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const mib = 1 << 20

// endless is a gibibyte of spaces, and counts what is read of it.
type endless struct{ read atomic.Int64 }

func (e *endless) Read(p []byte) (int, error) {
	if e.read.Add(int64(len(p))) > 1<<30 {
		return 0, io.EOF
	}
	return copy(p, bytes.Repeat([]byte(" "), len(p))), nil
}

func (e *endless) wantReadAtMost(t *testing.T, limit int64) {
	t.Helper()
	// Pipes and sockets take some more into their buffers.
	const buffers = 16 * mib
	if read := e.read.Load(); read > limit+buffers {
		t.Errorf("%d MiB were read", read/mib)
	}
}

// The work of a refusal is measured by what it allocates, in a process that does nothing else.
func TestRefusalsNameTheLimitInLittleMemory(t *testing.T) {
	t.Parallel()
	if !harness.IsApart() {
		harness.Apart(t, nil)
		return
	}
	type refusal struct {
		try  func() error
		says string
		most uint64
	}
	asJSON := func(members, says string, most uint64) refusal {
		data := []byte(`{"queue":"q",` + members + "}")
		return refusal{func() error {
			j, err := job.ParseJSON(data)
			if err != nil {
				return err
			}
			return j.Validate()
		}, says, most}
	}
	asHCL := func(source, says string, most uint64) refusal {
		path := filepath.Join(t.TempDir(), "hostler.hcl")
		must(t, os.WriteFile(path, []byte(source), 0o600))
		return refusal{func() error {
			_, err := config.Load(path, config.Options{Work: true})
			return err
		}, says, most}
	}
	long := strings.Repeat("x", mib)
	var entries strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&entries, `"%d":"",`, i)
	}
	for name, r := range map[string]refusal{
		"payload":      asJSON(`"payload":"`+strings.Repeat(long, 8)+`"`, "8 MiB", 9*mib),
		"JSON":         asJSON(`"payload":"`+strings.Repeat(long, 32)+`"`, "32 MiB", mib),
		"nesting":      asJSON(`"payload":`+strings.Repeat("[", mib), "depth", 4*mib),
		"id":           asJSON(`"id":"`+long+`"`, "limit is 200", 2*mib),
		"meta size":    asJSON(`"meta":{"k":"`+long+`"}`, "limit is 16384", 2*mib),
		"meta key":     asJSON(`"meta":{"`+long+`":""}`, "limit is 200", 2*mib),
		"meta entries": asJSON(`"meta":{`+entries.String()+`"":""}`, "64 entries", mib),
		"delays":       asJSON(`"backoff":{"delays":[`+strings.Repeat(`"1s",`, 200_000)+`"1s"]}`, "100 durations", mib),
		"unknown key":  asJSON(`"`+long+`":1`, "not a key", 4*mib),
		"line": {func() (err error) {
			reader := jsonl.Reader{Source: zeroes(t), Emit: func(c jsonl.Chunk) bool { err = c.Stop.Err; return false }}
			reader.Run()
			return err
		}, "32 MiB", 200 * mib},
		"HCL size": {func() error {
			_, err := config.Load("/dev/zero", config.Options{})
			return err
		}, "limit of 1.0 MiB", 8 * mib},
		"HCL file":    asHCL(`locals { a = file("/dev/zero") }`, "limit of 8.0 MiB", 48*mib),
		"HCL nesting": asHCL("locals { a = "+strings.Repeat("[", 50_000), "64 levels", 48*mib),
		"HCL text":    asHCL(`locals { a = indent(1e12, "a") }`, "2000000 values", mib),
		"HCL product": asHCL(`locals { a = setproduct(range(1000), range(1000), range(1000)) }`, "2000000 values", 16*mib),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := r.try()
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), r.says) || len(err.Error()) > 1000 {
			t.Errorf("%s: got %.1000v, want a short error with %q", name, err, r.says)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > r.most {
			t.Errorf("%s: allocated %d KiB, want at most %d", name, used>>10, r.most>>10)
		}
	}
}

func zeroes(t *testing.T) io.Reader {
	file, err := os.Open("/dev/zero")
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func TestEndlessInputIsReadOnlyToTheLimit(t *testing.T) {
	t.Parallel()
	port, err := testserver.FreePort()
	must(t, err)
	address := fmt.Sprint("127.0.0.1:", port)
	f := harness.NewFleet(t, harness.Redis, harness.Setup{More: fmt.Sprintf("host {\nlisten = %q\ntoken = %q\n}", address, signingKey)})
	for flag, limit := range map[string]int64{"--file": job.MaxPayload, "--jsonl": job.MaxJSON} {
		input, cmd := new(endless), f.Command("enqueue", harness.Queue, flag, "-")
		cmd.Stdin = input
		output, err := cmd.CombinedOutput()
		want(t, "the command failed", err != nil, true)
		wantContains(t, string(output), fmt.Sprint(limit/mib, " MiB"))
		input.wantReadAtMost(t, limit)
	}

	f.Start()
	post := func(query string, body io.Reader, length int64, status int) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/v1/jobs?"+query, body)
		f.Must(err)
		request.ContentLength = length
		request.Header.Set("Authorization", "Bearer "+signingKey)
		answer, err := http.DefaultClient.Do(request)
		f.Must(err)
		defer answer.Body.Close()
		want(t, "the status", answer.StatusCode, status)
	}
	declared, chunked := new(endless), new(endless)
	post("queue=work", declared, 1<<30, http.StatusRequestEntityTooLarge)
	declared.wantReadAtMost(t, 0)
	post("queue=work", chunked, -1, http.StatusRequestEntityTooLarge)
	chunked.wantReadAtMost(t, job.MaxJSON)
	post("queue="+strings.Repeat("x", 80<<10), nil, 0, http.StatusRequestHeaderFieldsTooLarge)
	post("queue=work", strings.NewReader("{}"), 2, http.StatusCreated)
}
