package plugintool

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/host/internal/launch"
	"github.com/hostler-dev/hostler/host/internal/pool"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// session plays the host to one process, and holds every message to the protocol.
type session struct {
	*checker
	process *launch.Process

	lastSequence, lastTicket uint64
	// window is the tickets of the latest window, and answered how many have results.
	// inFlight says that the plugin has yet to end it.
	window   []uint64
	answered int
	inFlight bool
	results  map[uint64]*protocol.Result
	// retired says that the plugin has asked for no more jobs.
	retired bool
}

// probe is a job that a plugin has every reason to fail.
func probe() job.Job {
	return job.Job{Kind: CheckKind, Payload: []byte("hostler plugin check: this job may simply fail")}
}

// send sends a window whose deadline is so far from now, and returns its first ticket.
func (s *session) send(deadline time.Duration, jobs ...job.Job) (uint64, error) {
	s.lastSequence++
	s.window, s.answered, s.inFlight = nil, 0, s.process.JobsPerProcess == 1
	window := &protocol.Window{Sequence: s.lastSequence, Deadline: protocol.Now() + int64(deadline)}
	for _, j := range jobs {
		s.lastTicket++
		wire := wireJob(j, 1, s.executor.Timeout)
		wire.Ticket, wire.Queue = s.lastTicket, "check"
		window.Jobs, s.window = append(window.Jobs, wire), append(s.window, s.lastTicket)
	}
	return s.window[0], s.process.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Window{Window: window}})
}

func (s *session) cancel(ticket uint64) error {
	return s.process.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Cancel{Cancel: &protocol.Cancel{Ticket: ticket}}})
}

// run takes one window to its end.
func (s *session) run(deadline time.Duration, jobs ...job.Job) error {
	if _, err := s.send(deadline, jobs...); err != nil {
		return err
	}
	return s.awaitWindow()
}

func (s *session) awaitWindow() error {
	if err := s.awaitResult(s.window[0]); err != nil {
		return err
	}
	return s.await("sent a result, but did not set ends_window", func() bool { return !s.inFlight })
}

func (s *session) awaitResult(ticket uint64) error {
	return s.await(fmt.Sprintf("sent no result for ticket %d", ticket), func() bool { return s.results[ticket] != nil })
}

// await reads messages until done, and complains of the lack once patience runs out.
func (s *session) await(lack string, done func() bool) error {
	err := s.listen(s.Patience, done)
	if err == nil && !done() {
		return fmt.Errorf("plugin %s within %s", lack, s.Patience)
	}
	return err
}

var errGone = errors.New("the process ended")

// listen reads messages until done, or for so long. It asks done often, since that
// may look at the journal.
func (s *session) listen(limit time.Duration, done func() bool) error {
	for end := time.Now().Add(limit); !done() && time.Now().Before(end); {
		select {
		case message, alive := <-s.process.Messages():
			if !alive {
				exit := s.process.Exit()
				if exit.Fault != "" {
					exit.Cause = exit.Fault
				}
				return fmt.Errorf("%w: %s%s", errGone, exit.Cause, exit.LastStderr)
			}
			if err := s.receive(message); err != nil {
				return fmt.Errorf("plugin %w", err)
			}
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (s *session) issued(ticket uint64) bool { return ticket > 0 && ticket <= s.lastTicket }

func (s *session) receive(message *protocol.PluginMessage) error {
	for _, note := range message.Notes {
		if !s.issued(note.Ticket) {
			return fmt.Errorf("sent a note for the unknown ticket %d", note.Ticket)
		}
	}
	for _, result := range message.Results {
		if err := s.accept(result); err != nil {
			return err
		}
	}
	switch {
	case message.EndsWindow == 0 || s.process.JobsPerProcess > 1:
		return nil
	case !s.inFlight || message.EndsWindow != s.lastSequence:
		return fmt.Errorf("ended window %d, which was not in flight", message.EndsWindow)
	case s.answered == 0:
		return errors.New("ended a window without a result for its first job")
	}
	s.inFlight = false
	return s.compareJournal()
}

func (s *session) accept(result *protocol.Result) error {
	switch ticket := result.Ticket; {
	case !s.issued(ticket):
		return fmt.Errorf("sent a result for the unknown ticket %d", ticket)
	case s.results[ticket] != nil:
		return fmt.Errorf("sent a second result for ticket %d", ticket)
	case s.process.JobsPerProcess == 1 && (!s.inFlight || slices.Index(s.window, ticket) != s.answered):
		return fmt.Errorf("sent the result for ticket %d out of turn", ticket)
	}
	if fault := pool.ResultFault(result); fault != "" {
		return errors.New("sent " + fault)
	}
	if result.Outcome == protocol.Outcome_OUTCOME_DONE {
		if _, err := readFollowUps(result, probe(), s.executor.Targets); err != nil {
			return fmt.Errorf("sent a bad %w", err)
		}
	}
	s.results[result.Ticket], s.retired = result, s.retired || result.Retire
	s.answered++
	return nil
}

// compareJournal checks that the journal of a window that has ended says what the stream did.
func (s *session) compareJournal() error {
	if s.process.Journal == nil {
		return nil
	}
	progress, err := s.process.Journal.Read(s.lastSequence, s.window)
	switch {
	case err != nil:
		return fmt.Errorf("wrote a bad record: %w", err)
	case len(progress.Results) != s.answered:
		return fmt.Errorf("declares windows, but its journal has %d of the window's %d results; check each record's length, checksum and sequence",
			len(progress.Results), s.answered)
	case progress.Running:
		return errors.New("ended a window while its journal has a start with neither a result nor a back")
	}
	for _, written := range progress.Results {
		if !proto.Equal(written, s.results[written.Ticket]) {
			return fmt.Errorf("journalled one result for ticket %d and sent another", written.Ticket)
		}
	}
	return nil
}
