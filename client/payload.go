package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/job"
)

// Command is the payload of a process executor that has prefix or any_command.
type Command struct {
	// Args or Line, not both, is the command. With any_command a shell runs Line; with
	// prefix it is split into words. Use Args for anything built from users' input.
	Args []string
	Line string
	// Dir, Env and Input need any_command.
	Dir   string
	Env   map[string]string
	Input string
}

// Payload encodes the command.
func (c Command) Payload() ([]byte, error) {
	if (len(c.Args) == 0) == (c.Line == "") {
		return nil, errors.New("a command needs exactly one of Args and Line")
	}
	if err := checkText("command", c.Env, slices.Concat(c.Args, []string{c.Line, c.Dir, c.Input})...); err != nil {
		return nil, err
	}
	var command any = c.Args
	if c.Line != "" {
		command = c.Line
	}
	return encodePayload(struct {
		Command any               `json:"command"`
		Cwd     string            `json:"cwd,omitempty"`
		Env     map[string]string `json:"env,omitempty"`
		Input   string            `json:"input,omitempty"`
	}{command, c.Dir, c.Env, c.Input})
}

// HTTPRequest is the payload of an http executor that has allow_hosts.
type HTTPRequest struct {
	// Method is POST if there is a body and otherwise GET, unless set.
	Method  string
	URL     string
	Headers map[string]string
	// Body is sent byte for byte.
	Body []byte
}

// Payload encodes the request.
func (r HTTPRequest) Payload() ([]byte, error) {
	if r.URL == "" {
		return nil, errors.New("an HTTP request needs a URL")
	}
	if err := checkText("HTTP request", r.Headers, r.Method, r.URL); err != nil {
		return nil, err
	}
	text, binary := "", r.Body
	if utf8.Valid(r.Body) {
		text, binary = string(r.Body), nil
	}
	return encodePayload(struct {
		Method     string            `json:"method,omitempty"`
		URL        string            `json:"url"`
		Headers    map[string]string `json:"headers,omitempty"`
		Body       string            `json:"body,omitempty"`
		BodyBase64 []byte            `json:"body_base64,omitempty"`
	}{r.Method, r.URL, r.Headers, text, binary})
}

// Forward is the payload of a forward executor that has no to.
type Forward struct {
	// Job is published when the job that carries it runs, and its Delay counts from then.
	Job job.Job
}

// Payload encodes the job, having checked it.
func (f Forward) Payload() ([]byte, error) {
	if err := f.Job.Validate(); err != nil {
		return nil, fmt.Errorf("the job to forward: %w", err)
	}
	return f.Job.AppendJSON(nil), nil
}

// Closure is the payload of a closure executor.
type Closure struct {
	// Source is Starlark that defines a function called main.
	Source string `json:"source"`
	// Args are main's arguments by name, and Captures are names that the whole script
	// can use. Both travel as JSON, so no value is ever read as source.
	Args     map[string]any `json:"args,omitempty"`
	Captures map[string]any `json:"captures,omitempty"`
}

// Payload encodes the closure.
func (c Closure) Payload() ([]byte, error) {
	if c.Source == "" {
		return nil, errors.New("a closure needs a Source")
	}
	if err := checkText("closure", nil, c.Source); err != nil {
		return nil, err
	}
	return encodePayload(c)
}

// checkText refuses bytes that encoding/json would silently replace.
func checkText(subject string, pairs map[string]string, texts ...string) error {
	texts = slices.AppendSeq(slices.AppendSeq(texts, maps.Keys(pairs)), maps.Values(pairs))
	if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
		return fmt.Errorf("the %s holds text that is not UTF-8", subject)
	}
	return nil
}

// encodePayload leaves &, < and > readable, since commands and URLs are full of them.
func encodePayload(fields any) ([]byte, error) {
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return nil, fmt.Errorf("encode the payload: %w", err)
	}
	return bytes.TrimSpace(payload.Bytes()), nil
}
