// Package script is the language between tests and the test plugin: a payload that
// says what a job is to do, and the ledger in which each run is recorded.
package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/hostler-dev/hostler/job"
)

// Script is a test job's payload. Its steps run in the order of its fields. A
// payload that is not a script does nothing and succeeds.
type Script struct {
	// Serial, if not 0, is the job's own number. A run holds a lock on it, which shows
	// up a second run at the same time, and has its [Entry.Stamp] as its result.
	Serial int `json:"serial,omitempty"`
	// Scratch leaves a file in the job's scratch folder.
	Scratch bool `json:"scratch,omitempty"`
	// Spawn starts two children that outlive the job unless they are killed: one
	// ignores SIGTERM, and one also has a session of its own.
	Spawn    bool    `json:"spawn,omitempty"`
	Log      string  `json:"log,omitempty"`
	Progress float64 `json:"progress,omitempty"`
	// Allocate touches so many bytes and keeps them.
	Allocate int `json:"allocate,omitempty"`
	// Sleep and Await, which waits for the file to exist, ignore cancellation.
	Sleep time.Duration `json:"sleep,omitempty"`
	Await string        `json:"await,omitempty"`
	// AwaitDrain waits until the host says that it is draining.
	AwaitDrain bool `json:"await_drain,omitempty"`
	// KillHost is a file that holds the pid of the host to SIGKILL.
	KillHost string `json:"kill_host,omitempty"`
	// KillOwnHost SIGKILLs whichever host runs the job.
	KillOwnHost bool `json:"kill_own_host,omitempty"`
	// Crash SIGKILLs the plugin, and Crashes does in so many attempts.
	Crash   bool   `json:"crash,omitempty"`
	Crashes int    `json:"crashes,omitempty"`
	Panic   string `json:"panic,omitempty"`
	// SnoozeUnless snoozes while the file does not exist, and FailUnless fails.
	SnoozeUnless string `json:"snooze_unless,omitempty"`
	FailUnless   string `json:"fail_unless,omitempty"`
	// Fail fails so many attempts.
	Fail      int       `json:"fail,omitempty"`
	Permanent string    `json:"permanent,omitempty"`
	Enqueue   []job.Job `json:"enqueue,omitempty"`
	StopHost  string    `json:"stop_host,omitempty"`
	Result    string    `json:"result,omitempty"`
	// EnqueueStamp names a queue that gets a follow-up whose payload is [StampPayload]
	// of the run's stamp, and so differs between runs. It needs Serial.
	EnqueueStamp string `json:"enqueue_stamp,omitempty"`
	// Pad is ignored, and makes a payload large.
	Pad string `json:"pad,omitempty"`
}

// Payload returns the script as a job's payload.
func (s Script) Payload() []byte {
	data, err := json.Marshal(s)
	if err != nil {
		panic(err)
	}
	return data
}

// StampPayload returns the payload of the follow-up that [Script.EnqueueStamp] emits.
func StampPayload(stamp string) []byte { return Script{Pad: stamp}.Payload() }

// HostVariable is the environment variable by which a test may tell its hosts apart.
const HostVariable = "RIG_HOST"

// Entry is one line of a ledger. A run writes one when it starts, and one with End
// set if it returns.
type Entry struct {
	End     bool      `json:"end,omitempty"`
	Queue   string    `json:"queue"`
	ID      string    `json:"id"`
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	// PID is the plugin's, and Children are those that Spawn started.
	PID      int   `json:"pid"`
	Children []int `json:"children,omitempty"`
	// Shim is the plugin's parent, and Host is its [HostVariable].
	Shim int    `json:"shim"`
	Host string `json:"host,omitempty"`
	// Stamp tells this run from all others. Beside is the plugin in which another run
	// of the job was alive when this one began. Both need [Script.Serial].
	Stamp  string `json:"stamp,omitempty"`
	Beside int    `json:"beside,omitempty"`
	// Sum is the hex SHA-256 of the payload.
	Sum string `json:"sum"`
}

// ReadLedger returns the complete lines of a ledger, which need not exist yet.
func ReadLedger(path string) ([]Entry, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []Entry
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var e Entry
		if !json.Valid(line) {
			// SIGKILL can cut a write short, and the next entry then continues its line.
			line = line[max(bytes.LastIndexByte(line, '{'), 0):]
		}
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}
