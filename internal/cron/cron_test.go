package cron_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hostler-dev/hostler/internal/cron"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func timetable(t fataler, expression, zoneName string) (cron.Timetable, *time.Location) {
	t.Helper()
	zone, err := cron.Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	table, err := cron.Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return table, zone
}

func TestClockChanges(t *testing.T) {
	for name, c := range map[string]struct{ zone, cron, after, want string }{
		"a skipped time is due at the end of the gap": {"America/New_York", "30 2 * * *", "2025-03-08T12:00:00Z", "03-09 03:00 -04, 03-10 02:30 -04"},
		"a repeated time is due once":                 {"America/New_York", "30 1 * * *", "2025-11-01T12:00:00Z", "11-02 01:30 -04, 11-03 01:30 -05"},
		"even when asked within the repeat":           {"America/New_York", "30 1 * * *", "2025-11-02T06:10:00Z", "11-03 01:30 -05"},
		"skipped times share one tick":                {"America/New_York", "0,30 1,2,3 * * *", "2027-03-14T06:10:00Z", "03-14 01:30 -05, 03-14 03:00 -04, 03-14 03:30 -04"},
		"hourly in spring":                            {"America/Los_Angeles", "@hourly", "2021-03-14T08:30:00Z", "03-14 01:00 -08, 03-14 03:00 -07, 03-14 04:00 -07"},
		"hourly in autumn":                            {"America/Los_Angeles", "0 * * * *", "2021-11-07T07:30:00Z", "11-07 01:00 -07, 11-07 01:00 -08, 11-07 02:00 -08"},
		"a gap at midnight":                           {"America/Santiago", "30 0 * * *", "2027-09-04T12:00:00Z", "09-05 01:00 -03, 09-06 00:30 -03"},
		"the weekday before such a gap":               {"America/Santiago", "0 12 * * 6", "2027-09-04T12:00:00Z", "09-04 12:00 -04, 09-11 12:00 -03"},
		"a change of half an hour":                    {"Australia/Lord_Howe", "0 9 * * *", "2027-10-02T00:00:00Z", "10-03 09:00 +11"},
		"a skipped day":                               {"Pacific/Apia", "0 9 * * *", "2011-12-29T20:00:00Z", "12-31 00:00 +14, 12-31 09:00 +14"},
		"the end of a leap year":                      {"Europe/Berlin", "0 12 * * *", "2040-12-30T12:00:00Z", "12-31 12:00 +01, 01-01 12:00 +01"},
		"hourly at the end of a leap year":            {"Europe/Berlin", "0 * 1 1 *", "2040-12-30T12:00:00Z", "01-01 00:00 +01"},
		"a day or a weekday":                          {"UTC", "0 0 13 * 5", "2027-01-09T00:00:00Z", "01-13 00:00 +00, 01-15 00:00 +00"},
		"Sunday as 7":                                 {"UTC", "0 0 * * 7", "2027-01-04T00:00:00Z", "01-10 00:00 +00"},
		"a leap day eight years away":                 {"UTC", "0 0 29 2 *", "2096-03-01T00:00:00Z", "02-29 00:00 +00"},
		"@every counts from the epoch":                {"Asia/Kolkata", "@every 7m", "1970-01-01T00:08:00Z", "01-01 05:44 +05, 01-01 05:51 +05"},
	} {
		t.Run(name, func(t *testing.T) {
			table, zone := timetable(t, c.cron, c.zone)
			at, _ := time.Parse(time.RFC3339, c.after)
			var got []string
			for range strings.SplitSeq(c.want, ", ") {
				at = table.Next(at)
				got = append(got, at.In(zone).Format("01-02 15:04 -07"))
			}
			if got := strings.Join(got, ", "); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// Hosts ask at different moments, and must all arrive at the same ticks.
func TestTicksDoNotDependOnWhenOneAsks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, zone := timetable(t,
			rapid.SampledFrom([]string{"30 2 * * *", "*/20 0-3 * * *", "15 * * * *", "0 */2 * * *", "45 23,1 * * *", "@every 50m"}).Draw(t, "cron"),
			rapid.SampledFrom([]string{"America/New_York", "America/Santiago", "Australia/Lord_Howe", "Europe/Dublin", "Antarctica/Troll"}).Draw(t, "zone"))
		_, change := time.Date(rapid.IntRange(2020, 2045).Draw(t, "year"), time.Month(rapid.IntRange(1, 9).Draw(t, "month")), 1, 0, 0, 0, 0, zone).ZoneBounds()
		ticks := []time.Time{table.Next(change.Add(-48 * time.Hour))}
		for last := ticks[0]; last.Before(change.Add(48 * time.Hour)); last = ticks[len(ticks)-1] {
			if ticks = append(ticks, table.Next(last)); !ticks[len(ticks)-1].After(last) {
				t.Fatalf("no progress after %s", last)
			}
		}
		asked := change.Add(time.Duration(rapid.IntRange(-180, 180).Draw(t, "minutes"))*time.Minute + time.Duration(rapid.IntRange(-1, 1).Draw(t, "nudge")))
		if got, want := table.Next(asked), ticks[slices.IndexFunc(ticks, asked.Before)]; !got.Equal(want) {
			t.Fatalf("after %s: got %s, want %s", asked, got, want)
		}
	})
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		" ": "is empty", "* * * *": "has 4 fields", "61 * * * *": "is malformed", "0 0 30 2 *": "never comes",
		"CRON_TZ=UTC 0 0 * * *": "set timezone", "TZ=UTC": "set timezone", "@dayly": `did you mean "@daily"`,
		"@every 500ms": "whole number of seconds", "@every 1.5s": "whole number of seconds", "@every": "whole number of seconds",
		"@reboot": "must be one of", "@triggered": "must be one of", "*/0 * * * *": "is malformed",
	} {
		if _, err := cron.Parse(expression, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expression, err, want)
		}
	}
	for _, name := range []string{"Local", "Europe/Berlinn", "../zone", "+02:00"} {
		if _, err := cron.Zone(name); err == nil {
			t.Errorf("zone %q was accepted", name)
		}
	}
}

func TestTheManualsEverydaySchedules(t *testing.T) {
	page, err := os.ReadFile("../../docs/schedules.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Everyday schedules")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := regexp.MustCompile("(?m)^\\|.*\\| `(.*)` \\| (.*) \\|$").FindAllStringSubmatch(section, -1)[1:]
	if want := strings.Count(section, "\n|") - 2; len(rows) != want || want < 1 {
		t.Fatalf("read %d rows of %d", len(rows), want)
	}
	for _, row := range rows {
		table, _ := timetable(t, row[1], "UTC")
		first := table.Next(time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC))
		const layout = "Mon 2 Jan 15:04:05"
		if got := strings.ReplaceAll(first.Format(layout)+", "+table.Next(first).Format(layout)+",", ":00,", ","); got != row[2]+"," {
			t.Errorf("%s is due %s but the manual says %s", row[1], got, row[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"30 2 * * *", "*/5 0 0 L * MON#2", "@every 1d", "@daily"} {
		f.Add(seed)
	}
	zone, _ := cron.Zone("America/Santiago")
	now := time.Date(2027, 4, 4, 2, 30, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, expression string) {
		table, err := cron.Parse(expression, zone)
		if err == nil && !table.Next(now).After(now) {
			t.Errorf("%q is next due %s", expression, table.Next(now))
		}
		if err != nil && err.Error() == "is malformed" {
			t.Errorf("%q passed the syntax check, but the library rejected it", expression)
		}
	})
}
