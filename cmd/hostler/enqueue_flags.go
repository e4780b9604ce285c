package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/job"
)

// addJobFlags adds a flag for each field of a job.
func addJobFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("id", "", "the job's `ID`; one that is still stored adds nothing")
	flags.String("unique", "", "allow only one unfinished job with this `KEY`")
	flags.String("kind", "", "the `NAME` of the job's handler")
	flags.StringArray("meta", nil, "a `KEY=VALUE` that travels with the job (repeatable)")
	flags.String("delay", "", "hold the job back for this `DURATION`, such as 30s or 2d")
	flags.String("at", "", "hold the job back until this `TIME`, such as 2030-01-31T09:00:00Z")
	flags.String("expires", "", "the job dies if it has not started by `WHEN`: a duration or a time")
	flags.Int("priority", 0, "run before jobs with a lower `N`, from -1000 to 1000")
	flags.String("timeout", "", "kill an attempt after this `DURATION` (default: the executor's)")
	flags.Int("max-attempts", 0, "give up after `N` attempts, or never with 0 (default: the queue's)")
	flags.String("backoff", "", "the `DELAYS` between attempts, such as 10s,1m,5m, or a JSON object")
	flags.String("keep", "", "keep the finished job and its result for this `DURATION`")
}

// jobFromFlags reads the flags that were given. Those with a syntax of their own go
// through the job's JSON form, so that both take the same values.
func jobFromFlags(cmd *cobra.Command) (job.Job, error) {
	flags := cmd.Flags()
	value := func(name string) string { return flags.Lookup(name).Value.String() }
	object := map[string]any{}
	for _, name := range []string{"delay", "at", "expires", "timeout", "keep"} {
		if flags.Changed(name) {
			object[name] = value(name)
		}
	}
	for _, name := range []string{"priority", "max-attempts"} {
		if flags.Changed(name) {
			object[strings.ReplaceAll(name, "-", "_")] = jsontext.Value(value(name))
		}
	}
	if backoff := strings.TrimSpace(value("backoff")); strings.HasPrefix(backoff, "{") {
		object["backoff"] = jsontext.Value(backoff)
	} else if flags.Changed("backoff") {
		object["backoff"] = map[string][]string{"delays": strings.Split(strings.ReplaceAll(backoff, " ", ""), ",")}
	}
	// Repeated keys and invalid text are left to ParseJSON, whose errors name the field.
	encoded, err := json.Marshal(object, json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return job.Job{}, usagef("--backoff is not valid JSON")
	}
	j, err := job.ParseJSON(encoded)
	if err != nil {
		return job.Job{}, usageError{err}
	}

	for _, name := range []string{"id", "unique"} {
		// An empty shell variable must not quietly drop the guard against repeats.
		if flags.Changed(name) && value(name) == "" {
			return job.Job{}, usagef("--%s is empty", name)
		}
	}
	j.ID, j.Unique, j.Kind = value("id"), value("unique"), value("kind")
	pairs, err := flags.GetStringArray("meta")
	if len(pairs) > 0 {
		j.Meta = map[string]string{}
	}
	for _, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		if _, repeated := j.Meta[key]; !ok || repeated {
			return job.Job{}, usagef("--meta takes KEY=VALUE, once for each key, not %q", pair)
		}
		j.Meta[key] = text
	}
	return j, err
}
