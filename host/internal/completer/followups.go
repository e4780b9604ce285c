package completer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// buildFollowUps checks everything that a run enqueued, before any of it is stored.
//
// An id derives from the parent, the follow-up's content, and how many equal ones precede
// it. Another run of the parent therefore adds only the follow-ups that differ.
func (c *Completer) buildFollowUps(parent *job.Body, requests []*protocol.FollowUp) ([]job.Job, error) {
	jobs := make([]job.Job, len(requests))
	occurrences := map[[sha256.Size]byte]int{}
	for i, request := range requests {
		j, err := c.buildFollowUp(parent, request)
		if err != nil {
			return nil, fmt.Errorf("follow-up job %d: %w", i+1, err)
		}
		if j.ID == "" {
			digest := hashContent(j)
			occurrences[digest]++
			j.ID = parent.DeriveID(fmt.Sprintf("%x/%d", digest, occurrences[digest]))
		}
		jobs[i] = j
	}
	return jobs, nil
}

// hashContent leaves out the trace context, which differs in every run.
func hashContent(j job.Job) (digest [sha256.Size]byte) {
	payload := j.Payload
	j.Payload, j.Meta = nil, maps.Clone(j.Meta)
	delete(j.Meta, tracing.ParentKey)
	delete(j.Meta, tracing.StateKey)
	hash := sha256.New()
	hash.Write(j.AppendJSON(nil))
	hash.Write(payload)
	hash.Sum(digest[:0])
	return digest
}

func (c *Completer) buildFollowUp(parent *job.Body, request *protocol.FollowUp) (job.Job, error) {
	j, err := ReadFollowUp(request, &parent.Job, c.options.Targets)
	if err != nil {
		return j, err
	}
	target, _, err := c.options.Publisher.queues.Queue(j.Queue)
	if err != nil {
		return j, err
	}
	limits := target.Limits()
	if request.Relay && !limits.Options {
		// A raw queue is for other programs, to which the payload is the whole job.
		j = job.Job{Queue: j.Queue, Payload: j.Payload}
	}
	if j.Queue == c.options.Queue.Name && (j.ID == parent.ID || j.Unique != "" && j.Unique == parent.Unique) {
		return j, fmt.Errorf("it has the id or unique key of the job that made it, so queue %q would drop it", j.Queue)
	}
	return j, client.CheckJob(limits, j)
}

// ReadFollowUp returns the job that a plugin asks for, if its queue is among targets.
func ReadFollowUp(request *protocol.FollowUp, parent *job.Job, targets []string) (job.Job, error) {
	j, err := job.ParseJSON(request.GetJob())
	switch queue := j.Queue; {
	case err != nil:
	case !slices.Contains(targets, queue):
		err = fmt.Errorf("queue %q is not among the executor's targets %q", queue, targets)
	case request.GetRelay():
		j = *parent
		j.Queue, j.ID = queue, ""
	case len(request.GetPayload()) > 0:
		j.Payload = request.Payload
	}
	return j, err
}

// continueTrace makes jobs children of the parent's span or, if this host made none, of
// its producer's.
func continueTrace(jobs []job.Job, parent *Job) {
	span := tracing.FromContext(tracing.FromMeta(parent.Meta).Attach(context.Background()))
	if span.Parent == "" {
		return
	}
	for i := range jobs {
		// A relayed job has its producer's context. Any other was set by the plugin, and stays.
		if own := jobs[i].Meta[tracing.ParentKey]; own == "" || own == parent.Body.Meta[tracing.ParentKey] {
			jobs[i].Meta = span.ReplaceIn(jobs[i].Meta)
		}
	}
}
