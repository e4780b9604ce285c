package sdk

import (
	"fmt"
	"os"
	"sync"

	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

// serial runs the jobs of each window in order, on one goroutine, and keeps the
// journal as that package describes.
type serial struct {
	session *session
	// journal is nil if the host gave none. Each window then runs only its first job.
	journal *journal.Writer
	windows chan window
	worker  sync.WaitGroup
	// current is the latest window. Its jobs can be cancelled before they start.
	current []run
}

type window struct {
	sequence uint64
	deadline int64
	runs     []run
}

func newSerial(s *session, writer *journal.Writer) *serial {
	q := &serial{session: s, journal: writer, windows: make(chan window, 1)}
	q.worker.Go(q.work)
	return q
}

func (q *serial) start(from *protocol.Window) {
	q.current = make([]run, len(from.GetJobs()))
	for i, job := range from.GetJobs() {
		q.current[i].prepare(q.session, job)
	}
	q.windows <- window{sequence: from.GetSequence(), deadline: from.GetDeadline(), runs: q.current}
}

func (q *serial) cancel(ticket uint64) {
	for i := range q.current {
		if r := &q.current[i]; r.result.Ticket == ticket {
			r.cancel()
		}
	}
}

func (q *serial) cancelAll() {
	for i := range q.current {
		q.current[i].cancel()
	}
}

func (q *serial) wait() {
	close(q.windows)
	q.worker.Wait()
}

func (q *serial) work() {
	for w := range q.windows {
		began := protocol.Now()
		results, err := q.runWindow(w)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			if len(results) == 0 {
				// The host takes a death before any start to be no job's fault.
				os.Exit(1)
			}
			results[len(results)-1].Retire = true
		}
		q.session.outbox.send(&protocol.PluginMessage{Results: results, EndsWindow: w.sequence, Worked: protocol.Now() - began})
	}
}

// runWindow returns the result of each job that it started, even if the journal failed.
func (q *serial) runWindow(w window) ([]*protocol.Result, error) {
	if len(w.runs) == 0 {
		return nil, nil
	}
	if q.journal == nil {
		w.runs[0].execute()
		return []*protocol.Result{&w.runs[0].result}, nil
	}
	if err := q.journal.Begin(w.sequence); err != nil {
		return nil, err
	}
	results := make([]*protocol.Result, 0, len(w.runs))
	var last *protocol.Result
	size := 0
	for i := range w.runs {
		r := &w.runs[i]
		if err := q.journal.Start(last, r.result.Ticket); err != nil {
			return results, err
		}
		if i > 0 && protocol.Now() > w.deadline {
			return results, q.journal.Back(r.result.Ticket)
		}
		r.execute()
		last = &r.result
		results = append(results, last)
		if size += r.size(); size >= batchBytes || last.Retire {
			break
		}
	}
	return results, q.journal.Finish(last)
}
