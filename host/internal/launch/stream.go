package launch

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// shutdownPatience is how long a plugin that has cleaned up gets to exit by itself.
const shutdownPatience = 250 * time.Millisecond

// stream is a process's Run call.
type stream struct {
	call     protocol.Executor_RunClient
	cancel   context.CancelFunc
	messages chan *protocol.PluginMessage
	// fault is how the plugin broke the call, if it did. It is set before messages is closed.
	fault    string
	stopping atomic.Bool
	workers  sync.WaitGroup

	// outbox is bounded by the jobs that the process may hold. A nil ends the host's side.
	outbox *batch.Queue[*grpc.PreparedMsg]
}

func (p *Process) openStream() error {
	ctx, cancel := context.WithCancel(context.Background())
	call, err := p.service.Run(ctx)
	if err != nil {
		cancel()
		return p.callError("take jobs", err)
	}
	s := &stream{call: call, cancel: cancel, messages: make(chan *protocol.PluginMessage, 1)}
	s.outbox = batch.NewQueue[*grpc.PreparedMsg](batch.Limit{}, nil)
	p.stream = s
	s.workers.Go(func() { s.transmit(ctx) })
	s.workers.Go(func() { s.cancelAfterExit(p.tree.gone) })
	s.workers.Go(p.receive)
	return nil
}

// Messages carries what the plugin sends. It is closed when the whole tree is gone.
func (p *Process) Messages() <-chan *protocol.PluginMessage { return p.stream.messages }

// Send queues a message. It is encoded by the time Send returns, so the caller may
// reuse its parts. The only error is a message that cannot be encoded.
func (p *Process) Send(message *protocol.HostMessage) error {
	encoded := new(grpc.PreparedMsg)
	if err := encoded.Encode(p.stream.call, message); err != nil {
		return err
	}
	p.stream.outbox.Add(encoded)
	return nil
}

// Stop asks the plugin to clean up and exit. One that does not is for the caller to kill.
func (p *Process) Stop() {
	p.stream.stopping.Store(true)
	p.stream.outbox.Add(nil)
}

// transmit does the sending, which blocks if the plugin is frozen.
func (s *stream) transmit(ctx context.Context) {
	for messages := s.outbox.Next(ctx, nil); len(messages) > 0; messages = s.outbox.Next(ctx, messages) {
		for _, message := range messages {
			// A failure ends the call, and receive learns why.
			if message == nil {
				_ = s.call.CloseSend()
			} else {
				_ = s.call.SendMsg(message)
			}
		}
		clear(messages) // or an idle process would retain its last payloads
	}
}

// cancelAfterExit ends a call whose socket outlives the process tree.
func (s *stream) cancelAfterExit(gone <-chan struct{}) {
	<-gone
	if !within(linger, s.call.Context().Done()) {
		s.cancel()
	}
}

// receive passes on messages until the call ends, and then sees the process out.
func (p *Process) receive() {
	s := p.stream
	defer close(s.messages)
	message, err := s.call.Recv()
	for ; err == nil; message, err = s.call.Recv() {
		s.messages <- message
	}
	switch ended := errors.Is(err, io.EOF); {
	case ended && s.stopping.Load():
		s.workers.Go(p.client.Kill) // sends go-plugin's Shutdown
		within(shutdownPatience, p.tree.gone)
	case ended:
		s.fault = "plugin ended its Run call before the host did"
		within(shutdownPatience, p.tree.gone)
	case connectionLost(err):
		s.fault = "plugin dropped its connection: " + statusText(err)
		within(exitPatience, p.tree.gone)
	default:
		s.fault = "plugin's Run call failed: " + statusText(err)
	}
	p.tree.kill()
	<-p.tree.gone
	p.finishOutput()
}

func (s *stream) close() {
	s.cancel()
	for range s.messages { //nolint:revive // lets receive finish
	}
	s.workers.Wait()
}
