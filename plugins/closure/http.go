package closure

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/hostler-dev/hostler/plugins/internal/httpcall"
	"github.com/hostler-dev/hostler/sdk"
)

// httpModule has a function per method, as in http.post(url, body, headers). Any
// status is returned to the script; a network error fails the attempt.
func httpModule(client *httpcall.Client) *starlarkstruct.Module {
	module := &starlarkstruct.Module{Name: "http", Members: starlark.StringDict{}}
	for _, name := range []string{"get", "head", "post", "put", "patch", "delete"} {
		call := func(thread *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			var url string
			var body starlark.Value
			headers := new(starlark.Dict)
			if err := starlark.UnpackArgs(b.Name(), args, kwargs, "url", &url, "body??", &body, "headers??", &headers); err != nil {
				return nil, err
			}
			request, err := newRequest(thread, url, body, headers)
			if err != nil {
				return nil, sdk.Permanent(fmt.Errorf("%s: %w", b.Name(), err))
			}
			request.Method = strings.ToUpper(name)
			response, err := client.Do(thread.Local(contextKey).(context.Context), request)
			if err != nil {
				return nil, err
			}
			if response.BodyError != nil {
				return nil, fmt.Errorf("%s: read the response: %w", request, response.BodyError)
			}
			return responseValue(response), nil
		}
		module.Members[name] = starlark.NewBuiltin("http."+name, call)
	}
	return module
}

func newRequest(thread *starlark.Thread, url string, body starlark.Value, headers *starlark.Dict) (request *httpcall.Request, err error) {
	request = new(httpcall.Request)
	if request.URL, err = httpcall.ParseURL(url); err != nil {
		return nil, fmt.Errorf("url %w", err)
	}
	given := map[string]string{}
	for key, value := range headers.Entries() {
		name, nameOK := starlark.AsString(key)
		text, textOK := starlark.AsString(value)
		if !nameOK || !textOK {
			return nil, errors.New("headers must map strings to strings")
		}
		given[name] = text
	}
	if request.Header, err = httpcall.ParseHeaders(given); err != nil {
		return nil, fmt.Errorf("headers %w", err)
	}
	switch body := body.(type) {
	case nil:
	case starlark.String:
		request.Body = []byte(body)
	case starlark.Bytes:
		request.Body = []byte(body)
	default:
		request.Body, err = encodeJSON(thread, body)
	}
	return request, err
}

func responseValue(response *httpcall.Response) starlark.Value {
	return starlarkstruct.FromStringDict(starlark.String("response"), starlark.StringDict{
		"status":  starlark.MakeInt(response.Status),
		"headers": stringDict(response.Headers),
		"body":    starlark.String(response.Body),
		"cut":     starlark.Bool(response.Cut),
	})
}
