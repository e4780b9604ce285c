package plugintool

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// CheckKind is the kind of the jobs that [Check] makes up.
const CheckKind = "hostler.check"

// CheckOptions says how to check a plugin.
type CheckOptions struct {
	// Patience is how long each answer to a job may take; 0 means the executor's timeout.
	Patience time.Duration
	// SlowJob, if set, is a job that the plugin runs until it is cancelled.
	SlowJob *job.Job
}

// Verdict is how a plugin fared in one check.
type Verdict string

// A check is Skipped if it is of something that the plugin does not declare.
const (
	Passed  Verdict = "ok"
	Broken  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	// Detail says what was seen to work, what is wrong, or why nothing was tried.
	Detail string `json:"detail"`
}

// Check tests the executor's plugin against the protocol. It sends real jobs, which
// the plugin may fail but may also act on. The findings end early if ctx ends, or at
// a failure that all later checks would only repeat.
func Check(ctx context.Context, e config.Executor, options CheckOptions) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		launcher := launch.New(nil)
		defer launcher.Close()
		options.Patience = cmp.Or(options.Patience, e.Timeout)
		c := &checker{CheckOptions: options, executor: e, launcher: launcher}
		for _, check := range checks {
			finding := c.try(ctx, check)
			if ctx.Err() != nil || !yield(finding) || check.vital && finding.Verdict == Broken {
				return
			}
		}
	}
}

type check struct {
	name string
	// vital says that the later checks rest on this one.
	vital bool
	// run returns what it saw to work.
	run func(*checker, context.Context) (string, error)
}

var checks = []check{
	{"handshake", true, (*checker).handshake},
	{"describe", false, (*checker).describe},
	{"configure", true, (*checker).configure},
	{"results", true, serially(results)},
	{"large", false, serially(largeMessage)},
	{"windows", false, journalled(windows)},
	{"deadline", false, journalled(deadline)},
	{"cancel", false, serially(cancelling)},
	{"drain", false, serially(draining)},
	{"concurrent", false, (*checker).concurrent},
	{"signals", false, serially(signals)},
	{"exit", false, serially(cleanExit)},
}

// notDeclared is the error of a check that does not apply.
type notDeclared string

func (n notDeclared) Error() string { return string(n) }

type checker struct {
	CheckOptions
	executor config.Executor
	launcher *launch.Launcher
	// description is set by the first check.
	description *protocol.Description
}

func (c *checker) try(ctx context.Context, check check) Finding {
	seen, err := check.run(c, ctx)
	if _, skipped := errors.AsType[notDeclared](err); skipped {
		return Finding{Check: check.name, Verdict: Skipped, Detail: err.Error()}
	} else if err != nil {
		return Finding{Check: check.name, Verdict: Broken, Detail: err.Error()}
	}
	return Finding{Check: check.name, Verdict: Passed, Detail: seen}
}

func (c *checker) handshake(ctx context.Context) (_ string, err error) {
	c.description, err = c.launcher.Describe(ctx, c.executor)
	return fmt.Sprintf("starts, speaks protocol version %d and answers Describe", protocol.Version), err
}

func (c *checker) describe(context.Context) (string, error) {
	var faults []error
	d, seen := c.description, map[string]bool{}
	if most := max(d.MaxJobsPerProcess, 1); d.DefaultJobsPerProcess > most {
		faults = append(faults, fmt.Errorf("default_jobs_per_process is %d, but max_jobs_per_process allows %d", d.DefaultJobsPerProcess, most))
	}
	for _, setting := range d.Settings {
		if fault := settingFault(setting, seen); fault != "" {
			faults = append(faults, fmt.Errorf("setting %q %s", setting.Name, fault))
		}
		seen[setting.Name] = true
	}
	return "declares its settings and limits correctly", errors.Join(faults...)
}

func settingFault(setting *protocol.Setting, seen map[string]bool) string {
	constraint, diagnostics := hclsyntax.ParseExpression([]byte(setting.Type), "", hcl.InitialPos)
	if !diagnostics.HasErrors() {
		_, diagnostics = typeexpr.TypeConstraint(constraint)
	}
	switch {
	case !hclsyntax.ValidIdentifier(setting.Name):
		return "has a name that cannot be written in HCL"
	case seen[setting.Name]:
		return "is declared twice"
	case diagnostics.HasErrors():
		return fmt.Sprintf("has the type %q, which is not one of HCL's such as string, number, bool or list(string)", setting.Type)
	case setting.Default != "" && !jsontext.Value(setting.Default).IsValid():
		return "has a default that is not JSON"
	}
	return ""
}

func (c *checker) configure(ctx context.Context) (string, error) {
	_, err := c.launcher.Check(ctx, c.executor)
	if err != nil {
		return "", err
	}
	return c.withProcess(ctx, 1, func(*session) (string, error) { return "accepts its settings and gets ready for jobs", nil })
}

// trial is a check that needs a process of its own, ready for jobs.
type trial func(*session) (string, error)

func serially(t trial) func(*checker, context.Context) (string, error) {
	return func(c *checker, ctx context.Context) (string, error) { return c.withProcess(ctx, 1, t) }
}

func journalled(t trial) func(*checker, context.Context) (string, error) {
	return func(c *checker, ctx context.Context) (string, error) {
		if !c.description.Windows {
			return "", notDeclared("does not declare windows")
		}
		return c.withProcess(ctx, 1, t)
	}
}

func (c *checker) concurrent(ctx context.Context) (string, error) {
	const enough = 4
	if c.description.MaxJobsPerProcess < 2 {
		return "", notDeclared("runs one job at a time")
	}
	return c.withProcess(ctx, int(min(c.description.MaxJobsPerProcess, enough)), overlapping)
}

func (c *checker) withProcess(ctx context.Context, jobsPerProcess int, t trial) (string, error) {
	e := c.executor
	e.JobsPerProcess = jobsPerProcess
	process, err := c.launcher.Start(ctx, e)
	if err != nil {
		return "", err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, process.Kill)()
	return t(&session{checker: c, process: process, results: map[uint64]*protocol.Result{}})
}
