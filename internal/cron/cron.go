// Package cron says when a schedule is due, in any time zone and through clock
// changes.
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines without a zone database

	gocron "github.com/netresearch/go-cron"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

const (
	// searchYears covers the rarest date, a fifth Monday in February.
	searchYears = 40
	everyHour   = 1<<24 - 1
)

// The library only ever sees UTC: it skips and doubles times at clock changes.
var parser = gocron.MustNewParser(gocron.SecondOptional | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month |
	gocron.Dow | gocron.Descriptor | gocron.DowOrDom | gocron.StepWildcard | gocron.LenientSteps | gocron.Extended).WithMaxSearchYears(searchYears)

var descriptors = []string{"@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly", "@every"}

// Timetable is a parsed expression in a time zone.
type Timetable struct {
	// Either every, in seconds, or fields is set.
	every  int64
	fields *gocron.SpecSchedule
	zone   *time.Location
}

// Parse reads five fields, six with leading seconds, a name such as @daily, or
// @every and a duration. Its errors are worded to follow the word "cron".
func Parse(expression string, zone *time.Location) (Timetable, error) {
	words := strings.Fields(expression)
	if len(words) > 0 && words[0][0] != '@' {
		if err := checkFields(words); err != nil {
			return Timetable{}, err
		}
	}
	timetable, err := ParseStored(expression, zone)
	if err == nil && timetable.fields != nil && timetable.fields.Next(time.Unix(0, 0)).IsZero() {
		return Timetable{}, errors.New("names a date that never comes")
	}
	return timetable, err
}

// ParseStored is [Parse] for the expression of a stored schedule, which an earlier
// version may have accepted. It does not reject ambiguous forms, nor those without ticks.
func ParseStored(expression string, zone *time.Location) (Timetable, error) {
	words := strings.Fields(expression)
	if len(words) == 0 {
		return Timetable{}, errors.New("is empty")
	}
	if words[0] == "@every" {
		return parseEvery(strings.Join(words[1:], ""))
	}
	expression = strings.Join(words, " ")
	isDescriptor := expression[0] == '@'
	if !isDescriptor {
		expression = abbreviateNames(expression)
	}
	parsed, _ := parser.Parse(expression)
	fields, ok := parsed.(*gocron.SpecSchedule)
	switch {
	case !ok && isDescriptor:
		return Timetable{}, fmt.Errorf("must be one of %s, and nothing more%s", strings.Join(descriptors, ", "), text.Suggest(words[0], descriptors))
	case !ok:
		return Timetable{}, cmp.Or(checkFields(words), errors.New("is malformed"))
	}
	fields.Location = time.UTC
	return Timetable{fields: fields, zone: zone}, nil
}

func parseEvery(interval string) (Timetable, error) {
	d, err := job.ParseDuration(interval)
	if err != nil || d < time.Second || d > job.MaxDuration || d%time.Second != 0 {
		return Timetable{}, errors.New(`needs a whole number of seconds, up to 10 years, after @every, as in "@every 15s" or "@every 2h"`)
	}
	return Timetable{every: int64(d / time.Second)}, nil
}

// zones holds a *time.Location by name, since loading one reads a file.
var zones sync.Map

// Zone returns the named IANA zone, or UTC for "". Its errors are worded to
// follow the word "timezone".
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// Hosts would disagree on what "Local" means.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf(`%q is unknown; write "UTC" or a name such as "Europe/Berlin"`, name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// Next returns the first tick after the given instant, in UTC, or the zero time
// if there is none.
//
// A time of day that a clock change skips is due at the end of the gap, and one
// that it repeats is due the first time only. An expression that matches every
// hour follows real time instead. @every counts from the Unix epoch, so that all
// hosts agree on its instants.
func (t Timetable) Next(after time.Time) time.Time {
	switch {
	case t.every > 0:
		return time.Unix((after.Unix()/t.every+1)*t.every, 0).UTC()
	case t.fields.Hour&everyHour == everyHour:
		return t.nextInRealTime(after.UTC())
	}
	return t.nextOnTheClock(after.UTC())
}

func (t Timetable) nextInRealTime(after time.Time) time.Time {
	for p := t.periodAt(after); ; p = t.periodAt(p.end) {
		reading := t.fields.Next(after.Add(p.offset))
		if reading.IsZero() {
			return reading
		}
		if tick := reading.Add(-p.offset); p.reaches(tick) {
			return tick
		}
		after = p.end.Add(-time.Second)
	}
}

func (t Timetable) nextOnTheClock(after time.Time) time.Time {
	p := t.periodAt(after)
	shown := after.Add(p.offset)
	// Soon after the clock was put back, it has already shown later times.
	before := p.start.Add(-time.Second)
	if then := before.Add(t.periodAt(before).offset); then.After(shown) {
		shown = then
	}
	reading := t.fields.Next(shown)
	if reading.IsZero() {
		return reading
	}
	for !p.reaches(reading.Add(-p.offset)) {
		p = t.periodAt(p.end)
	}
	if tick := reading.Add(-p.offset); tick.After(p.start) {
		return tick
	}
	return p.start
}

// period is a stretch of time without a clock change. A zero end is never.
type period struct {
	start, end time.Time
	offset     time.Duration
}

func (p period) reaches(instant time.Time) bool { return p.end.IsZero() || instant.Before(p.end) }

func (t Timetable) periodAt(instant time.Time) period {
	local := instant.In(t.zone)
	_, offset := local.Zone()
	start, end := local.ZoneBounds()
	// Where a zone is given by a rule, Go ends a leap year's last period a day early.
	if !end.IsZero() && !end.After(instant) {
		end = end.Add(24 * time.Hour)
	}
	return period{start: start.UTC(), end: end.UTC(), offset: time.Duration(offset) * time.Second}
}
