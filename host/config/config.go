// Package config turns HCL into a validated, typed configuration.
package config

import (
	"crypto/tls"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

// Config is a whole configuration, with defaults filled in, paths absolute and
// every name resolved. Blocks are in the order in which they were written.
type Config struct {
	Backends  []Backend
	Executors []Executor
	Queues    []Queue
	Schedules []Schedule
	// UnworkedQueues names the queues whose Executor is declared, but was cleared because
	// of [Options.Work] or [Options.Queues].
	UnworkedQueues []string
	// Keys is nil without a signing block.
	Keys *job.Keys
	Host Host
	// Drivers are those that the configuration was checked with.
	Drivers []adapters.Driver
}

// Backend is a backend block.
type Backend = client.Backend

// Executor is an executor block.
type Executor struct {
	Name string
	// Plugin is the name of a built-in plugin if Builtin is set, else a path.
	Plugin  string
	Builtin bool
	Args    []string
	// SHA256 is lower-case hex, or empty.
	SHA256  string
	Dir     string
	User    string
	Env     map[string]string
	PassEnv []string
	Workers int
	// JobsPerProcess and KillMemory (bytes) are 0 to take the plugin's default.
	JobsPerProcess int
	KillMemory     int64
	Timeout        time.Duration
	KillGrace      time.Duration
	Targets        []string
	Rotate         Rotate
	// Settings is the config block, which only the plugin can check.
	Settings []Setting
	// Range is where the block starts, and Ranges where each of its own arguments
	// is, with "config" for that block.
	Range  hcl.Range
	Ranges map[string]hcl.Range
}

// Setting is one evaluated argument of an executor's config block.
type Setting struct {
	Name  string
	Value cty.Value
	Range hcl.Range
}

// Rotate says when a worker, or the host, is replaced. A zero field sets no limit.
type Rotate struct {
	MaxJobs   int
	MaxAge    time.Duration
	MaxIdle   time.Duration
	MaxMemory int64
}

// Verify says which of a queue's jobs must carry a good signature.
type Verify string

// Without a signing block every queue has VerifyOff.
const (
	VerifyRequire  Verify = "require"
	VerifyIfSigned Verify = "if_signed"
	VerifyOff      Verify = "off"
)

// Queue is a queue block.
type Queue struct {
	Name    string
	Backend string
	// Executor is empty if this host only publishes to the queue.
	Executor string
	Raw      bool
	// Source is empty unless the server's name for the queue differs.
	Source   string
	LIFO     bool
	Priority int
	Weight   int
	Lease    time.Duration
	// MaxAttempts is job.Unlimited for no limit.
	MaxAttempts int
	// MaxLost is the number of consecutive lost leases at which a job dies; 0 for no limit.
	MaxLost  int
	Backoff  job.Backoff
	KeepDone time.Duration
	// KeepDead is 0 to keep dead jobs for ever.
	KeepDead time.Duration
	// Concurrency and Rate hold across the fleet, and are zero for no limit.
	Concurrency int
	Rate        Rate
	Verify      Verify
	// OnDone, OnFailure and OnDead name the queues that outcomes are published to.
	OnDone, OnFailure, OnDead string
}

// Rate allows Count jobs to start in each Per.
type Rate struct {
	Count int
	Per   time.Duration
}

// Schedule is a schedule block.
type Schedule = client.Schedule

// Host is the host block.
type Host struct {
	Name         string
	DrainTimeout time.Duration
	// Listen is empty if the host opens no port.
	Listen string
	// Token may use the whole API, and EnqueueToken only add jobs. Either may be empty.
	Token, EnqueueToken string
	// Certificate is nil without TLS.
	Certificate *tls.Certificate
	Rotate      Rotate
}
