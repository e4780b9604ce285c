package config_test

import (
	"fmt"
	"testing"

	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

func executorWith(t *testing.T, settings string) config.Executor {
	t.Helper()
	return parse(t, backend+"executor \"e\" {\n  plugin = \"http\"\n  config {\n"+settings+"\n  }\n}", working()).Executors[0]
}

func TestSettingsAgainstASchema(t *testing.T) {
	schema := []*protocol.Setting{
		{Name: "command", Type: "list(string)", Required: true}, {Name: "quality", Type: "number"}, {Name: "extra", Type: "any"},
	}
	data, err := executorWith(t, "command = [\"a\", 1]\nquality = \"9007199254740993\"\nextra = null").EncodeSettings(schema)
	if want := `{"command":["a","1"],"quality":9007199254740993}`; err != nil || string(data) != want {
		t.Errorf("got %s, %v; want %s", data, err, want)
	}
	_, err = executorWith(t, "quality = \"high\"\ncomand = []").EncodeSettings(schema)
	want := `hostler.hcl:4:3: missing setting "command" in the config of executor "e"
hostler.hcl:5:1: executor "e": quality must be a number
hostler.hcl:6:1: unknown setting "comand" in the config of executor "e"; did you mean "command"?`
	if fmt.Sprint(err) != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestAPluginsComplaintsGetTheirLines(t *testing.T) {
	e := executorWith(t, "quality = 200")
	for want, err := range map[string]error{
		"<nil>": e.SettingProblems(nil),
		`hostler.hcl:5:1: executor "e": quality: too high`: e.SettingProblems([]*protocol.Problem{{Setting: "quality", Message: "too high"}}),
		`hostler.hcl:4:3: executor "e": a\nb`:              e.SettingProblems([]*protocol.Problem{{Message: "a\nb"}}),
		`hostler.hcl:3:3: executor "e": gone`:              e.Problem("plugin", "gone"),
		`hostler.hcl:2:1: executor "e": unset`:             e.Problem("user", "unset"),
	} {
		if fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEqualIgnoresOnlyPositions(t *testing.T) {
	e := executorWith(t, "a = 1\nb = [2]")
	busier := e
	busier.Workers++
	if !e.Equal(executorWith(t, "\n\nb = [1 + 1]\na = 1")) {
		t.Error("moving the settings made another executor")
	}
	for _, other := range []config.Executor{busier, executorWith(t, "a = 1"), executorWith(t, "a = 1\nb = [3]")} {
		if e.Equal(other) {
			t.Errorf("equal to %+v", other)
		}
	}
}
