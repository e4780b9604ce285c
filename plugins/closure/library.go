package closure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.starlark.net/lib/json"
	"go.starlark.net/lib/math"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
	"github.com/hostler-dev/hostler/sdk"
)

// library is the names that every script has. Jobs share its values, so all are immutable.
type library starlark.StringDict

func newLibrary(client *httpcall.Client) library {
	l := library{"json": json.Module, "math": math.Module, "time": startime.Module, "http": httpModule(client)}
	for _, builtin := range []*starlark.Builtin{
		starlark.NewBuiltin("enqueue", enqueue),
		starlark.NewBuiltin("permanent", permanent),
		starlark.NewBuiltin("retry", retry),
		starlark.NewBuiltin("snooze", snooze),
	} {
		l[builtin.Name()] = builtin
	}
	return l
}

// The keys by which built-ins find the job that their thread runs.
const (
	contextKey = "context"
	jobKey     = "job"
)

// newThread makes one per job, since a thread keeps its step count and cancellation.
func newThread(ctx context.Context, j *sdk.Job) *starlark.Thread {
	thread := &starlark.Thread{Print: func(_ *starlark.Thread, line string) { j.Logf("%s", line) }}
	thread.SetLocal(contextKey, ctx)
	thread.SetLocal(jobKey, j)
	return thread
}

func jobValue(j *sdk.Job) starlark.Value {
	return starlarkstruct.FromStringDict(starlark.String("job"), starlark.StringDict{
		"id":      starlark.String(j.ID),
		"queue":   starlark.String(j.Queue),
		"kind":    starlark.String(j.Kind),
		"attempt": starlark.MakeInt(j.Attempt),
		"meta":    stringDict(j.Meta),
	})
}

func stringDict(entries map[string]string) *starlark.Dict {
	dict := starlark.NewDict(len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		_ = dict.SetKey(starlark.String(key), starlark.String(entries[key])) // A new dict takes any string.
	}
	return dict
}

// decodeJSON keeps integers exact, and takes no text as None.
func decodeJSON(thread *starlark.Thread, text []byte) (starlark.Value, error) {
	if len(text) == 0 {
		return starlark.None, nil
	}
	return starlark.Call(thread, json.Module.Members["decode"], starlark.Tuple{starlark.String(text)}, nil)
}

func encodeJSON(thread *starlark.Thread, value starlark.Value) ([]byte, error) {
	encoded, err := starlark.Call(thread, json.Module.Members["encode"], starlark.Tuple{value}, nil)
	if err != nil {
		return nil, err
	}
	return []byte(encoded.(starlark.String)), nil
}

// enqueue(queue, payload, **fields) takes the other keys of a job's JSON form by name.
func enqueue(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	positional := []starlark.String{"queue", "payload"}
	if len(args) > len(positional) {
		return nil, sdk.Permanent(fmt.Errorf("%s: only queue and payload may be given without a name", b.Name()))
	}
	for i, arg := range args {
		kwargs = append(kwargs, starlark.Tuple{positional[i], arg})
	}
	followUp, err := parseFollowUp(thread, kwargs)
	if err != nil {
		return nil, sdk.Permanent(fmt.Errorf("%s: %w", b.Name(), err))
	}
	return starlark.None, thread.Local(jobKey).(*sdk.Job).Enqueue(followUp)
}

func parseFollowUp(thread *starlark.Thread, pairs []starlark.Tuple) (job.Job, error) {
	fields := starlark.NewDict(len(pairs))
	for _, pair := range pairs {
		key, value := pair[0], pair[1]
		switch typed := value.(type) {
		case startime.Duration:
			value = starlark.String(typed.String())
		case startime.Time:
			value = starlark.String(time.Time(typed).Format(time.RFC3339Nano))
		}
		if _, repeated, _ := fields.Get(key); repeated {
			return job.Job{}, fmt.Errorf("%s is given twice", key)
		}
		if err := fields.SetKey(key, value); err != nil {
			return job.Job{}, err
		}
	}
	encoded, err := encodeJSON(thread, fields)
	if err != nil {
		return job.Job{}, err
	}
	return job.ParseJSON(encoded)
}

// permanent(message) makes the job dead.
func permanent(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var message string
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "message", &message); err != nil {
		return nil, sdk.Permanent(err)
	}
	return nil, sdk.Permanent(errors.New(message))
}

// retry(message, after) fails the attempt.
func retry(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	message, after := "the script asked for a retry", startime.Duration(-1)
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "message?", &message, "after??", &after); err != nil {
		return nil, err
	}
	if after < 0 {
		return nil, errors.New(message)
	}
	return nil, sdk.RetryAfter(errors.New(message), time.Duration(after))
}

// snooze(delay) runs the job again later, at the cost of no attempt.
func snooze(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var delay startime.Duration
	if err := starlark.UnpackArgs(b.Name(), args, kwargs, "delay", &delay); err != nil {
		return nil, err
	}
	return nil, sdk.Snooze(time.Duration(delay))
}
