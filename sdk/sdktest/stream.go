package sdktest

import (
	"io"
	"sync"

	"google.golang.org/grpc"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// stream is the Run call with the test in the host's place.
type stream struct {
	grpc.ServerStream // nil: the SDK calls only Recv and Send
	toPlugin          chan *protocol.HostMessage
	closed            chan struct{}

	mu         sync.Mutex
	lastTicket uint64
	attempts   map[uint64]*attempt
}

// attempt is complete once ended is closed.
type attempt struct {
	notes  []*protocol.Note
	result *protocol.Result
	ended  chan struct{}
}

func newStream() *stream {
	return &stream{
		toPlugin: make(chan *protocol.HostMessage),
		closed:   make(chan struct{}),
		attempts: map[uint64]*attempt{},
	}
}

// expect issues a ticket, and what will gather the messages that name it.
func (s *stream) expect() (uint64, *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastTicket++
	s.attempts[s.lastTicket] = &attempt{ended: make(chan struct{})}
	return s.lastTicket, s.attempts[s.lastTicket]
}

func (s *stream) tell(message *protocol.HostMessage) {
	select {
	case s.toPlugin <- message:
	case <-s.closed:
	}
}

func (s *stream) Recv() (*protocol.HostMessage, error) {
	select {
	case message := <-s.toPlugin:
		return message, nil
	case <-s.closed:
		return nil, io.EOF
	}
}

func (s *stream) Send(message *protocol.PluginMessage) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, note := range message.GetNotes() {
		a := s.attempts[note.GetTicket()]
		a.notes = append(a.notes, note)
	}
	for _, result := range message.GetResults() {
		a := s.attempts[result.GetTicket()]
		delete(s.attempts, result.GetTicket())
		a.result = result
		close(a.ended)
	}
	return nil
}
