package config

import (
	"errors"
	"math"
	"time"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/cron"
	"github.com/hostler-dev/hostler/internal/tick"
	"github.com/hostler-dev/hostler/job"
)

func decodeSchedule(b *block) Schedule {
	s := Schedule{Name: b.name, Timezone: "UTC", Grace: tick.DefaultGrace}
	if require(b, "cron", &s.Cron, asText) {
		if _, err := cron.Parse(s.Cron, time.UTC); err != nil {
			b.refuse("cron", "cron %v", err)
		}
	}
	if read(b, "timezone", &s.Timezone, asWord) {
		if _, err := cron.Zone(s.Timezone); err != nil {
			b.refuse("timezone", "timezone %v", err)
		}
	}
	read(b, "grace", &s.Grace, asDuration(tick.MinGrace))
	read(b, "overlap", &s.Overlap, asBool)
	read(b, "until", &s.Until, asTime)
	read(b, "max_runs", &s.MaxRuns, asInt(1, math.MaxInt32))

	j := &s.Job
	j.MaxAttempts = 1
	require(b, "queue", &j.Queue, asWord)
	read(b, "payload", &j.Payload, encodeJSON)
	read(b, "payload_text", &j.Payload, asBytes)
	read(b, "payload_base64", &j.Payload, asBase64)
	read(b, "kind", &j.Kind, asText)
	read(b, "meta", &j.Meta, asMap(asText))
	read(b, "unique", &j.Unique, asText)
	read(b, "priority", &j.Priority, asInt(-job.MaxPriority, job.MaxPriority))
	read(b, "delay", &j.Delay, asDuration(0))
	read(b, "expires", &j.ExpiresIn, asDuration(time.Millisecond))
	read(b, "timeout", &j.Timeout, asDuration(time.Millisecond))
	read(b, "max_attempts", &j.MaxAttempts, asAttempts)
	read(b, "keep", &j.Keep, asDuration(0))
	b.nested("backoff", func(b *block) { j.Backoff = new(decodeBackoff(b)) })

	if forms := payloadForms(b); len(forms) > 1 {
		b.refuse(forms[1], "%s and %s cannot both be set", forms[0], forms[1])
	}
	for _, name := range []string{"id", "at"} {
		if b.body.Attributes[name] != nil {
			b.argument(name)
			b.refuse(name, "%s cannot be set, since each tick has its own", name)
		}
	}
	return s
}

func payloadForms(b *block) []string {
	var forms []string
	for _, name := range []string{"payload", "payload_text", "payload_base64"} {
		if b.has(name) {
			forms = append(forms, name)
		}
	}
	return forms
}

// checkSchedule holds a schedule against its queue, which is nil if that is
// unknown or could not be opened.
func checkSchedule(s *declared[Schedule], q *openQueue) {
	if q != nil {
		if !q.hasState {
			s.refuse("queue", "queue %q cannot have schedules: %v", q.Name, client.ErrNoState)
			return
		}
		if bad, ok := errors.AsType[*job.FieldError](tick.Schedule(s.value).Fits(q.limits)); ok {
			s.refuse(bad.Field, "%v", bad)
			return
		}
		// A long grace lengthens how long a tick's job is kept, which must not
		// override a queue that keeps its jobs longer still.
		if s.value.Job.Keep == 0 && tick.Retention(s.value.Grace) > 0 {
			s.value.Job.Keep = q.KeepDone
		}
	}
	// Checks stop at a job's first bad field, so each field gets a job of its own.
	j := s.value.Job
	for _, part := range []job.Job{
		{Payload: j.Payload}, {Kind: j.Kind}, {Meta: j.Meta}, {Unique: j.Unique}, {Priority: j.Priority}, {Delay: j.Delay},
		{ExpiresIn: j.ExpiresIn}, {Timeout: j.Timeout}, {MaxAttempts: j.MaxAttempts}, {Keep: j.Keep}, {Backoff: j.Backoff},
	} {
		part.Queue = "any"
		err := part.Validate()
		if err == nil && q != nil {
			err = client.CheckJob(q.limits, part)
		}
		if bad, ok := errors.AsType[*job.FieldError](err); ok {
			argument := bad.Field
			switch {
			case part.Payload != nil:
				argument = payloadForms(s.block)[0]
			case part.Meta != nil:
				argument = "meta"
			}
			s.refuse(argument, "%v", bad)
		}
	}
}
