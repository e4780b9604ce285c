package sdk

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"time"

	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/notify"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const (
	// batchBytes is the size past which a batch of results or notes takes no more.
	// With the largest result on top, a message is still within protocol.MaxMessage.
	batchBytes = 1 << 20
	// notePause is the gap between messages of notes alone, in which they coalesce.
	notePause = 50 * time.Millisecond
)

// outbox batches what the plugin tells the host. A failed send is not reported
// here, since it fails the stream's next receive too.
type outbox struct {
	stream    protocol.Executor_RunServer
	haveNotes notify.Signal

	// sending is held from taking notes to sending them, so none is overtaken by its job's result.
	sending sync.Mutex

	mu        sync.Mutex
	notes     []*protocol.Note
	noteBytes int
	// replaceable indexes the queued notes of which only the latest is sent.
	replaceable map[noteKey]*protocol.Note
}

// noteKey identifies one kind of note of one job.
type noteKey struct {
	ticket uint64
	kind   reflect.Type
}

func newOutbox(stream protocol.Executor_RunServer) *outbox {
	return &outbox{
		stream:      stream,
		haveNotes:   notify.NewSignal(),
		replaceable: map[noteKey]*protocol.Note{},
	}
}

// addNote queues a note. A job that writes faster than the host reads waits here.
func (o *outbox) addNote(of *protocol.Result, note *protocol.Note, size int) {
	o.mu.Lock()
	o.queueLocked(of, note, size)
	full := o.noteBytes > batchBytes
	o.mu.Unlock()
	if full {
		o.send(&protocol.PluginMessage{})
	}
}

// replaceNote overwrites the job's queued note of the same kind, or else queues note.
func (o *outbox) replaceNote(of *protocol.Result, note *protocol.Note, maxSize int) {
	key := noteKey{ticket: of.Ticket, kind: reflect.TypeOf(note.Note)}
	o.mu.Lock()
	defer o.mu.Unlock()
	if queued := o.replaceable[key]; queued != nil {
		queued.Note = note.Note
		return
	}
	o.replaceable[key] = note
	o.queueLocked(of, note, maxSize)
}

// queueLocked marks a note as a job's, and counts it in the result that the job will have.
func (o *outbox) queueLocked(of *protocol.Result, note *protocol.Note, size int) {
	note.Ticket = of.Ticket
	of.Notes++
	o.notes = append(o.notes, note)
	o.noteBytes += size + noteOverhead
	o.haveNotes.Notify()
}

// send sends message with the waiting notes, unless that leaves it empty.
func (o *outbox) send(message *protocol.PluginMessage) {
	o.sending.Lock()
	defer o.sending.Unlock()
	o.mu.Lock()
	message.Notes = o.notes
	o.notes, o.noteBytes = nil, 0
	clear(o.replaceable)
	o.mu.Unlock()
	if len(message.Notes) > 0 || len(message.Results) > 0 || message.EndsWindow != 0 {
		_ = o.stream.Send(message)
	}
}

// sendNotes sends the notes that no result has carried, until ctx ends.
func (o *outbox) sendNotes(ctx context.Context) {
	for {
		select {
		case <-o.haveNotes:
			o.send(&protocol.PluginMessage{})
		case <-ctx.Done():
			return
		}
		if !clock.Sleep(ctx, notePause) {
			return
		}
	}
}

// sendResults sends the results of finished jobs in batches. When ctx ends it sends the
// remaining ones and returns.
func (o *outbox) sendResults(ctx context.Context, finished *batch.Queue[*run]) {
	var runs []*run
	for ctx.Err() == nil || finished.Len() > 0 {
		// Yielding lets the jobs that are about to finish join the batch.
		finished.Requeue(finished.Next(ctx, runs))
		runtime.Gosched()
		runs = finished.Take(runs)
		results := make([]*protocol.Result, len(runs))
		for i, r := range runs {
			results[i] = &r.result
		}
		o.send(&protocol.PluginMessage{Results: results})
	}
}
