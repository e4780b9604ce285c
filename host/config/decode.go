package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// Each function here reads one type of block by itself: its defaults, then a line
// for each argument. What involves other blocks is checked afterwards.

func decodeBackend(b *block) Backend {
	backend := Backend{Name: b.name, Prefix: adapters.DefaultPrefix, Dir: b.loader.absolute(b.start, ".")}
	require(b, "url", &backend.URL, asWord)
	if read(b, "prefix", &backend.Prefix, asText) {
		if err := adapters.CheckPrefix(backend.Prefix); err != nil {
			b.refuse("prefix", "%v", err)
		}
	}
	autoMigrate := true
	read(b, "auto_migrate", &autoMigrate, asBool)
	backend.ManualMigrate = !autoMigrate
	read(b, "state", &backend.State, asWord)
	return backend
}

func decodeExecutor(b *block) Executor {
	const maxParallel = 10_000
	e := Executor{
		Name: b.name, Dir: ".", PassEnv: []string{"PATH", "HOME", "TMPDIR", "TZ", "LANG", "LC_*", "SSL_CERT_FILE", "SSL_CERT_DIR"},
		Workers: runtime.GOMAXPROCS(0), Timeout: time.Minute, KillGrace: 2 * time.Second,
		Rotate: Rotate{MaxAge: time.Hour, MaxIdle: 5 * time.Minute},
		Range:  b.start, Ranges: map[string]hcl.Range{},
	}
	if require(b, "plugin", &e.Plugin, asWord) {
		resolvePlugin(b, &e)
	}
	read(b, "args", &e.Args, asList(asArgument))
	read(b, "sha256", &e.SHA256, asDigest)
	read(b, "dir", &e.Dir, asWord)
	read(b, "user", &e.User, asWord)
	read(b, "env", &e.Env, asMap(asArgument))
	read(b, "pass_env", &e.PassEnv, asList(asWord))
	read(b, "workers", &e.Workers, asInt(1, maxParallel))
	read(b, "jobs_per_process", &e.JobsPerProcess, asInt(1, maxParallel))
	read(b, "timeout", &e.Timeout, asDuration(time.Millisecond))
	read(b, "kill_grace", &e.KillGrace, asDuration(0))
	read(b, "kill_memory", &e.KillMemory, asMemory)
	read(b, "targets", &e.Targets, asList(asWord))
	b.nested("rotate", e.Rotate.decode)
	b.nested("config", e.decodeSettings)

	e.Dir = b.loader.absolute(b.start, e.Dir)
	checkEnvNames(b, "env", slices.Collect(maps.Keys(e.Env)))
	checkEnvNames(b, "pass_env", e.PassEnv)
	for _, pattern := range e.PassEnv {
		if prefix := strings.TrimSuffix(pattern, "*"); pattern == "*" || strings.Contains(prefix, "*") {
			b.refuse("pass_env", `pass_env has %q, but "*" is allowed only at the end of a prefix, as in "LC_*"`, pattern)
		}
	}
	if e.Builtin && e.SHA256 != "" {
		b.refuse("sha256", "sha256 applies only to a plugin that is a file")
	}
	for _, name := range slices.Concat(b.given, b.blocks) {
		e.Ranges[name] = b.at(name)
	}
	return e
}

func resolvePlugin(b *block, e *Executor) {
	options := b.loader.options
	switch {
	case slices.Contains(options.Builtins, e.Plugin):
		e.Builtin = true
	case strings.Contains(e.Plugin, "/"):
		e.Plugin = b.loader.absolute(b.start, e.Plugin)
	case options.Work:
		b.refuse("plugin", "plugin %s is neither built in (%s) nor a path such as %s%s", quote(e.Plugin),
			strings.Join(options.Builtins, ", "), quote("./"+e.Plugin), text.Suggest(e.Plugin, options.Builtins))
	}
}

var asDigest = fromText(func(s string) (string, error) {
	if sum, err := hex.DecodeString(s); err != nil || len(sum) != sha256.Size {
		return "", errors.New("must be 64 hexadecimal digits, as sha256sum prints them")
	}
	return strings.ToLower(s), nil
})

func checkEnvNames(b *block, argument string, names []string) {
	if slices.ContainsFunc(names, func(name string) bool { return name == "" || strings.ContainsAny(name, "=\x00") }) {
		b.refuse(argument, `%s has a name that is empty or holds "="`, argument)
	}
}

func (e *Executor) decodeSettings(b *block) {
	for _, argument := range b.loader.freeArguments(b.body) {
		value, _ := b.value(argument.Name)
		e.Settings = append(e.Settings, Setting{Name: argument.Name, Value: value, Range: argument.NameRange})
	}
	for _, nested := range b.body.Blocks {
		b.blocks = append(b.blocks, nested.Type) // which freeArguments has reported
	}
}

func (r *Rotate) decode(b *block) {
	read(b, "max_jobs", &r.MaxJobs, asCount)
	read(b, "max_age", &r.MaxAge, asDuration(0))
	read(b, "max_idle", &r.MaxIdle, asDuration(0))
	read(b, "max_memory", &r.MaxMemory, asMemory)
}

func decodeQueue(b *block) Queue {
	// A shorter lease leaves no time to renew it.
	const minLease = 100 * time.Millisecond
	q := Queue{Name: b.name, Weight: 1, Lease: 30 * time.Second, MaxAttempts: 10, MaxLost: 5, Backoff: job.DefaultBackoff()}
	var format, order string
	read(b, "backend", &q.Backend, asWord)
	read(b, "executor", &q.Executor, asWord)
	read(b, "format", &format, asOneOf("job", "raw"))
	read(b, "source", &q.Source, asWord)
	read(b, "order", &order, asOneOf("fifo", "lifo"))
	read(b, "priority", &q.Priority, asInt(-job.MaxPriority, job.MaxPriority))
	read(b, "weight", &q.Weight, asInt(1, 1_000_000))
	read(b, "lease", &q.Lease, asDuration(minLease))
	read(b, "max_attempts", &q.MaxAttempts, asAttempts)
	read(b, "max_lost", &q.MaxLost, asCount)
	b.nested("backoff", func(b *block) { q.Backoff = decodeBackoff(b) })
	read(b, "keep_done", &q.KeepDone, asDuration(0))
	read(b, "keep_dead", &q.KeepDead, asDuration(time.Millisecond))
	read(b, "concurrency", &q.Concurrency, asInt(1, math.MaxInt32))
	read(b, "rate", &q.Rate, asRate)
	read(b, "verify", &q.Verify, asOneOf(VerifyRequire, VerifyIfSigned, VerifyOff))
	read(b, "on_done", &q.OnDone, asWord)
	read(b, "on_failure", &q.OnFailure, asWord)
	read(b, "on_dead", &q.OnDead, asWord)

	q.Raw, q.LIFO = format == "raw", order == "lifo"
	if q.Source == q.Name {
		q.Source = ""
	}
	return q
}

func decodeBackoff(b *block) job.Backoff {
	backoff := job.DefaultBackoff()
	read(b, "initial", &backoff.Initial, asDuration(0))
	read(b, "factor", &backoff.Factor, asNumber(1, 1000))
	if !read(b, "max", &backoff.Max, asDuration(time.Millisecond)) {
		backoff.Max = max(backoff.Max, backoff.Initial)
	}
	if read(b, "delays", &backoff.Delays, asList(asDuration(0))) {
		backoff = job.Backoff{Delays: backoff.Delays}
		if len(backoff.Delays) == 0 {
			b.refuse("delays", "delays cannot be empty")
		}
		if slices.ContainsFunc([]string{"initial", "factor", "max"}, b.has) {
			b.refuse("delays", "delays replaces initial, factor and max; set one or the others")
		}
	}
	read(b, "jitter", &backoff.Jitter, asNumber(0, 1))
	if bad, ok := errors.AsType[*job.FieldError](backoff.Validate()); ok {
		b.refuse("max", "%s", bad.Problem)
		return job.DefaultBackoff()
	}
	return backoff
}

func decodeSigning(b *block) *job.Keys {
	var secrets [][]byte
	if !require(b, "keys", &secrets, asList(asBytes)) {
		return nil
	}
	keys, err := job.NewKeys(secrets...)
	if err != nil {
		b.loader.report(b.at("keys"), "%v", err)
	}
	return keys
}
