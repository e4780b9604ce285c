package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/hostler-dev/hostler/sdk"
)

const jobVariablePrefix = "HOSTLER_JOB_"

// command is a process to start.
type command struct {
	path      string
	args, env []string
	dir       string
	input     []byte
}

func isJobVariable(entry string) bool { return strings.HasPrefix(entry, jobVariablePrefix) }

// commandFor completes the configured command from the job.
func (e *executor) commandFor(job *sdk.Job) (cmd command, err error) {
	cmd = e.base
	cmd.env = slices.Concat(cmd.env, []string{
		jobVariablePrefix + "ID=" + job.ID,
		jobVariablePrefix + "QUEUE=" + job.Queue,
		jobVariablePrefix + "KIND=" + job.Kind,
		jobVariablePrefix + "ATTEMPT=" + strconv.Itoa(job.Attempt),
	})
	switch {
	case e.AnyCommand:
		err = cmd.describe(job)
	case e.Prefix != nil:
		err = cmd.appendArgs(job)
	default:
		cmd.input = job.Payload
	}
	return cmd, err
}

// appendArgs reads the payload of a prefix executor.
func (c *command) appendArgs(job *sdk.Job) error {
	var payload struct {
		Command json.RawMessage `json:"command"`
	}
	if err := job.DecodeStrict(&payload); err != nil {
		return err
	}
	args, err := readArgs(payload.Command, splitWords)
	c.args = slices.Concat(c.args, args)
	return err
}

// describe reads the payload of an any_command executor.
func (c *command) describe(job *sdk.Job) (err error) {
	var payload struct {
		Command json.RawMessage   `json:"command"`
		Cwd     string            `json:"cwd"`
		Env     map[string]string `json:"env"`
		Input   string            `json:"input"`
	}
	if err := job.DecodeStrict(&payload); err != nil {
		return err
	}
	c.args, err = readArgs(payload.Command, func(line string) ([]string, error) { return []string{"/bin/sh", "-c", line}, nil })
	if err != nil {
		return err
	}
	if hasNUL(payload.Cwd) {
		return sdk.BadPayload("cwd", "holds a NUL")
	}
	if payload.Cwd != "" {
		c.dir = resolvePath(c.dir, payload.Cwd)
		// PWD names the executor's directory.
		c.env = slices.DeleteFunc(c.env, func(entry string) bool { return strings.HasPrefix(entry, "PWD=") })
	}
	if err := c.setEnv(payload.Env); err != nil {
		return err
	}
	c.path, c.input = c.args[0], []byte(payload.Input)
	// A missing folder or program is not permanent: the next attempt may be on another host.
	if payload.Cwd != "" {
		if _, err := os.Stat(c.dir); err != nil {
			return fmt.Errorf("cwd: %w", err)
		}
	}
	if !strings.Contains(c.path, "/") {
		c.path, err = exec.LookPath(c.path)
	}
	return err
}

func (c *command) setEnv(env map[string]string) error {
	c.env = slices.DeleteFunc(c.env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := env[name]
		return replaced
	})
	for name, value := range env {
		if name == "" || strings.Contains(name, "=") || hasNUL(name) || hasNUL(value) {
			return sdk.BadPayload("env", `cannot set %q: a name is not empty and has no "=", and nothing holds a NUL`, name)
		}
		c.env = append(c.env, name+"="+value)
	}
	return nil
}

// readArgs reads a list of strings, or one string by way of fromLine.
func readArgs(raw json.RawMessage, fromLine func(string) ([]string, error)) (args []string, err error) {
	var line string
	switch {
	case raw == nil || string(raw) == "null":
		err = errors.New("is missing")
	case json.Unmarshal(raw, &line) != nil:
		args, err = readList(raw)
	case strings.TrimSpace(line) != "":
		args, err = fromLine(line)
	}
	if err == nil {
		err = checkArgs(args)
	}
	if err != nil {
		return nil, sdk.BadPayload("command", "%w", err)
	}
	return args, nil
}

func readList(raw json.RawMessage) ([]string, error) {
	// Decoded as a plain string, a null would become an empty argument.
	var list []*string
	if json.Unmarshal(raw, &list) != nil || slices.Contains(list, nil) {
		return nil, errors.New("must be a string or a list of strings")
	}
	args := make([]string, len(list))
	for i, arg := range list {
		args[i] = *arg
	}
	return args, nil
}

// splitWords honours quotes and backslashes, and expands nothing.
func splitWords(line string) ([]string, error) {
	var parser shellwords.Parser
	words, err := parser.Parse(line)
	// The parser stops at an operator, which would silently drop the rest.
	if err != nil || parser.Position >= 0 {
		return nil, errors.New("has an open quote or an unquoted shell operator, and no shell is used; quote it, or give a list")
	}
	return words, nil
}

func checkArgs(args []string) error {
	switch {
	case len(args) == 0 || args[0] == "":
		return errors.New("is empty")
	case slices.ContainsFunc(args, hasNUL):
		return errors.New("holds a NUL")
	}
	return nil
}

func hasNUL(s string) bool { return strings.Contains(s, "\x00") }
