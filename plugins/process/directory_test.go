package process

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
)

// deployRelease makes a release, points link at it, and deletes the previous release. Its
// bin/run prints the release's name twice: as written in the script, and from ./version.
func deployRelease(t *testing.T, link, name string) {
	release := filepath.Join(filepath.Dir(link), name)
	requireNoError(t, os.MkdirAll(filepath.Join(release, "bin"), 0o700))
	requireNoError(t, os.WriteFile(filepath.Join(release, "version"), []byte(name), 0o600))
	requireNoError(t, os.WriteFile(filepath.Join(release, "bin", "run"), []byte("#!/bin/sh\nprintf "+name+"; cat version\n"), 0o700))
	previous, _ := os.Readlink(link)
	requireNoError(t, os.Symlink(release, link+".new"))
	requireNoError(t, os.Rename(link+".new", link))
	requireNoError(t, os.RemoveAll(previous))
}

func launchInDirectory(t *testing.T, directory, pwd string, s settings) *protocoltest.Plugin {
	cmd := protocoltest.Command()
	cmd.Dir, cmd.Env = directory, append(cmd.Env, "PWD="+pwd)
	return protocoltest.Launch(t, cmd).Run(s, 1)
}

func runPayload(p *protocoltest.Plugin, payload string) *protocol.Result {
	p.Send(protocoltest.Never, &protocol.Job{Payload: []byte(payload)})
	return p.Results()[0]
}

// These tests are not parallel: a concurrent fork could hold a script open for writing (ETXTBSY).

func TestEachCommandStartsInThePresentTargetOfTheDirectory(t *testing.T) {
	for payload, s := range map[string]settings{
		``:                         {"command": []string{"./bin/run"}},
		`{"command": "bin/run"}`:   {"prefix": []string{"sh"}},
		`{"command": ["bin/run"]}`: {"any_command": true},
		`{"command": "cd ..; bin/run", "cwd": "bin"}`: {"any_command": true},
	} {
		link := filepath.Join(t.TempDir(), "current")
		deployRelease(t, link, "a")
		p := launchInDirectory(t, link, link, s)
		first := runPayload(p, payload)
		deployRelease(t, link, "b")
		if second := runPayload(p, payload); string(first.Output) != "aa" || string(second.Output) != "bb" {
			t.Errorf("%v: got %v and then %v, expected aa and then bb", s, first, second)
		}
	}
}

func TestRemovedProgramCostsNoAttempt(t *testing.T) {
	link := filepath.Join(t.TempDir(), "current")
	deployRelease(t, link, "a")
	p := launchInDirectory(t, link, link, settings{"command": []string{"bin/run"}})
	program := filepath.Join(link, "bin", "run")
	// Start accepts this program, so releasing the job would repeat without end.
	requireNoError(t, os.WriteFile(program, []byte("#!/no/such/interpreter\n"), 0o700))
	if result := runPayload(p, ""); result.Outcome != protocol.Outcome_OUTCOME_FAILED || result.Interrupted {
		t.Errorf("with a missing interpreter: got %v, expected an ordinary failure", result)
	}
	for _, path := range []string{program, link} {
		requireNoError(t, os.Remove(path))
		if result := runPayload(p, ""); !result.Interrupted || !result.Retire {
			t.Errorf("without %s: got %v, expected interrupted and retire", path, result)
		}
	}
}

func TestStalePWDIsIgnored(t *testing.T) {
	link := filepath.Join(t.TempDir(), "current")
	deployRelease(t, link, "a")
	if result := runPayload(launchInDirectory(t, link, "/", settings{"command": []string{"bin/run"}}), ""); string(result.Output) != "aa" {
		t.Errorf("got %v, expected aa", result)
	}
}
