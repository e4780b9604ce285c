package tick

import (
	"encoding/base64"
	"testing"
	"time"
)

func TestDefinitionStoredByAnEarlierVersionOpens(t *testing.T) {
	// Schedule.Plan now rejects this expression as ambiguous.
	const content = `{"name":"s","cron":"0 12 * * ? *","timezone":"UTC","grace":90000000000,"overlap":true,` +
		`"until":"2030-01-01T00:00:00Z","max_runs":3,"job":"{\"queue\":\"q\",\"payload\":[1, \"\u003c\"],\"max_attempts\":1}"}`
	stored := Definition{Name: "s", value: []byte(`{"definition":"` + base64.StdEncoding.EncodeToString([]byte(content)) + `"}`)}
	plan, err := stored.Plan(nil)
	if err != nil {
		t.Fatal(err)
	}
	if plan.Grace != 90*time.Second || !plan.Overlap || plan.Until.Year() != 2030 || plan.MaxRuns != 3 || string(plan.Job.Payload) != `[1, "<"]` {
		t.Errorf("got %+v", plan.Schedule)
	}
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	if actual, expected := plan.Next(noon, 0), noon.Add(12*time.Minute); !actual.Equal(expected) {
		t.Errorf("next tick is %s, expected %s", actual, expected)
	}
	if actual, err := plan.seal(nil); err != nil || string(actual) != string(stored.value) {
		t.Errorf("encoded as %s, expected %s; error: %v", actual, stored.value, err)
	}
	if _, err := plan.Plan(); err == nil {
		t.Error("the expression was accepted for a new schedule")
	}
}
