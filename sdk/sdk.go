// Package sdk is for writing Hostler plugins: programs that a host starts, sends
// jobs to, and kills if a job hangs.
//
// A plugin is an [Executor] passed to [Serve]. Its fields with an `hcl` tag are the
// settings of its config block, and the values that they hold are the defaults:
//
//	type resize struct {
//		Bucket  string `hcl:"bucket" doc:"Where the images are."`
//		Quality int    `hcl:"quality,optional"`
//	}
//
//	func (r *resize) Execute(ctx context.Context, job *sdk.Job) ([]byte, error) { ... }
//
//	func main() { sdk.Serve(&resize{Quality: 80}) }
//
// A setting is a string, bool, number, [time.Duration], [encoding.TextUnmarshaler] or
// [encoding/json.RawMessage], or a pointer, slice, map or tagged struct of those.
//
// An executor may also be a [Validator], a [Starter], an [InfoSetter] or an
// [io.Closer]. Close is called after the last job, if Start did not fail.
package sdk

import (
	"context"

	"github.com/hostler-dev/hostler/sdk/internal/options"
)

// Executor runs jobs.
type Executor interface {
	// Execute runs one job and returns its result, of which [MaxResult] bytes are
	// kept. An error or a panic retries the job, but see [Permanent], [RetryAfter]
	// and [Snooze]. ctx ends when the job times out or is cancelled; if Execute
	// does not then return within kill_grace, the process is killed. ctx also carries
	// the job's OpenTelemetry span, if it has one.
	//
	// Calls overlap only where jobs_per_process is above 1.
	Execute(ctx context.Context, job *Job) ([]byte, error)
}

// ExecutorFunc makes a function an [Executor] with no settings.
type ExecutorFunc func(ctx context.Context, job *Job) ([]byte, error)

// Execute calls f.
func (f ExecutorFunc) Execute(ctx context.Context, job *Job) ([]byte, error) { return f(ctx, job) }

// Validator is an executor that checks its settings.
type Validator interface {
	// Validate is called once the settings are filled in, also by `hostler validate`,
	// so it should touch nothing. Use [BadSetting] to point at a line of the
	// configuration and [errors.Join] to report several problems.
	Validate() error
}

// Starter is an executor with something to do before its first job.
type Starter interface {
	// Start is called once per process. If it fails, the host tries again later in
	// a new process, at no cost to any job. ctx lasts until just before Close.
	Start(ctx context.Context) error
}

// InfoSetter is an executor that needs to know the rest of its executor block.
type InfoSetter interface {
	// SetInfo is called before Validate.
	SetInfo(Info)
}

// Info is what the executor block says outside its config block.
type Info struct {
	// Name is the block's label.
	Name string
	// Targets are the queues that follow-up jobs may go to.
	Targets        []string
	JobsPerProcess int
}

// Option declares something about a plugin to [Serve].
type Option func(*options.Options)

// Summary is one line on what the plugin does, for `hostler plugin list`.
func Summary(line string) Option {
	return func(o *options.Options) { o.Summary = line }
}

// DefaultJobsPerProcess applies where the executor block sets no jobs_per_process.
// Without it, that is 1.
func DefaultJobsPerProcess(n int) Option {
	return func(o *options.Options) { o.DefaultJobsPerProcess = n }
}

// MaxJobsPerProcess makes the host refuse a higher jobs_per_process. Declare 1 if
// Execute is not safe for concurrent use.
func MaxJobsPerProcess(n int) Option {
	return func(o *options.Options) { o.MaxJobsPerProcess = n }
}

// DefaultKillMemory applies where the executor block sets no kill_memory.
func DefaultKillMemory(bytes int64) Option {
	return func(o *options.Options) { o.DefaultKillMemory = bytes }
}

// CancelBeforeShutdown makes a host that is shutting down cancel the running jobs
// kill_grace before drain_timeout ends, so that they can clean up before the process
// is killed. Those that do not succeed are released without counting an attempt.
func CancelBeforeShutdown() Option {
	return func(o *options.Options) { o.CancelBeforeShutdown = true }
}
