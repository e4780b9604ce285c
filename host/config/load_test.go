package config_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/job"
)

func same(t *testing.T, want, got *config.Config) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(config.Config{}, "Drivers", "Keys")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestDefaults(t *testing.T) {
	dir, _ := os.Getwd()
	name, _ := os.Hostname()
	got := parse(t, backend+`
executor "e" { plugin = "process" }
queue "q" { executor = "e" }
schedule "s" {
  cron  = "@daily"
  queue = "q"
}`, working())
	same(t, &config.Config{
		Backends: []config.Backend{{Name: "main", URL: "memory:", Prefix: "hostler", Dir: dir}},
		Executors: []config.Executor{{
			Name: "e", Plugin: "process", Builtin: true, Dir: dir, PassEnv: []string{"PATH", "HOME", "TMPDIR", "TZ", "LANG", "LC_*", "SSL_CERT_FILE", "SSL_CERT_DIR"},
			Workers: runtime.GOMAXPROCS(0), Timeout: time.Minute, KillGrace: 2 * time.Second,
			Rotate: config.Rotate{MaxAge: time.Hour, MaxIdle: 5 * time.Minute},
		}},
		Queues: []config.Queue{{
			Name: "q", Backend: "main", Executor: "e", Weight: 1, Lease: 30 * time.Second, MaxAttempts: 10, MaxLost: 5,
			Backoff: job.DefaultBackoff(), Verify: config.VerifyOff,
		}},
		Schedules: []config.Schedule{{Name: "s", Cron: "@daily", Timezone: "UTC", Grace: time.Minute, Job: job.Job{Queue: "q", MaxAttempts: 1}}},
		Host:      config.Host{Name: name, DrainTimeout: 25 * time.Second},
	}, got)
}

func TestEveryArgument(t *testing.T) {
	const day = 24 * time.Hour
	got, err := config.Load("testdata/full.hcl", working())
	if err != nil {
		t.Fatal(err)
	}
	dir, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	same(t, &config.Config{
		Backends: []config.Backend{
			{Name: "main", URL: "memory:", Prefix: "app", Dir: dir, ManualMigrate: true},
			{Name: "legacy", URL: "broker:", Prefix: "hostler", Dir: dir, State: "main"},
		},
		Executors: []config.Executor{{
			Name: "resize", Plugin: dir + "/bin/resize", Args: []string{"-n", "2"}, SHA256: strings.Repeat("ab", 32),
			Dir: dir + "/work", User: "www", Env: map[string]string{"CITY": "Zürich"}, Workers: 3, JobsPerProcess: 4,
			KillMemory: 3 << 29, Timeout: 36 * time.Hour, Targets: []string{"tube"},
			Rotate: config.Rotate{MaxJobs: 5, MaxIdle: time.Second, MaxMemory: 256e6},
		}},
		Queues: []config.Queue{{
			Name: "images", Backend: "main", Executor: "resize", LIFO: true, Priority: -2, Weight: 3, Lease: 5 * time.Second,
			MaxAttempts: job.Unlimited, Backoff: job.Backoff{Initial: time.Hour, Factor: 1.5, Max: time.Hour},
			KeepDone: day, KeepDead: 30 * day, Concurrency: 20, Rate: config.Rate{Count: 100, Per: time.Minute},
			Verify: config.VerifyRequire, OnDone: "tube", OnFailure: "tube", OnDead: "tube",
		}, {
			Name: "tube", Backend: "legacy", Raw: true, Source: "old", Weight: 1, Lease: time.Minute, MaxAttempts: 10, MaxLost: 5,
			Backoff: job.Backoff{Delays: []time.Duration{time.Second, time.Minute}}, Verify: config.VerifyOff,
		}},
		Schedules: []config.Schedule{{
			Name: "nightly", Cron: "30 2 * * *", Timezone: "Europe/Berlin", Grace: time.Hour, Overlap: true, MaxRuns: 10,
			Until: time.Date(2029, 12, 31, 23, 0, 0, 0, time.UTC),
			Job: job.Job{
				Queue: "images", Payload: []byte("één\ntwee\n"), Kind: "k", Meta: map[string]string{"n": "1"}, Unique: "u", Priority: 7,
				Delay: time.Second, ExpiresIn: time.Hour, Timeout: time.Minute, MaxAttempts: 2, Backoff: new(job.DefaultBackoff()),
				Keep: day, // the queue's, which the long grace must not shorten
			},
		}},
		Host: config.Host{Name: "one", DrainTimeout: time.Minute, Rotate: config.Rotate{MaxJobs: 9}},
	}, got)

	options := got.ClientOptions()
	if options.Keys == nil || !options.Backends[0].ManualMigrate || options.Queues[1] != (client.Queue{Name: "tube", Backend: "legacy", Source: "old", Raw: true, Lease: time.Minute}) {
		t.Errorf("client options: %+v", options)
	}
	c, err := client.New(options)
	if err != nil {
		t.Fatal(err)
	}
	c.Close()
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	data, err := os.ReadFile("testdata/full.hcl")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(data)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, saved := range map[string]string{
		"BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16": wide, "no last newline": strings.TrimSpace(clean),
	} {
		t.Run(name, func(t *testing.T) { same(t, parse(t, clean, working()), parse(t, saved, working())) })
	}
}

func TestPayloads(t *testing.T) {
	for argument, want := range map[string]string{
		`payload = { id = 9007199254740993, price = 0.1, big = 1e21 }`:                            `{"big":1000000000000000000000,"id":9007199254740993,"price":0.1}`,
		`payload = ["<é>", null, true, {}, []]`:                                                   `["<é>",null,true,{},[]]`,
		`payload = jsondecode("[12345678901234567890.5]")`:                                        `[12345678901234567890.5]`,
		`payload = join("-", formatlist("%02d", [1, 2]), [replace(indent(1, "a\nb"), "\n", "")])`: `"01-02-a b"`,
		`payload = "text"`:        `"text"`,
		`payload_text = "text"`:   "text",
		`payload_base64 = "AP8="`: "\x00\xff",
		`payload = null`:          "",
	} {
		c := parse(t, backend+"queue \"q\" {}\nschedule \"s\" {\ncron = \"@daily\"\nqueue = \"q\"\n"+argument+"\n}", working())
		if got := string(c.Schedules[0].Job.Payload); got != want {
			t.Errorf("%s gives %q, want %q", argument, got, want)
		}
	}
}

func TestFolder(t *testing.T) {
	dir := folder(t, map[string]string{
		"a.hcl": `queue "mail" {
  for_each = local.weights
  weight   = each.value * var.scale
}
queue "region" {
  for_each = var.regions
  priority = length(split("\n", file("lines.txt"))) + length({ a = each.key })
}`,
		"b.hcl": backend + `locals {
  weights = merge(local.base, { slow = 1 })
  base    = jsondecode(file("base.json"))
}
variable "scale" { default = 1 }
variable "regions" {
  type        = list(string)
  description = "Where"
}`,
		"base.json": "\uFEFF{\"fast\": 5}", "lines.txt": "a\r\nb", ".#a.hcl": "not HCL", "notes.txt": "not HCL",
	})
	options := working()
	options.Vars = map[string]string{"scale": "2", "regions": `["us", "eu"]`}
	c, err := config.Load(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, q := range c.Queues {
		got = append(got, fmt.Sprint(q.Name, " ", q.Weight, q.Priority))
	}
	if diff := cmp.Diff([]string{"mail-fast 10 0", "mail-slow 2 0", "region-us 1 3", "region-eu 1 3"}, got); diff != "" {
		t.Error(diff)
	}

	options.Vars = map[string]string{"scale": "big", "regions": "us,eu", "scal": "1"}
	_, err = config.Load(dir, options)
	want := `--var "scal" names no variable block; did you mean "scale"?
b.hcl:6:1: variable "scale": the value of --var scale must be a number
b.hcl:8:3: variable "regions": the value of --var regions must be written in HCL, as in ["a", "b"] or { a = 1 }`
	if got := strings.ReplaceAll(fmt.Sprint(err), dir+"/", ""); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestNothingToRead(t *testing.T) {
	dir := t.TempDir()
	if _, err := config.Load(dir, working()); err == nil || err.Error() != dir+": the folder holds no .hcl file" {
		t.Errorf("empty folder: %v", err)
	}
	_, err := config.Load(dir+"/none.hcl", working())
	if _, ok := errors.AsType[*config.Problems](err); !ok || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
}

func BenchmarkLargeConfiguration(b *testing.B) {
	var written strings.Builder
	for i := range 200 {
		fmt.Fprintf(&written, "queue \"q-%d\" {\n  executor = \"e\"\n}\n", i)
	}
	for i := range 1000 {
		fmt.Fprintf(&written, "schedule \"s-%d\" {\n  cron = \"%d 2 * * *\"\n  queue = \"q-%d\"\n  payload = { n = %d }\n}\n", i, i%60, i%200, i)
	}
	for name, blocks := range map[string]string{"written": written.String(), "for_each": `queue "q" {
  for_each = range(200)
  executor = "e"
}
schedule "s" {
  for_each = range(1000)
  cron     = "${each.value % 60} 2 * * *"
  queue    = "q-${each.value % 200}"
  payload  = { n = each.value }
}`} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				parse(b, backend+"executor \"e\" { plugin = \"process\" }\n"+blocks, working())
			}
		})
	}
}
