package process

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/plugins/internal/expect"
	"github.com/hostler-dev/hostler/sdk"
	"github.com/hostler-dev/hostler/sdk/sdktest"
)

// nodeEvaluator runs the payload's code, which can call reply().
const nodeEvaluator = `
import { createInterface } from 'node:readline';
createInterface({ input: process.stdin }).on('line', (line) => {
  if (!line.trim()) return;
  const job = JSON.parse(line);
  const reply = (fields) => console.log(JSON.stringify({ id: job.id, ...fields }));
  eval(job.payload.code);
});`

func TestNodeWorker(t *testing.T) {
	plugin := open(t, persistent("node", "--input-type=module", "-e", nodeEvaluator))
	const separators = "\u2028\u2029\u0085"
	result := plugin.Run(sdk.Job{
		ID: "a\u2028b", Meta: map[string]string{"k": separators},
		Payload: []byte(`{"code":"reply({result_text: job.payload.text + job.meta.k})","text":"` + separators + `"}`),
	})
	expect.Result(t, result, "done "+separators+separators)
	expect.Payloads(t, plugin, map[string]string{
		`{"code": "process.stdout.write('...'); reply({result: 1})"}`:                                      "done 1",
		`{"code": "process.stdout.write('started '); reply({}); setTimeout(reply, 20, {error: 'later'})"}`: "failed later",
	})
}

func TestReplyMayFollowOutputThatLacksANewline(t *testing.T) {
	plugin := open(t, persistent("php", "-r", evaluator))
	expect.Payloads(t, plugin, map[string]string{
		`echo '...'; reply([]);`:                                           "done ",
		`echo 'Working... '; reply([]);`:                                   "done ",
		`echo "50%\r100%\r"; reply(['error' => 'no']);`:                    "failed no",
		`echo '{"a": "{'; reply(['result_text' => '}"{\\']);`:              `done }"{\`,
		`echo '{"id":"other"}'; reply(['result' => ['a' => ['b' => 1]]]);`: `done {"a":{"b":1}}`,
		`echo '...'; reply(['result' => 1]); exit;`:                        "done 1",
	})
	if result := php(plugin, `echo '...'; reply(['result' => 1]);`); !slices.Equal(result.Logs, []string{"..."}) || result.Retire {
		t.Errorf("got %+v, expected only the prefix in the log", result)
	}
}

func TestLogLineWithTheJobsIDIsNotTheReply(t *testing.T) {
	plugin := open(t, persistent("php", "-r", evaluator))
	for code, expectedLog := range map[string]string{
		`reply(['level' => 'info']);`:                   `{"id":"i","level":"info"}`,
		`reply(['error' => 'retrying', 'level' => 3]);`: `{"id":"i","error":"retrying","level":3}`,
		`echo '{"job":{"id":"i"}}', "\n";`:              `{"job":{"id":"i"}}`,
		`echo 'INFO: started '; reply([]);`:             `INFO: started {"id":"i"}`,
		`echo '>'; reply(['result' => 0]);`:             `>{"id":"i","result":0}`,
	} {
		result := plugin.Run(sdk.Job{ID: "i", Payload: []byte(code + ` usleep(50000); reply(['result' => 1]);`)})
		if expect.Result(t, result, "done 1"); !slices.Equal(result.Logs, []string{expectedLog}) || result.Retire {
			t.Errorf("%s: got %+v, expected the log line %s", code, result, expectedLog)
		}
	}
	// The job must be neither done nor run again.
	marker := filepath.Join(t.TempDir(), "ran")
	code := `if (file_exists('` + marker + `')) { reply([]); exit; } touch('` + marker + `'); echo '>'; reply([]); usleep(50000); exit(1);`
	expect.Result(t, php(plugin, code), "failed no reply: command exited with code 1")
}

func TestReplyValues(t *testing.T) {
	for fields, expected := range map[string]string{
		`"error": ""`:                         "failed empty error",
		`"error": " ", "permanent": true`:     "permanent empty error",
		`"error": null, "result": null`:       "done null",
		`"Result_Text": "a"`:                  "done a",
		`"result_base64": "YW\nJj\n"`:         "done abc",
		`"snooze": "1d12h"`:                   "snoozed 36h",
		`"snooze": "1.5"`:                     "snoozed 1.5s",
		`"snooze": -1`:                        "failed snooze must be a number of seconds or a duration",
		`"snooze": "NaN"`:                     "failed snooze must be",
		`"error": "e", "retry_after": "soon"`: `failed retry_after must be a number of seconds or a duration such as "5s", from 0 to 10 years, not "soon"`,
		`"error": {"code": 1}`:                `failed error must be a string, not {"code": 1}`,
		`"error": "e", "permanent": 1`:        "failed permanent must be true or false, not 1",
		`"result_base64": "!"`:                "failed result_base64 must be a string of base64",
		`"enqueue": {}`:                       "failed enqueue must be a list of jobs",
		`"enqueue": [{"qeue": "q"}]`:          "failed enqueue[0]: ",
	} {
		expect.Result(t, applyReply(t, fields), expected)
	}
	for _, retryAfter := range []string{`5`, `5.0`, `"5"`, `"5s"`} {
		if result := applyReply(t, `"error": "e", "retry_after": `+retryAfter); result.Delay != 5*time.Second {
			t.Errorf("retry_after %s: got %+v, expected a delay of 5s", retryAfter, result)
		}
	}
}

func applyReply(t *testing.T, fields string) sdktest.Result {
	r := parseLine([]byte(`{"id": "i", `+fields+`}`), false, "i").reply
	return sdktest.Run(t, sdk.ExecutorFunc(func(_ context.Context, job *sdk.Job) ([]byte, error) {
		if r.malformed != nil {
			return nil, r.malformed
		}
		return r.apply(job)
	}), sdk.Job{})
}

func TestSuccessReplyAfterCancelFinishesTheJob(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"", "..."} {
		ready := filepath.Join(t.TempDir(), "ready")
		s := shellSettings(true, `trap 'echo "$1"; exit 0' TERM; : >"$0"; while :; do sleep 0.02; done`, ready, prefix+`{"id":"i","result":1}`)
		result := sdktest.Start(t, New(), sdktest.Config{Settings: s}).RunContext(whenExists(t, ready), sdk.Job{ID: "i"})
		if expect.Result(t, result, "done 1"); !result.Retire {
			t.Error("the process was kept after its command's stdin was closed")
		}
	}
}

func FuzzReplyIsFoundAfterAnyPrefix(f *testing.F) {
	f.Add(`...`, `a`)
	f.Add(`{"a":"\`, `\"}{\\`)
	f.Fuzz(func(t *testing.T, prefix, result string) {
		encoded, _ := json.Marshal(result)
		parsed := parseLine([]byte(prefix+`{"id":"i","result":`+string(encoded)+`}`), false, "i")
		if parsed.reply == nil || string(parsed.reply.output) != string(encoded) {
			t.Errorf("got %+v, expected the result %s", parsed, encoded)
		}
	})
}
