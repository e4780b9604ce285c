package sdktest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// Outcome is what a host would do with a job.
type Outcome string

// The outcomes of an attempt.
const (
	Done Outcome = "done"
	// Failed is retried while attempts remain.
	Failed Outcome = "failed"
	// Permanent makes the job dead.
	Permanent Outcome = "permanent"
	Snoozed   Outcome = "snoozed"
)

// Result is all that the host would hear of one attempt.
type Result struct {
	Outcome Outcome
	Output  []byte
	// OutputTruncated is set if the executor returned more than sdk.MaxResult bytes.
	OutputTruncated bool
	Error           string
	// Interrupted and OutOfMemory qualify Failed: see sdk.Interrupted and sdk.OutOfMemory.
	Interrupted, OutOfMemory bool
	// Delay is the one given to sdk.RetryAfter or sdk.Snooze.
	Delay     time.Duration
	FollowUps []sdk.FollowUp
	// Relays are the queues that the job was relayed to.
	Relays []string
	Logs   []string
	// Progress and ProgressMessage are the last report.
	Progress        float64
	ProgressMessage string
	// OutputTail is the last one given to Job.SetOutputTail.
	OutputTail string
	// StopHost is the reason for which the job asked the host to stop.
	StopHost string
	// Retire says that a host would now replace the process.
	Retire bool
}

// Run runs a job to its end. ID, Queue, Attempt and Timeout have defaults. At the
// timeout its context is cancelled; a job that ignores that cannot be killed here.
func (p *Plugin) Run(job sdk.Job) Result { return p.RunContext(p.t.Context(), job) }

// RunContext is [Plugin.Run], and also cancels the job when ctx ends.
func (p *Plugin) RunContext(ctx context.Context, j sdk.Job) Result {
	p.slots <- struct{}{}
	defer func() { <-p.slots }()

	ticket, attempt := p.stream.expect()
	timeout := cmp.Or(j.Timeout, time.Minute)
	window := &protocol.Window{Sequence: ticket, Jobs: []*protocol.Job{{
		Ticket: ticket, Id: cmp.Or(j.ID, fmt.Sprint("job-", ticket)), Queue: cmp.Or(j.Queue, "test"),
		Kind: j.Kind, Payload: j.Payload, Meta: j.Meta, Attempt: uint32(max(j.Attempt, 1)), Timeout: int64(timeout),
	}}}
	p.stream.tell(&protocol.HostMessage{Message: &protocol.HostMessage_Window{Window: window}})

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case <-attempt.ended:
	case <-ctx.Done():
		p.stream.tell(&protocol.HostMessage{Message: &protocol.HostMessage_Cancel{Cancel: &protocol.Cancel{Ticket: ticket}}})
		<-attempt.ended
	}
	result, err := attempt.report()
	if err != nil {
		p.t.Errorf("read a follow-up job: %v", err)
	}
	return result
}

func (a *attempt) report() (Result, error) {
	result := Result{
		Outcome: Failed,
		Output:  a.result.GetOutput(),
		Error:   string(a.result.GetError()),
		Delay:   time.Duration(a.result.GetDelay()),
		Retire:  a.result.GetRetire(),

		OutputTruncated: a.result.GetOutputTruncated(),
		Interrupted:     a.result.GetInterrupted(),
		OutOfMemory:     a.result.GetOutOfMemory(),
	}
	switch a.result.GetOutcome() {
	case protocol.Outcome_OUTCOME_DONE:
		result.Outcome = Done
	case protocol.Outcome_OUTCOME_PERMANENT:
		result.Outcome = Permanent
	case protocol.Outcome_OUTCOME_SNOOZE:
		result.Outcome = Snoozed
	}
	for _, note := range a.notes {
		switch note := note.GetNote().(type) {
		case *protocol.Note_Log:
			result.Logs = append(result.Logs, string(note.Log))
		case *protocol.Note_Progress:
			result.Progress, result.ProgressMessage = note.Progress.GetFraction(), note.Progress.GetMessage()
		case *protocol.Note_OutputTail:
			result.OutputTail = string(note.OutputTail)
		case *protocol.Note_StopHost:
			result.StopHost = note.StopHost
		}
	}
	for _, encoded := range a.result.GetFollowUps() {
		followUp, err := job.ParseJSON(encoded.GetJob())
		if err != nil {
			return result, err
		}
		if encoded.GetRelay() {
			result.Relays = append(result.Relays, followUp.Queue)
			continue
		}
		followUp.Payload = encoded.GetPayload()
		result.FollowUps = append(result.FollowUps, followUp)
	}
	return result, nil
}
