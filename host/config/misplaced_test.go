package config_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestMisplacedNameIsGivenItsBlock(t *testing.T) {
	const executor = "executor \"e\" {\nplugin = \"http\"\n"
	options := working()
	options.BuiltinSettings = []string{"command", "url", "url"}
	for source, expected := range map[string]string{
		executor + "rate = 1\n}":                  `unknown argument "rate" in executor "e"; it belongs in a queue block`,
		executor + "max_attempts = 1\n}":          "it belongs in a queue block or a schedule block",
		executor + "for_each = []\n}":             "it belongs in a queue block or a schedule block",
		executor + "max_jobs = 1\n}":              "the rotate block of an executor block or the rotate block of the host block",
		executor + "url = 1\n}":                   "it belongs in a backend block or the config block of an executor block",
		executor + "quality = 1\n}":               "a plugin's own settings belong in the executor's config block",
		executor + "backoff {}\n}":                "it belongs in a queue block or a schedule block",
		executor + "queue \"q\" {}\n}":            "it belongs at the top level, outside any block",
		executor + "rotate { workers = 1 }\n}":    "it belongs in an executor block",
		executor + "config {\nrotate {}\n}\n}":    "it belongs in an executor block or the host block",
		`queue "q" { workers = 1 }`:               "it belongs in an executor block",
		`queue "q" { cron = 1 }`:                  "it belongs in a schedule block",
		`queue "q" { jitter = 1 }`:                "the backoff block of a queue block or the backoff block of a schedule block",
		`queue "q" { default = 1 }`:               "it belongs in a variable block",
		"queue \"q\" {\nbackoff { delay = 1 }\n}": `did you mean "delays"?`,
		"queue \"q\" {}\nschedule \"s\" {\ncron = \"@daily\"\nqueue = \"q\"\ncommand = []\n}": "or in payload if the executor takes it from each job",

		`host { keys = [] }`: "it belongs in the signing block",
		`listen = ":80"`:     "is outside any block; it belongs in the host block",
		`config {}`:          `unknown block "config"; it belongs in an executor block`,
	} {
		if actual := problems(t, backend+source, options); !strings.HasSuffix(actual, expected) || strings.Contains(actual, "\n") {
			t.Errorf("%s\n     got: %s\nexpected: %s", source, actual, expected)
		}
	}
	_, err := parse(t, backend+executor+"config { workers = 1 }\n}", options).Executors[0].EncodeSettings(nil)
	if !strings.HasSuffix(fmt.Sprint(err), "it belongs in an executor block") {
		t.Errorf("an executor's argument in its config block: got %v", err)
	}
}
