package sdk

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// FollowUp is a job to enqueue. It is [job.Job] under a name that a parameter
// called job does not hide.
type FollowUp = job.Job

// Enqueue adds a follow-up job to the result. If this job succeeds, the host stores
// its follow-ups before it acknowledges it; otherwise they are dropped. One with no
// ID gets an id derived from this job's, so that a repeat adds nothing.
//
// The error is [Permanent]: the job is invalid, its queue is not among the executor's
// targets, or there are over 10,000 follow-ups or 32 MiB of them. So that none
// goes missing unseen, this job then fails even if Execute returns nil.
func (j *Job) Enqueue(followUp FollowUp) error { return j.addFollowUp(followUp, false) }

// Relay is [Job.Enqueue] for a copy of this job, with its payload, kind, meta and
// options as the producer gave them.
func (j *Job) Relay(queue string) error { return j.addFollowUp(FollowUp{Queue: queue}, true) }

func (j *Job) addFollowUp(followUp FollowUp, relay bool) (err error) {
	running := j.update(func(r *run) {
		if err = r.addFollowUp(followUp, relay); err != nil {
			err = Permanent(fmt.Errorf("follow-up job: %w", err))
			r.followUpErr = cmp.Or(r.followUpErr, err)
		}
	})
	if !running {
		return j.errNotRunning()
	}
	return err
}

func (r *run) addFollowUp(followUp FollowUp, relay bool) error {
	if err := followUp.Validate(); err != nil {
		return err
	}
	if !slices.Contains(r.session.targets, followUp.Queue) {
		return fmt.Errorf("queue %q is not among the executor's targets %q", followUp.Queue, r.session.targets)
	}
	payload := followUp.Payload
	followUp.Payload = nil
	encoded := followUp.AppendJSON(nil)
	size := r.followUpBytes + len(encoded) + len(payload) + noteOverhead
	if len(r.result.FollowUps) == protocol.MaxFollowUps || size > protocol.MaxFollowUpBytes {
		return fmt.Errorf("a job may have at most %d, of %d MiB in all", protocol.MaxFollowUps, protocol.MaxFollowUpBytes>>20)
	}
	r.followUpBytes = size
	r.result.FollowUps = append(r.result.FollowUps, &protocol.FollowUp{Job: encoded, Payload: bytes.Clone(payload), Relay: relay})
	return nil
}
