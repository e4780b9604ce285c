package job

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"
)

// Info is a stored job as an operator sees it.
type Info struct {
	// Body has only Queue and ID if BodyDropped is set or the body is unreadable.
	Body
	State  State
	Status Status
	// When is the time at which a delayed or ready job is due, a running job's lease
	// ends or a dead job died, or until which a done job is kept.
	When time.Time

	// BodyDropped is set for a done job of which only the id is kept.
	BodyDropped bool
	// Unreadable says why the body or the status could not be read, if so. RawBody
	// is then the stored body, and nil if that was readable.
	Unreadable string
	RawBody    []byte
}

// whenKeys names [Info.When] in each state. A delayed job's is an input key, so
// that it is still delayed if it is enqueued again.
var whenKeys = map[State]string{Delayed: "at", Ready: "ready_since", Running: "lease_ends", Done: "kept_until", Dead: "died"}

// AppendJSON appends what [Job.AppendJSON] does, and the output-only keys.
func (i Info) AppendJSON(dst []byte) []byte {
	w := jsonWriter{out: dst}
	w.object(func() { w.info(&i) })
	return w.out
}

// MarshalJSON is to [Info.AppendJSON] as [Job.MarshalJSON] is to [Job.AppendJSON].
func (i Info) MarshalJSON() ([]byte, error) {
	w := jsonWriter{reencoded: true}
	w.object(func() { w.info(&i) })
	return w.out, nil
}

func (w *jsonWriter) info(i *Info) {
	s := &i.Status
	w.job(&i.Job)
	w.text("state", string(i.State))
	w.int("attempts", s.Attempts)
	if s.Lost > 0 {
		w.int("lost", s.Lost)
	}
	if s.Interruptions > 0 {
		w.int("interruptions", s.Interruptions)
	}
	w.time("enqueued", i.Enqueued)
	if key, ok := whenKeys[i.State]; ok {
		w.time(key, i.When)
	}
	w.time("started", s.Started)
	w.time("finished", s.Finished)
	w.time("revived", s.Revived)
	w.text("host", s.Host)
	w.bytes("result", s.Result)
	w.flag("result_truncated", s.ResultTruncated)
	w.history(s)
	w.text("unreadable", i.Unreadable)
	if i.RawBody != nil {
		w.base64("body_base64", i.RawBody)
	}
	w.flag("body_dropped", i.BodyDropped)
}

// flag writes key with the value true, or nothing if value is false.
func (w *jsonWriter) flag(key string, value bool) {
	if value {
		w.key(key)
		w.out = append(w.out, "true"...)
	}
}

func (w *jsonWriter) history(s *Status) {
	w.list("errors", len(s.Errors), func(i int) {
		w.object(func() {
			w.int("attempt", s.Errors[i].Attempt)
			w.time("at", s.Errors[i].At)
			w.text("cause", string(s.Errors[i].Cause))
			w.key("error").quote(s.Errors[i].Message)
		})
	})
	if p := s.Progress; p != nil {
		w.key("progress").object(func() {
			w.float("fraction", p.Fraction)
			w.text("message", p.Message)
		})
	}
	w.list("logs", len(s.Logs), func(i int) {
		w.object(func() {
			w.time("at", s.Logs[i].At)
			w.key("text").quote(s.Logs[i].Text)
		})
	})
}

// infoOptions matches the keys to the fields of [Status], which have no tags.
var infoOptions = json.JoinOptions(json.JoinOptions(payloadSyntax...), json.MatchCaseInsensitiveNames(true))

// UnmarshalJSON reads what [Info.AppendJSON] wrote.
func (i *Info) UnmarshalJSON(data []byte) error {
	var p jobParser
	if err := p.parse(data); err != nil {
		return err
	}
	var output struct {
		Status
		State        State          `json:"state"`
		Enqueued     time.Time      `json:"enqueued"`
		Result       jsontext.Value `json:"result"`
		ResultText   string         `json:"result_text"`
		ResultBase64 []byte         `json:"result_base64"`
		Truncated    bool           `json:"result_truncated"`
		Unreadable   string         `json:"unreadable"`
		RawBody      []byte         `json:"body_base64"`
		BodyDropped  bool           `json:"body_dropped"`
	}
	if err := json.Unmarshal(data, &output, infoOptions); err != nil {
		return err
	}
	*i = Info{
		Job: p.Job, Enqueued: output.Enqueued, State: output.State, Status: output.Status,
		BodyDropped: output.BodyDropped, Unreadable: output.Unreadable, RawBody: output.RawBody,
	}
	// At most one of the three is set.
	i.Status.Result = append(append(output.Result, output.ResultText...), output.ResultBase64...)
	i.Status.ResultTruncated = output.Truncated
	i.At = time.Time{}
	return parseObject("job", data, jobKeys, func(key string, value []byte) (err error) {
		if key == whenKeys[i.State] {
			i.When, err = parseTime(key, value)
		}
		return err
	})
}
