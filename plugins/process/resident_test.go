package process

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

// evaluator runs each payload as PHP, which can call reply().
const evaluator = `
function reply(array $fields): void { global $job; echo json_encode(['id' => $job['id']] + $fields), "\n"; }
$count = 0;
while ($line = fgets(STDIN)) { $job = json_decode($line, true); $count++; eval($job['payload_text']); }`

func persistent(command ...string) settings {
	return settings{"command": command, "persistent": true, "permanent_exit_codes": []int{64}}
}

func php(plugin *sdktest.Plugin, code string) sdktest.Result {
	return plugin.Run(sdk.Job{Payload: []byte(code)})
}

func TestPHPExample(t *testing.T) {
	expect.Payloads(t, open(t, persistent("php", "../../examples/plugins/php/worker.php")), map[string]string{
		`{"name": "world"}`:                                `done "Hello, world"`,
		"\uFEFF{\r\n \"name\": 1}\r\n":                     `done "Hello, 1"`,
		`{"name": "` + strings.Repeat("x", 300<<10) + `"}`: `done "Hello, ` + strings.Repeat("x", 300<<10) + `"`,
		`{}`:   "permanent name is missing",
		"\xff": "permanent name is missing",
	})
}

func TestPersistentCommandBootsOnceAndChoosesOutcomes(t *testing.T) {
	plugin := open(t, persistent("php", "-r", evaluator))
	wants := map[string]string{
		`reply([]);`: "done ",
		`reply(['result' => [9007199254740993]]);`:       "done [9007199254740993]",
		`reply(['result_text' => "a\n"]);`:               "done a\n",
		`reply(['result_base64' => '/w==']);`:            "done \xff",
		`reply(['error' => 'no']);`:                      "failed no",
		`reply(['error' => 'no', 'permanent' => true]);`: "permanent no",
		`reply(['snooze' => 1.5]);`:                      "snoozed 1.5s",
		`reply(['enqueue' => [['queue' => 'other']]]);`:  "permanent not among",
	}
	expect.Payloads(t, plugin, wants)
	expect.Result(t, php(plugin, `reply(['result' => $count]);`), "done 9")
	if got := php(plugin, `reply(['error' => 'busy', 'retry_after' => 30]);`); got.Delay != 30*time.Second {
		t.Errorf("got %+v", got)
	}
	if got := php(plugin, `reply(['enqueue' => [['queue' => 'next', 'payload' => 1]]]);`); len(got.FollowUps) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestStrayLinesAreLoggedAndNotTakenForReplies(t *testing.T) {
	plugin := open(t, persistent("php", "-r", evaluator))
	got := php(plugin, `echo "Warning: x\r\n", '{"id": "other"}', "\n", str_repeat('x', 9 << 20), "\n"; reply(['result' => 1]);`)
	if expect.Result(t, got, "done 1"); len(got.Logs) != 3 || !slices.Contains(got.Logs, "Warning: x") || got.Retire {
		t.Errorf("logged %.50q", got.Logs)
	}
}

func TestBrokenPersistentCommandFailsItsJobAndIsReplaced(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]string{
		`fwrite(STDERR, "bye"); exit(3);`:                "failed no reply: command exited with code 3: bye",
		`exit(0);`:                                       "failed no reply: command exited with code 0",
		`exit(64);`:                                      "permanent code 64",
		`reply(['eror' => 'x']); exit;`:                  `failed unknown key "eror"`,
		`reply(['permanent' => true]);`:                  "failed need error",
		`reply(['result' => str_repeat('x', 9 << 20)]);`: "failed longer than 8 MiB",
	} {
		got := php(sdktest.Start(t, New(), sdktest.Config{Settings: persistent("php", "-r", evaluator)}), code)
		if expect.Result(t, got, want); !got.Retire {
			t.Errorf("%s: the process was kept", code)
		}
	}
}

func TestExitBetweenJobsCostsNoJob(t *testing.T) {
	plugin := open(t, persistent("php", "-r", evaluator))
	for _, padding := range []int{0, 0, 1 << 20} {
		expect.Result(t, php(plugin, `reply(['result' => $count]); exit;`+strings.Repeat(" ", padding)), "done 1")
	}
}

func TestFailureToBootCostsNoAttempt(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken")
	command := persistent(shell(`if [ -e "$0" ]; then echo no database; exit 64; fi; exec php -r "$1"`, broken, evaluator)...)
	plugin := open(t, command)
	if err := os.WriteFile(broken, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect.Refused(t, New, map[string]settings{"boot the persistent command: command exited with code 64: no database": command})
	expect.Result(t, php(plugin, `reply([]); exit;`), "done ")
	if got := php(plugin, `reply([]);`); got.Outcome != sdktest.Snoozed || !got.Retire {
		t.Errorf("got %+v", got)
	}
}

func TestCancelStopsAPersistentCommand(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	plugin := open(t, persistent("php", "-r", evaluator))
	got := plugin.RunContext(whenExists(t, ready), sdk.Job{Payload: []byte(`touch('` + ready + `'); sleep(600);`)})
	if expect.Result(t, got, "failed SIGTERM"); !got.Retire {
		t.Error("the process was kept")
	}
}

func FuzzRequestLineKeepsThePayload(f *testing.F) {
	for _, seed := range []string{"", "null", "1.0", "{\n\"a\": 9007199254740993}", "\uFEFF[]", "text\n", "\xff", `"<\u2028"`, "[\"\u2028\u2029\u0085\"]", "[\"\u2028\"   ]", "\u0085\r\v\f\x1c"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		line := requestLine(&sdk.Job{ID: "i", Queue: "q", Attempt: 1, Payload: payload})
		var got struct {
			Payload json.RawMessage
			Text    *string `json:"payload_text"`
			Base64  []byte  `json:"payload_base64"`
		}
		err := json.Unmarshal(line, &got)
		exact := string(got.Payload) + string(got.Base64)
		if got.Text != nil {
			exact = *got.Text
		}
		if err != nil || exact != string(payload) || strings.IndexAny(string(line), "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029") != len(line)-1 {
			t.Errorf("%q became %q: %v", payload, line, err)
		}
	})
}

func FuzzParseReply(f *testing.F) {
	f.Add(`{"id": "i", "result": 1, "enqueue": [{"queue": "q", "delay": "1s"}]}`)
	f.Add(`{"id": "i", "error": "e", "permanent": true, "retry_after": 1e300}`)
	f.Add("stray\r\n" + `{"id": "i", "snooze": 2, "result_base64": "/w=="}`)
	f.Fuzz(func(t *testing.T, output string) {
		reader := &lines{limit: 200, handle: func(line []byte, cut bool) {
			answer := parseLine(line, cut, "i").reply
			if len(line) > 200 {
				t.Fatalf("a line of %d bytes was kept", len(line))
			}
			if answer == nil || answer.malformed != nil {
				return
			}
			if _, err := answer.apply(&sdk.Job{}); err == nil && (answer.errorMessage != nil || answer.permanent || answer.snooze != nil) {
				t.Fatalf("%q passed for a success", line)
			}
		}}
		_, _ = reader.Write([]byte(output))
		reader.flush()
	})
}
