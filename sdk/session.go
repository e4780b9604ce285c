package sdk

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// session is the one Run call of a process, and what its jobs share.
type session struct {
	executor Executor
	targets  []string
	scratch  string
	outbox   *outbox
	draining chan struct{}
}

// scheduler runs the jobs of windows. Its methods are called from one goroutine.
type scheduler interface {
	start(window *protocol.Window)
	// cancel cancels the unfinished job with this ticket, if there is one.
	cancel(ticket uint64)
	cancelAll()
	// wait returns when every result is sent. No window may follow.
	wait()
}

// serve follows the host's messages until the host closes its side, and then waits
// for the jobs. If the stream breaks it calls lost first, and cancels them.
func (s *session) serve(stream protocol.Executor_RunServer, jobs scheduler, lost func()) error {
	var notes sync.WaitGroup
	defer notes.Wait()
	ctx, stopNotes := context.WithCancel(context.Background())
	defer stopNotes()
	notes.Go(func() { s.outbox.sendNotes(ctx) })
	defer jobs.wait()

	drain := sync.OnceFunc(func() { close(s.draining) })
	for {
		received, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			lost()
			jobs.cancelAll()
			return err
		}
		switch message := received.GetMessage().(type) {
		case *protocol.HostMessage_Window:
			jobs.start(message.Window)
		case *protocol.HostMessage_Cancel:
			jobs.cancel(message.Cancel.GetTicket())
		case *protocol.HostMessage_Drain:
			drain()
		}
	}
}
