package cron

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gocron "github.com/netresearch/go-cron"

	"github.com/hostler-dev/hostler/internal/text"
)

// The library computes the values of each field. This file decides which expressions
// reach it, because the library also accepts malformed and ambiguous ones, and its
// errors describe its own implementation.

// fieldSyntax is the grammar of one field.
type fieldSyntax struct {
	name      string
	low, high int
	// period is the number of distinct values, after which a step restarts.
	period int
	// unit is the field's unit in an @every duration, if it has one.
	unit string
	// valueNames are the lower-case names of the values from low.
	valueNames []string
}

// The indexes of the fields of a six-field expression.
const (
	secondIndex = iota
	minuteIndex
	hourIndex
	dayIndex
	monthIndex
	weekdayIndex
	fieldCount
)

var fieldSyntaxes = [fieldCount]fieldSyntax{
	secondIndex: {name: "second", high: 59, period: 60, unit: "s"},
	minuteIndex: {name: "minute", high: 59, period: 60, unit: "m"},
	hourIndex:   {name: "hour", high: 23, period: 24, unit: "h"},
	dayIndex:    {name: "day of the month", low: 1, high: 31, period: 31, unit: "d"},
	monthIndex: {name: "month", low: 1, high: 12, period: 12, valueNames: []string{
		"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
	}},
	weekdayIndex: {name: "weekday", high: 7, period: 7, unit: "d", valueNames: []string{
		"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday",
	}},
}

// checkFields rejects fields that are malformed, or that cron implementations
// interpret differently. fields is not empty.
func checkFields(fields []string) error {
	switch length := len(strings.Join(fields, " ")); {
	case strings.Contains(fields[0], "TZ="):
		return errors.New("cannot name a time zone; set timezone instead")
	case len(fields) != fieldCount-1 && len(fields) != fieldCount:
		return fmt.Errorf("has %d fields; write minute, hour, day, month and weekday, with or without seconds before them", len(fields))
	case length > gocron.MaxSpecLength:
		return fmt.Errorf("is %d bytes; the limit is %d", length, gocron.MaxSpecLength)
	}
	hasSeconds := len(fields) == fieldCount
	if !hasSeconds {
		fields = slices.Concat([]string{"0"}, fields)
	}
	if hasSeconds && (fields[hourIndex] == "?" || fields[monthIndex] == "?") {
		return errors.New(`is ambiguous: "?" is in a day field only if the last field is a year, and a year field is not supported; ` +
			"remove it, and write weekdays by name")
	}
	for index, field := range fields {
		if field == "?" && (index == dayIndex || index == weekdayIndex) {
			continue
		}
		for element := range strings.SplitSeq(field, ",") {
			err := checkElement(index, strings.ToLower(element), element != field)
			if err != nil && hasSeconds {
				err = fmt.Errorf("%w (the first of six fields is the second)", err)
			}
			if err != nil {
				return fmt.Errorf("is malformed: %s %.40q: %w", fieldSyntaxes[index].name, field, err)
			}
		}
	}
	return checkDayFields(fields[dayIndex], fields[weekdayIndex], hasSeconds)
}

func checkDayFields(day, weekday string, hasSeconds bool) error {
	if hasSeconds && day == "?" {
		for element := range strings.SplitSeq(weekday, ",") {
			if values, _, _ := strings.Cut(strings.Replace(element, "#", "/", 1), "/"); strings.ContainsAny(values, "0123456789") {
				return fmt.Errorf(`is ambiguous: weekday %.40q: with seconds and "?", 1 is Sunday in Quartz and Monday in Spring; `+
					`write weekday names, such as "MON"`, weekday)
			}
		}
	}
	// crontab(5) says that "*" anywhere in a day field makes both apply, but cronie
	// tests only the first character.
	if !strings.ContainsAny(day[:1]+weekday[:1], "*?") && strings.Contains(day+weekday, "*") {
		return errors.New(`is ambiguous: a day field has "*" after a comma; put it first to require both day fields to match, ` +
			"or replace it with a range to require either")
	}
	return nil
}

// checkElement checks one lower-case element of the field at index. inList is set
// if the field has other elements.
func checkElement(index int, element string, inList bool) error {
	syntax := &fieldSyntaxes[index]
	switch {
	case strings.Contains(element, "~"):
		return errors.New("a random value is not supported, because all hosts must compute the same ticks; write one value of the range")
	case index == dayIndex && (element == "l" || element == "lw"):
		return nil
	case index == dayIndex && strings.HasPrefix(element, "l-"):
		if !isNumberInRange(element[len("l-"):], 1, 30) {
			return errors.New(`the offset after "L-" must be from 1 to 30`)
		}
		return nil
	case index == dayIndex && strings.HasSuffix(element, "w"):
		return syntax.checkValue(strings.TrimSuffix(element, "w"))
	case index == weekdayIndex && strings.Contains(element, "#"):
		weekday, occurrence, _ := strings.Cut(element, "#")
		if occurrence != "l" && !isNumberInRange(occurrence, 1, 5) {
			return errors.New(`the occurrence after "#" must be 1 to 5 or L`)
		}
		return syntax.checkValue(weekday)
	case index == weekdayIndex && strings.HasSuffix(element, "l"):
		return errors.New(`write the month's last occurrence of a weekday as in "FRI#L"`)
	}
	values, step, hasStep := strings.Cut(element, "/")
	first, last, isRange := strings.Cut(values, "-")
	if hasStep {
		if err := syntax.checkStep(step, inList); err != nil {
			return err
		}
	}
	switch {
	case values == "*":
		return nil
	case hasStep && !isRange && index == weekdayIndex:
		return errors.New(`a step from one weekday may end on Saturday or on Sunday; write a range, such as "MON-SAT/2"`)
	}
	if err := syntax.checkValue(first); err != nil || !isRange {
		return err
	}
	return syntax.checkValue(last)
}

// checkStep rejects a step above the period. crontab(5) reads "*/90" as minute 0,
// but its author means every 90 minutes. Within a list, such a step selects the
// first value on purpose, as in the day field "*/100,1-7".
func (s *fieldSyntax) checkStep(step string, inList bool) error {
	const maxStep = 3650
	switch {
	case isNumberInRange(step, 1, s.period), inList && isNumberInRange(step, 1, maxStep):
		return nil
	case s.unit != "" && isNumberInRange(step, s.period, maxStep):
		return fmt.Errorf(`the step must be from 1 to %d, because it restarts with the field; for a fixed interval write "@every %s%s"`,
			s.period, step, s.unit)
	}
	return fmt.Errorf("the step must be from 1 to %d", s.period)
}

func (s *fieldSyntax) checkValue(value string) error {
	switch {
	case isNumberInRange(value, s.low, s.high), s.isValueName(value):
		return nil
	case s.valueNames == nil:
		return fmt.Errorf("expected a number from %d to %d", s.low, s.high)
	}
	return fmt.Errorf("expected a number from %d to %d, or a name%s", s.low, s.high, text.Suggest(value, s.valueNames))
}

// abbreviationLength is the length of the names that the library knows.
const abbreviationLength = 3

// isValueName accepts a name and each abbreviation of it, such as "tues".
func (s *fieldSyntax) isValueName(value string) bool {
	return len(value) >= abbreviationLength &&
		slices.ContainsFunc(s.valueNames, func(name string) bool { return strings.HasPrefix(name, value) })
}

var longName = regexp.MustCompile(`([A-Za-z]{3})[A-Za-z]+`)

// abbreviateNames shortens each month and weekday name to abbreviationLength.
func abbreviateNames(expression string) string { return longName.ReplaceAllString(expression, "$1") }

func isNumberInRange(digits string, low, high int) bool {
	number, err := strconv.ParseUint(digits, 10, 16)
	return err == nil && int(number) >= low && int(number) <= high
}
