package sdk

import (
	"context"
	"sync"

	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// shared starts each job as it comes, for a jobs_per_process above 1. The host
// keeps to that limit.
type shared struct {
	session *session
	// idle hands a job to a worker that is waiting. Workers are kept because
	// growing a new stack for each job costs as much as a quick job does.
	idle       chan *run
	workers    sync.WaitGroup
	finished   *batch.Queue[*run]
	sender     sync.WaitGroup
	stopSender context.CancelFunc

	mu      sync.Mutex
	running map[uint64]*run
}

func newShared(s *session) *shared {
	ctx, stopSender := context.WithCancel(context.Background())
	q := &shared{
		session:    s,
		idle:       make(chan *run),
		finished:   batch.NewQueue(batch.Limit{Bytes: batchBytes}, func(r **run) int { return (*r).size() }),
		stopSender: stopSender,
		running:    map[uint64]*run{},
	}
	q.sender.Go(func() { s.outbox.sendResults(ctx, q.finished) })
	return q
}

func (q *shared) start(window *protocol.Window) {
	for _, job := range window.GetJobs() {
		r := new(run)
		r.prepare(q.session, job)
		q.mu.Lock()
		q.running[r.result.Ticket] = r
		q.mu.Unlock()
		select {
		case q.idle <- r:
		default:
			q.workers.Go(func() { q.work(r) })
		}
	}
}

func (q *shared) work(first *run) {
	for r := first; r != nil; r = <-q.idle {
		r.execute()
		q.mu.Lock()
		delete(q.running, r.result.Ticket)
		q.mu.Unlock()
		q.finished.Add(r)
	}
}

func (q *shared) cancel(ticket uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r := q.running[ticket]; r != nil {
		r.cancel()
	}
}

func (q *shared) cancelAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.running {
		r.cancel()
	}
}

func (q *shared) wait() {
	close(q.idle)
	q.workers.Wait()
	q.stopSender()
	q.sender.Wait()
}
