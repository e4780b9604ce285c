package plugintool

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

const (
	// distant is a window's deadline that does not come.
	distant = time.Hour
	// moment is how long a plugin is watched for something that it must not do.
	moment = 200 * time.Millisecond

	unseen = "; only a slow job would show "
)

func never() bool { return false }

func results(s *session) (string, error) {
	const jobs = 3
	for range jobs {
		// The first job of a window is exempt from the deadline.
		if err := s.run(-time.Second, probe()); err != nil {
			return "", err
		}
		if s.retired {
			return "answers a job, and then asks to be replaced", nil
		}
	}
	return "answers each job once, and ends its window", s.listen(moment, never)
}

func largeMessage(s *session) (string, error) {
	large := probe()
	large.Payload = append(large.Payload, bytes.Repeat([]byte("."), job.MaxPayload-len(large.Payload))...)
	if err := s.run(distant, large); err != nil {
		return "", fmt.Errorf("with a payload of 8 MiB, which is over gRPC's default limit: %w", err)
	}
	return "takes a payload of 8 MiB", nil
}

func windows(s *session) (string, error) {
	// The second is shorter, so that it ends among the first one's records.
	for _, size := range []int{5, 2} {
		if err := s.run(distant, slices.Repeat([]job.Job{probe()}, size)...); err != nil {
			return "", err
		}
		if s.retired {
			break
		}
	}
	return "runs windows in order, and journals what it sends", nil
}

func deadline(s *session) (string, error) {
	if err := s.run(-time.Second, probe(), probe(), probe()); err != nil {
		return "", err
	}
	if s.answered > 1 {
		return "", errors.New("plugin started a job after its window's deadline, when a host may have given it to another process")
	}
	return "starts only the first job of a window that is late", nil
}

// startSlowJob returns once the slow job is running.
func (s *session) startSlowJob() (ticket uint64, err error) {
	if ticket, err = s.send(distant, *s.SlowJob); err != nil {
		return 0, err
	}
	ended := func() bool { return s.results[ticket] != nil }
	if journal := s.process.Journal; journal != nil {
		err = s.await("did not journal the start of a running job", func() bool {
			progress, _ := journal.Read(s.lastSequence, s.window) // the window's end reports a bad record
			return progress.Running || ended()
		})
	}
	if err == nil {
		err = s.listen(moment, ended)
	}
	if err == nil && ended() {
		result := s.results[ticket]
		err = fmt.Errorf("the slow job ended before it was cancelled: %s %s", outcomes[result.Outcome], result.Error)
	}
	return ticket, err
}

func cancelling(s *session) (seen string, err error) {
	if err := s.cancel(math.MaxUint32); err != nil {
		return "", err
	}
	var ticket uint64
	if seen = "stops a job when asked, and sends its result"; s.SlowJob != nil {
		ticket, err = s.startSlowJob()
	} else {
		seen = "still answers a job that is cancelled" + unseen + "that it stops"
		ticket, err = s.send(distant, probe())
	}
	if err == nil {
		err = s.cancel(ticket)
	}
	if err != nil {
		return "", err
	}
	if err := s.awaitWindow(); err != nil {
		return "", fmt.Errorf("after Cancel: %w", err)
	}
	return seen, nil
}

func draining(s *session) (string, error) {
	if err := s.process.Send(&protocol.HostMessage{Message: &protocol.HostMessage_Drain{Drain: &protocol.Drain{}}}); err != nil {
		return "", err
	}
	if err := s.run(distant, probe()); err != nil {
		return "", fmt.Errorf("after Drain: %w", err)
	}
	return "still runs jobs after Drain", nil
}

// overlapping fills the process: one window, and another before the first is answered.
func overlapping(s *session) (seen string, err error) {
	var first uint64
	if seen = "runs jobs beside a slow one"; s.SlowJob != nil {
		first, err = s.startSlowJob()
	} else {
		seen = "answers every job of several sent at once" + unseen + "that they overlap"
		first, err = s.send(-time.Second, probe())
	}
	if err != nil {
		return "", err
	}
	if _, err := s.send(-time.Second, slices.Repeat([]job.Job{probe()}, s.process.JobsPerProcess-1)...); err != nil {
		return "", err
	}
	for _, ticket := range s.window {
		if err := s.awaitResult(ticket); err != nil {
			return "", fmt.Errorf("with jobs_per_process = %d: %w", s.process.JobsPerProcess, err)
		}
	}
	if err := s.cancel(first); err != nil {
		return "", err
	}
	return seen, s.awaitResult(first)
}

func signals(s *session) (string, error) {
	var err error
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if err == nil {
			err = syscall.Kill(s.process.PID(), signal)
		}
		if err == nil {
			err = s.listen(moment, never)
		}
	}
	if err == nil {
		err = s.run(distant, probe())
	}
	if err != nil {
		return "", fmt.Errorf("SIGINT and SIGTERM must have no effect, so that the host can drain: %w", err)
	}
	return "carries on after SIGINT and SIGTERM", nil
}

func cleanExit(s *session) (string, error) {
	s.process.Stop()
	if err := s.await("did not end its Run call, which the host had closed,", never); !errors.Is(err, errGone) {
		return "", err
	}
	// A plugin that has ended its call has cleaned up, and the host soon kills it.
	exit := s.process.Exit()
	killed := strings.HasSuffix(exit.Cause, "(SIGKILL)")
	if exit.Fault != "" {
		exit.Cause = exit.Fault
	} else if killed || strings.HasSuffix(exit.Cause, "status 0") {
		return "ends cleanly when the host closes the stream", nil
	}
	return "", fmt.Errorf("when the host closed the stream, %s%s", exit.Cause, exit.LastStderr)
}
