package faults_test

import (
	"bufio"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

var soakFor = flag.Duration("soak", 0, "how long to soak")

const (
	soakWorkers = 2
	// Ten jobs are pushed, and a worker is replaced, in about each beat.
	beat    = 500 * time.Millisecond
	samples = 120
	mib     = 1 << 20
)

// gauge is something that must level off.
type gauge struct {
	name string
	read func() float64
	// slack is how much it may grow: what one more worker, or a later collection, accounts for.
	slack  float64
	values []float64
}

func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("scripts/soak runs it")
	}
	port, err := testserver.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	address, temp := fmt.Sprint("127.0.0.1:", port), shortTempDir(t)
	f := harness.NewFleet(t, harness.Redis, harness.Setup{
		Executor: fmt.Sprintf("workers = %d\nrotate {\nmax_jobs = 10\n}", soakWorkers),
		Queue:    "backoff {\ndelays = [\"100ms\"]\n}",
		More:     fmt.Sprintf("host {\nlisten = %q\n}", address),
	})
	f.Env = []string{"TMPDIR=" + temp}
	host := f.Start()

	metric := func(name string, unit float64) func() float64 {
		return func() float64 { return scrape(t, address, name) / unit }
	}
	gauges := []*gauge{
		{name: "resident MiB", read: metric("process_resident_memory_bytes", mib), slack: 4},
		// Unlike the heap's size, the collector's goal follows only what is live.
		{name: "heap goal MiB", read: metric("go_memstats_next_gc_bytes", mib), slack: 2},
		{name: "goroutines", read: metric("go_goroutines", 1), slack: 25},
		{name: "descriptors", read: metric("process_open_fds", 1), slack: 10},
		{name: "socket files", slack: 2, read: func() float64 {
			paths, err := filepath.Glob(filepath.Join(temp, "*", "*", "plugin*"))
			f.Must(err)
			return float64(len(paths))
		}},
		{name: "processes", read: func() float64 { return float64(len(host.Descendants())) }, slack: 2},
	}
	jobs := slices.Repeat([]job.Job{{Payload: script.Script{Scratch: true}.Payload()}}, 10)
	jobs[0].Payload = script.Script{Fail: 1}.Payload()
	beats := max(int(*soakFor/beat), samples)
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for i := range beats {
		f.Add(jobs...)
		<-ticker.C
		if i%(beats/samples) == 0 {
			for _, g := range gauges {
				g.values = append(g.values, g.read())
			}
		}
	}
	if dead := f.AwaitEmpty(harness.Queue); dead > 0 {
		t.Errorf("%d jobs are dead", dead)
	}
	runs := f.Runs()
	workers := map[int]bool{}
	for _, run := range runs {
		workers[run.PID] = true
	}
	fmt.Printf("soak of %s: jobs=%d runs=%d workers=%d\n", time.Duration(beats)*beat, beats*len(jobs), len(runs), len(workers))
	if len(runs) != beats*(len(jobs)+1) {
		t.Errorf("there should have been %d runs", beats*(len(jobs)+1))
	}
	for _, g := range gauges {
		g.wantLevel(t)
	}
	wantPrefetchBounded(t, f, host)
	host.Stop()
}

// wantLevel compares the last quarter with the second, since the first is warm-up.
func (g *gauge) wantLevel(t *testing.T) {
	var medians [4]float64
	for i := range medians {
		quarter := slices.Sorted(slices.Values(g.values[i*len(g.values)/4 : (i+1)*len(g.values)/4]))
		medians[i] = quarter[len(quarter)/2]
	}
	fmt.Printf("%-14s median by quarter %.1f, peak %.1f\n", g.name, medians, slices.Max(g.values))
	if slices.Max(g.values) == 0 {
		t.Errorf("%s: none were ever seen, so the gauge is broken", g.name)
	}
	if medians[3] > medians[1]+g.slack {
		t.Errorf("%s: grew from %.1f to %.1f", g.name, medians[1], medians[3])
	}
}

// wantPrefetchBounded has quick jobs teach the host to fetch far ahead, and puts
// behind them more bytes than it should ever hold.
func wantPrefetchBounded(t *testing.T, f *harness.Fleet, host *harness.Host) {
	const (
		quick, large = 500, 128
		// Beside those that run, a host holds two batches' worth of bytes and one more claim.
		mostHeld = soakWorkers + 4
	)
	f.Must(f.Pause(t.Context(), harness.Queue))
	payload := script.Script{Await: f.Path("go"), Pad: strings.Repeat("x", job.MaxPayload-1024)}.Payload()
	time.Sleep(3 * time.Second) // for the host to hear of the pause
	f.DoMany(quick, script.Script{})
	for range large {
		f.Add(job.Job{Payload: payload})
	}
	f.Must(f.Resume(t.Context(), harness.Queue))

	// No large job can end yet, so once that many are left, all that are held are large.
	held, since := 0, time.Now()
	poll.Until(t, "the host has sat on the large jobs for a while", func() bool {
		if counts := f.Counts(harness.Queue); counts.Ready+counts.Running > large || counts.Running == 0 {
			since = time.Now()
		} else {
			held = max(held, int(counts.Running))
		}
		return time.Since(since) > 2*time.Second
	})
	f.Write("go", "")
	for left := large; left > 0; {
		poll.Until(t, "another large job is done", func() bool {
			counts, before := f.Counts(harness.Queue), left
			left = int(counts.Ready + counts.Running)
			return left < before
		})
	}

	p, err := procfs.NewProc(host.PID)
	f.Must(err)
	status, err := p.NewStatus()
	f.Must(err)
	peak, backlog := int(status.VmHWM), large*len(payload)
	fmt.Printf("8 MiB payloads: backlog=%d MiB, most held=%d, peak resident=%d MiB\n", backlog/mib, held, peak/mib)
	if held > mostHeld || peak > backlog/3 {
		t.Errorf("the host should hold at most %d jobs, in at most %d MiB", mostHeld, backlog/3/mib)
	}
}

func scrape(t *testing.T, address, name string) float64 {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if text, found := strings.CutPrefix(lines.Text(), name+" "); found {
			value, err := strconv.ParseFloat(text, 64)
			if err != nil {
				t.Fatal(err)
			}
			return value
		}
	}
	t.Fatalf("the host has no metric %s", name)
	return 0
}
