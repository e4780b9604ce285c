package completer

import (
	"fmt"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/job"
)

// hook is one report of an outcome, to the queue that on_done, on_failure or on_dead names.
type hook struct {
	name, target string
	state        job.State
	// brief leaves out the payload, the result and the logs.
	brief bool
}

func selectHooks(queue *config.Queue, t *Transition) (hooks []hook) {
	state := job.Delayed
	if t.event == event.JobDead {
		state = job.Dead
	}
	if queue.OnDone != "" && t.event == event.JobDone {
		hooks = append(hooks, hook{name: "done", target: queue.OnDone, state: job.Done})
	}
	if queue.OnFailure != "" && t.charged {
		hooks = append(hooks, hook{name: "failure", target: queue.OnFailure, state: state})
	}
	if queue.OnDead != "" && state == job.Dead && t.Status.LastError().Cause != job.CauseCancelled {
		hooks = append(hooks, hook{name: "dead", target: queue.OnDead, state: state})
	}
	return hooks
}

// buildJob derives the id from the parent's attempt, so that repeating the attempt adds no job.
func (h hook) buildJob(queue string, parent *Job, status job.Status) job.Job {
	info := job.Info{Body: *parent.Body, State: h.state, Status: status}
	info.Queue, info.ID = queue, parent.Lease.ID
	if h.brief {
		info.Payload, info.Status.Result, info.Status.Logs, info.BodyDropped = nil, nil, nil, true
		info.Status.Errors = info.Status.Errors[max(len(info.Status.Errors)-1, 0):]
	}
	label := fmt.Sprint(h.name, status.Attempts, status.Revived.UnixMilli())
	return job.Job{Queue: h.target, ID: info.DeriveID(label), Payload: info.AppendJSON(nil)}
}
