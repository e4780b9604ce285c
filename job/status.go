package job

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job/internal/stored"
)

// The bounds of what a job's status holds.
const (
	MaxResult       = 1 << 20
	MaxErrors       = 10 // the newest are kept
	MaxErrorBytes   = 4 << 10
	MaxLogLines     = 100 // the newest are kept
	MaxLogLineBytes = 1 << 10
)

// Status is what has happened to a job so far. A new job's is the zero value.
type Status struct {
	// Attempts counts the runs that ended in success or were charged as failures.
	Attempts int
	// Lost counts the leases that lapsed.
	Lost int
	// ConsecutiveLost counts the runs that were lost with their host, or with a shared
	// process, since an attempt last finished. It decides isolation and max_lost.
	ConsecutiveLost int
	// Interruptions counts the runs that a host stopped and released uncharged, as at
	// the end of drain_timeout.
	Interruptions int
	// Errors is oldest first. A dead job's last entry is why it died.
	Errors []Failure
	Result []byte
	// ResultTruncated is set if the job produced more output than Result holds.
	ResultTruncated bool
	// Started, Finished, Host and Progress describe the latest run.
	Started, Finished time.Time
	Host              string
	Progress          *Progress
	Logs              []LogLine
	// Revived is when an operator last retried the job after it died.
	Revived time.Time

	// UnknownFields holds the encoded fields that a newer version stored.
	UnknownFields []byte `json:"-"`
}

// Cause is the kind of a [Failure].
type Cause string

// Why a run failed, or why a job could not be run.
const (
	CauseError      Cause = "error"   // the executor returned one
	CauseCrash      Cause = "crash"   // the plugin process died
	CauseTimeout    Cause = "timeout" // the job overran
	CauseMemory     Cause = "memory"  // the process tree passed kill_memory
	CauseLost       Cause = "lost"    // the lease lapsed
	CauseExpired    Cause = "expired"
	CauseCancelled  Cause = "cancelled"
	CauseUnreadable Cause = "unreadable"
	CauseSignature  Cause = "signature"
)

// Failure is one entry in a job's error history.
type Failure struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Cause   Cause     `json:"cause"`
	Message string    `json:"error"`
}

// LogLine is one line that a job logged.
type LogLine struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Progress is what a job last said of how far it has come.
type Progress struct {
	Fraction float64 `json:"fraction"` // from 0 to 1
	Message  string  `json:"message,omitempty"`
}

// AddError appends f, cleaned and shortened, and drops the oldest past [MaxErrors].
// It leaves copies of the status untouched.
func (s *Status) AddError(f Failure) {
	f.Message = text.Clean(f.Message, MaxErrorBytes)
	s.Errors = append(slices.Clip(newest(s.Errors, MaxErrors-1)), f)
}

// CancelledMessage goes with [CauseCancelled].
const CancelledMessage = "cancelled by an operator"

// Bury records why a job dies without being charged an attempt.
func (s *Status) Bury(cause Cause, message string, now time.Time) {
	s.Finished = now
	s.AddError(Failure{Attempt: s.Attempts + 1, At: now, Cause: cause, Message: message})
}

// AddLog appends line, cleaned and shortened, and drops the oldest past [MaxLogLines].
func (s *Status) AddLog(line LogLine) {
	line.Text = text.Clean(line.Text, MaxLogLineBytes)
	s.Logs = append(newest(s.Logs, MaxLogLines-1), line)
}

func newest[T Failure | LogLine](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// LastError returns the newest failure, or the zero value.
func (s Status) LastError() Failure {
	if len(s.Errors) == 0 {
		return Failure{}
	}
	return s.Errors[len(s.Errors)-1]
}

// Encode returns the stored form, which is empty for the zero status. It includes the
// fields that [DecodeStatus] did not recognise.
func (s *Status) Encode() []byte {
	m := &stored.Status{
		Attempts: uint32(s.Attempts), Lost: uint32(s.Lost), Result: s.Result, ResultTruncated: s.ResultTruncated,
		ConsecutiveLost: uint32(s.ConsecutiveLost), Interruptions: uint32(s.Interruptions),
		Started: clock.Millis(s.Started), Finished: clock.Millis(s.Finished), Revived: clock.Millis(s.Revived), Host: text.Valid(s.Host),
	}
	for _, f := range s.Errors {
		m.Errors = append(m.Errors, &stored.Failure{
			Attempt: uint32(f.Attempt), At: clock.Millis(f.At), Cause: text.Valid(string(f.Cause)), Message: text.Valid(f.Message),
		})
	}
	for _, line := range s.Logs {
		m.Logs = append(m.Logs, &stored.LogLine{At: clock.Millis(line.At), Text: text.Valid(line.Text)})
	}
	if p := s.Progress; p != nil {
		m.Progress = &stored.Progress{Fraction: p.Fraction, Message: text.Clean(p.Message, MaxLogLineBytes)}
	}
	if len(s.UnknownFields) > 0 {
		m.ProtoReflect().SetUnknown(s.UnknownFields)
	}
	// Marshal fails only on invalid UTF-8, which was replaced above.
	data, _ := proto.Marshal(m)
	return data
}

// DecodeStatus reads what [Status.Encode] wrote.
func DecodeStatus(data []byte) (Status, error) {
	if len(data) == 0 {
		return Status{}, nil
	}
	var m stored.Status
	if err := proto.Unmarshal(data, &m); err != nil {
		return Status{}, fmt.Errorf("damaged job status: %w", err)
	}
	s := Status{
		Attempts: int(m.Attempts), Lost: int(m.Lost), Result: m.Result, ResultTruncated: m.ResultTruncated,
		ConsecutiveLost: int(m.ConsecutiveLost), Interruptions: int(m.Interruptions), UnknownFields: m.ProtoReflect().GetUnknown(),
		Started: clock.FromMillis(m.Started), Finished: clock.FromMillis(m.Finished), Revived: clock.FromMillis(m.Revived), Host: m.Host,
	}
	for _, f := range m.Errors {
		s.Errors = append(s.Errors, Failure{Attempt: int(f.Attempt), At: clock.FromMillis(f.At), Cause: Cause(f.Cause), Message: f.Message})
	}
	for _, line := range m.Logs {
		s.Logs = append(s.Logs, LogLine{At: clock.FromMillis(line.At), Text: line.Text})
	}
	if p := m.Progress; p != nil {
		s.Progress = &Progress{Fraction: p.Fraction, Message: p.Message}
	}
	return s, nil
}
