package faults_test

import (
	"encoding/json"
	"slices"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/job"
)

// listStampFollowUps returns an order for the follow-up of each run that emits its stamp.
// Only the run whose result is stored must have had its follow-up stored too.
func (h *history) listStampFollowUps() (followUps []*order) {
	parents := map[string]*order{}
	for _, o := range h.orders {
		if o.script.EnqueueStamp != "" {
			parents[sum(o.job.Payload)] = o
		}
	}
	storedResults := map[string]bool{}
	for _, record := range h.records {
		storedResults[string(record.Status.Result)] = true
	}
	for _, run := range h.runs {
		if parent := parents[run.Sum]; parent != nil {
			followUps = append(followUps, &order{
				job:    job.Job{Queue: parent.script.EnqueueStamp, Payload: script.StampPayload(run.Stamp)},
				parent: parent, optional: !storedResults[run.Stamp],
			})
		}
	}
	return followUps
}

// checkHooks checks that a hook job ran for each success in sharedQueue and each death in harness.Queue.
func (c *checker) checkHooks(lives []*life) {
	type outcome struct {
		queue, id string
		state     job.State
	}
	reported := map[outcome]bool{}
	for _, record := range c.records {
		if record.Queue != hookQueue || record.State != job.Done {
			continue
		}
		var subject job.Info
		if err := json.Unmarshal(record.Payload, &subject); err != nil {
			c.addViolation(hooksRun, nil, "the payload of hook job %s is not a job: %v", record.ID, err)
		}
		reported[outcome{subject.Queue, subject.ID, subject.State}] = true
	}
	hookedStates := map[string]job.State{sharedQueue: job.Done, harness.Queue: job.Dead}
	for _, l := range lives {
		for _, record := range l.records {
			// A broker keeps the second dead copy of a doubled job under a new id.
			isReported := slices.ContainsFunc(l.records, func(other job.Info) bool { return reported[outcome{record.Queue, other.ID, record.State}] })
			if record.State == hookedStates[record.Queue] && !isReported {
				c.addViolation(hooksRun, l, "no hook job reports that it is %s", record.State)
			}
		}
	}
}
