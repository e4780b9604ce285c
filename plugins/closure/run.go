package closure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/hostler-dev/hostler/sdk"
)

// maxFrames is how much of a deep stack an error shows.
const maxFrames = 20

type payload struct {
	Source   string          `json:"source"`
	Args     json.RawMessage `json:"args"`
	Captures json.RawMessage `json:"captures"`
}

func (e *executor) run(ctx context.Context, job *sdk.Job) ([]byte, error) {
	var p payload
	if err := job.DecodeStrict(&p); err != nil {
		return nil, err
	}
	switch {
	case p.Source == "":
		return nil, sdk.BadPayload("source", "is missing")
	case len(p.Source) > maxSource:
		return nil, sdk.BadPayload("source", "is %d bytes; the limit is %d", len(p.Source), maxSource)
	}

	thread := newThread(ctx, job)
	thread.SetMaxExecutionSteps(e.MaxSteps)
	defer context.AfterFunc(ctx, func() { thread.Cancel("the job was stopped") })()
	value, err := e.evaluate(thread, job, &p)
	if err != nil {
		if err = withPosition(err); e.MaxSteps > 0 && thread.Steps >= e.MaxSteps {
			err = sdk.Permanent(fmt.Errorf("the script took more than max_steps (%d): %w", e.MaxSteps, err))
		}
		return nil, err
	}
	if value == starlark.None {
		return nil, nil
	}
	result, err := encodeJSON(thread, value)
	if err != nil {
		return nil, sdk.Permanent(fmt.Errorf("main's result: %w", err))
	}
	return result, nil
}

// evaluate runs the script's top level and then its main.
func (e *executor) evaluate(thread *starlark.Thread, job *sdk.Job, p *payload) (starlark.Value, error) {
	args, kwargs, err := readArgs(thread, p.Args)
	if err != nil {
		return nil, err
	}
	predeclared := maps.Clone(starlark.StringDict(e.library))
	predeclared["job"] = jobValue(job)
	if err := addCaptures(thread, predeclared, p.Captures); err != nil {
		return nil, err
	}
	program, err := e.programs.compile(p.Source, predeclared)
	if err != nil {
		return nil, err
	}
	globals, err := program.Init(thread, predeclared)
	if err != nil {
		return nil, err
	}
	main, ok := globals["main"].(*starlark.Function)
	if !ok {
		return nil, sdk.BadPayload("source", "must define a function called main")
	}
	before := thread.Steps
	value, err := starlark.Call(thread, main, args, kwargs)
	if err != nil && thread.Steps == before {
		return nil, sdk.BadPayload("args", "do not fit: %v", err)
	}
	return value, err
}

// readArgs takes an object as named arguments and a list as positional ones.
func readArgs(thread *starlark.Thread, raw json.RawMessage) (args starlark.Tuple, kwargs []starlark.Tuple, err error) {
	value, err := decodeJSON(thread, raw)
	switch value := value.(type) {
	case nil:
		return nil, nil, sdk.BadPayload("args", "cannot be read: %v", err)
	case starlark.NoneType:
		return nil, nil, nil
	case *starlark.List:
		return slices.Collect(value.Elements()), nil, nil
	case *starlark.Dict:
		return nil, value.Items(), nil
	}
	return nil, nil, sdk.BadPayload("args", "must be an object or a list")
}

// addCaptures binds each capture as a name, in place of one of the library's if need be.
func addCaptures(thread *starlark.Thread, predeclared starlark.StringDict, raw json.RawMessage) error {
	value, err := decodeJSON(thread, raw)
	if err != nil {
		return sdk.BadPayload("captures", "cannot be read: %v", err)
	}
	// PHP encodes an empty map as [].
	if list, isList := value.(*starlark.List); value == starlark.None || isList && list.Len() == 0 {
		return nil
	}
	captures, ok := value.(*starlark.Dict)
	if !ok {
		return sdk.BadPayload("captures", "must be an object")
	}
	for key, captured := range captures.Entries() {
		name, _ := starlark.AsString(key)
		parsed, _ := new(syntax.FileOptions).ParseExpr("", name, 0)
		if identifier, ok := parsed.(*syntax.Ident); !ok || identifier.Name != name {
			return sdk.BadPayload("captures", "has the key %q, which is not a name that a script can use", name)
		}
		predeclared[name] = captured
	}
	return nil
}

// scriptError is a failure in a script. It wraps what a built-in returned, so that
// a permanent error stays one.
type scriptError struct {
	message string
	cause   error
}

func (e *scriptError) Error() string { return e.message }
func (e *scriptError) Unwrap() error { return e.cause }

// withPosition starts a script's error with its line, and ends it with its callers.
func withPosition(err error) error {
	failure, ok := errors.AsType[*starlark.EvalError](err)
	if !ok {
		return err
	}
	frames := slices.DeleteFunc(slices.Clone(failure.CallStack), func(f starlark.CallFrame) bool { return f.Pos.Filename() != sourceName })
	if len(frames) == 0 {
		return err
	}
	slices.Reverse(frames)
	var message strings.Builder
	fmt.Fprintf(&message, "%s: in %s: %s", frames[0].Pos, frames[0].Name, failure.Msg)
	for _, caller := range frames[1:min(len(frames), maxFrames)] {
		fmt.Fprintf(&message, "\n  called from %s: in %s", caller.Pos, caller.Name)
	}
	return &scriptError{message: message.String(), cause: err}
}
