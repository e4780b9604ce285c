package cron_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/internal/cron"
)

// fridayNoon is 1 January 2027.
var fridayNoon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func formatFirstTicks(table cron.Timetable) string {
	const layout = "Mon 01-02 15:04"
	first := table.Next(fridayNoon)
	return first.Format(layout) + ", " + table.Next(first).Format(layout)
}

func TestAcceptedForms(t *testing.T) {
	for expression, expected := range map[string]string{
		"0 4 1-7 * */7":           "Sun 01-03 04:00, Sun 02-07 04:00",
		"0 0 4 1-7 * */7":         "Sun 01-03 04:00, Sun 02-07 04:00",
		"0 4 */2 * MON":           "Mon 01-11 04:00, Mon 01-25 04:00",
		"0 4 */100,1-7 * MON":     "Mon 01-04 04:00, Mon 02-01 04:00",
		"0 4 1-31/2 * MON":        "Sun 01-03 04:00, Mon 01-04 04:00",
		"0 4 L * */7":             "Sun 01-31 04:00, Sun 02-28 04:00",
		"*/60 * * * *":            "Fri 01-01 13:00, Fri 01-01 14:00",
		"0 */24 * * *":            "Sat 01-02 00:00, Sun 01-03 00:00",
		"0 0 1 */12 *":            "Sat 01-01 00:00, Mon 01-01 00:00",
		"5-10/30 * * * *":         "Fri 01-01 12:05, Fri 01-01 13:05",
		"5/30 * * * *":            "Fri 01-01 12:05, Fri 01-01 12:35",
		"0 23-0 * * *":            "Fri 01-01 23:00, Sat 01-02 00:00",
		"00 09 * * friday":        "Fri 01-08 09:00, Fri 01-15 09:00",
		"0 9 * February Tues-WED": "Tue 02-02 09:00, Wed 02-03 09:00",
		"0 9 * * Monday#2":        "Mon 01-11 09:00, Mon 02-08 09:00",
		"0 9 * * fri#l":           "Fri 01-29 09:00, Fri 02-26 09:00",
		"0 9 L-1,2W * *":          "Sat 01-30 09:00, Tue 02-02 09:00",
		"0 9 * * sat-sun":         "Sat 01-02 09:00, Sun 01-03 09:00",
		"0 0 12 ? * MON":          "Mon 01-04 12:00, Mon 01-11 12:00",
		"0 0 12 ? * MON#2":        "Mon 01-11 12:00, Mon 02-08 12:00",
		"0 0 12 15 * ?":           "Fri 01-15 12:00, Mon 02-15 12:00",
		"0 12 ? * 1":              "Mon 01-04 12:00, Mon 01-11 12:00",
		"\t0  9 * * *\r\n":        "Sat 01-02 09:00, Sun 01-03 09:00",
	} {
		table, err := cron.Parse(expression, time.UTC)
		if err != nil {
			t.Errorf("%q: %v", expression, err)
		} else if actual := formatFirstTicks(table); actual != expected {
			t.Errorf("%q: got %s, expected %s", expression, actual, expected)
		}
	}
}

func TestRejectedForms(t *testing.T) {
	for expression, expected := range map[string]string{
		"6~15 * * * *":                          `minute "6~15": a random value is not supported`,
		"0 ~ * * *":                             "a random value is not supported",
		"H * * * *":                             `minute "H": expected a number from 0 to 59`,
		"*/90 * * * *":                          `"@every 90m"`,
		"0 */36 * * *":                          `"@every 36h"`,
		"0 0 */45 * *":                          `"@every 45d"`,
		"0 0 * * */14":                          `"@every 14d"`,
		"0 0 1 */24 *":                          "the step must be from 1 to 12",
		"*/x * * * *":                           "the step must be from 1 to 60",
		"*/5/2 * * * *":                         "the step must be",
		"0 12 * * ? *":                          "a year field is not supported",
		"0 10 ? * MON *":                        "a year field is not supported",
		"0 12 1 * ? 2027":                       "a year field is not supported",
		"0 0 12 * * ? *":                        "has 7 fields",
		"? * * * *":                             `minute "?"`,
		"0 0 ?/2 * *":                           `day of the month "?/2"`,
		"0 0 12 ? * 2":                          "write weekday names",
		"0 15 10 ? * 6#3":                       "write weekday names",
		"0 0 1,*/2 * MON":                       "is ambiguous",
		"0 0 13 * 5,*":                          "is ambiguous",
		"0 0 * * 1/2":                           "write a range",
		"0 0 * * 5L":                            `"FRI#L"`,
		"0 0 * * FRI#6":                         "1 to 5 or L",
		"0 0 32W * *":                           "from 1 to 31",
		"0 0 L-31 * *":                          "from 1 to 30",
		"0 0 * * fryday":                        `did you mean "friday"`,
		"0 0 * mon *":                           "from 1 to 12, or a name",
		"0 24 * * *":                            "from 0 to 23",
		"0 0 0 * *":                             "from 1 to 31",
		"0 0 * * 8":                             "from 0 to 7",
		"*-5 * * * *":                           "expected a number",
		"1-2-3 * * * *":                         "expected a number",
		"1,,2 * * * *":                          "expected a number",
		"+5 * * * *":                            "expected a number",
		"-5 * * * *":                            "expected a number",
		"99999999999999999999 * * * *":          "expected a number",
		"0 4 * * * root":                        "the first of six fields is the second",
		"0 0 30 2 */2":                          "never comes",
		strings.Repeat("1,", 600) + "1 * * * *": "the limit is 1024",
	} {
		if _, err := cron.Parse(expression, time.UTC); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.40q: got %v, expected %q", expression, err, expected)
		}
	}
}

func TestStoredExpressionsThatParseRejectsStillOpen(t *testing.T) {
	for expression, expected := range map[string]string{
		"0 12 * * ? *":    "Fri 01-01 12:12, Fri 01-01 13:12",
		"0 0 12 ? * 2":    "Tue 01-05 12:00, Tue 01-12 12:00",
		"0 0 2,*/9 * MON": "Sat 01-02 00:00, Mon 01-04 00:00",
		"1,,2 * * * *":    "Fri 01-01 12:01, Fri 01-01 12:02",
	} {
		table, err := cron.ParseStored(expression, time.UTC)
		if err != nil {
			t.Errorf("%q: %v", expression, err)
		} else if actual := formatFirstTicks(table); actual != expected {
			t.Errorf("%q: got %s, expected %s", expression, actual, expected)
		}
	}
	if table, err := cron.ParseStored("0 0 30 2 */2", time.UTC); err != nil || !table.Next(fridayNoon).IsZero() {
		t.Errorf("expected a timetable without ticks, got error %v", err)
	}
}

// generateField returns a random field in the grammar of crontab(5), and the values that it selects.
func generateField(random *rand.Rand, low, high int) (string, map[int]bool) {
	var elements []string
	values := map[int]bool{}
	for index := range 1 + random.IntN(2) {
		first := low + random.IntN(high-low+1)
		last, step := first+random.IntN(high-first+1), 1
		element := fmt.Sprintf("%d-%d", first, last)
		switch form := random.IntN(4); {
		case form == 0:
			last, element = first, fmt.Sprintf("%02d", first)
		case form == 1 && index == 0:
			first, last, element = low, high, "*"
		case high == 7 && last == 7 && first > 0:
			element = fmt.Sprintf("%d-sun", first)
		}
		if strings.ContainsAny(element, "*-") && random.IntN(2) == 0 {
			step = 1 + random.IntN(high)
			element += fmt.Sprintf("/%d", step)
		}
		for value := first; value <= last; value += step {
			values[value] = true
		}
		elements = append(elements, element)
	}
	return strings.Join(elements, ","), values
}

func TestDaysMatchTheCrontabModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		dayField, days := generateField(random, 1, 31)
		monthField, months := generateField(random, 1, 12)
		weekdayField, weekdays := generateField(random, 0, 7)
		weekdays[0] = weekdays[0] || weekdays[7]
		matchesDate := func(date time.Time) bool {
			day, weekday := days[date.Day()], weekdays[int(date.Weekday())]
			if dayField[0] == '*' || weekdayField[0] == '*' {
				return months[int(date.Month())] && day && weekday
			}
			return months[int(date.Month())] && (day || weekday)
		}
		expression := strings.Join([]string{"0 12", dayField, monthField, weekdayField}, " ")
		table, err := cron.Parse(expression, time.UTC)
		if err != nil && !strings.Contains(err.Error(), "never comes") {
			t.Fatalf("%q: %v", expression, err)
		}
		previous := fridayNoon
		for date := previous.AddDate(0, 0, 1); date.Year() < 2029; date = date.AddDate(0, 0, 1) {
			if !matchesDate(date) {
				continue
			}
			if err != nil || !table.Next(previous).Equal(date) {
				t.Fatalf("%q: expected %s after %s; error: %v", expression, date, previous, err)
			}
			previous = date
		}
	}
}

func TestDocumentedRejections(t *testing.T) {
	page, err := os.ReadFile("../../docs/schedules.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| `([^`]*)` \\|.*\\| `([^`]*)` \\|$").FindAllStringSubmatch(string(page), -1)
	if len(rows) == 0 {
		t.Fatal("the table of rejected forms was not found")
	}
	for _, row := range rows {
		if _, err := cron.Parse(row[1], time.UTC); err == nil {
			t.Errorf("%q was accepted", row[1])
		}
		if _, err := cron.Parse(row[2], time.UTC); err != nil {
			t.Errorf("%q: %v", row[2], err)
		}
	}
}
