package dispatch

import (
	"time"

	"github.com/hostler-dev/hostler/host/internal/completer"
	"github.com/hostler-dev/hostler/host/internal/lease"
	"github.com/hostler-dev/hostler/job"
)

// skippedJob keeps only what releasing a job needs. It causes no event, since a scan may
// release the same job several times a second.
type skippedJob struct {
	queue          *queue
	lease          *lease.Lease
	status         job.Status
	isolationLimit int
	delay          time.Duration
	completed      chan<- struct{}
}

func newSkippedJob(e *execution, isolationLimit int) *skippedJob {
	e.body = job.Body{} // a running job of the same claim would keep the payload in memory
	return &skippedJob{queue: e.queue, lease: e.lease, status: e.getFinalStatus(), isolationLimit: isolationLimit}
}

func (s *skippedJob) IsUnsupported() bool { return s.isolationLimit == 0 }

func (s *skippedJob) Release() {
	s.queue.completer.Apply(completer.Job{Lease: s.lease, Owner: s}, completer.Release(s.status, "", s.delay))
}

func (s *skippedJob) Completed(*completer.Report, time.Time) {
	s.queue.closeLease(s.lease)
	if s.completed != nil {
		s.completed <- struct{}{}
	}
}
