package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Middleware wraps the running of a job, for tracing, transactions and the like.
type Middleware func(next ExecutorFunc) ExecutorFunc

// Mux is an [Executor] that routes each job by its kind. The zero value is ready.
// To have settings too, embed it in a struct. Register everything before [Serve].
type Mux struct {
	handlers   map[string]ExecutorFunc
	middleware []Middleware
	// chain is the middleware around route, or nil if there is none.
	chain ExecutorFunc
}

// HandleFunc registers the handler of a kind; "" is for jobs that have none. It
// panics if the kind has one already.
func (m *Mux) HandleFunc(kind string, handler ExecutorFunc) {
	if _, taken := m.handlers[kind]; taken {
		panic(fmt.Sprintf("sdk: kind %q has two handlers", kind))
	}
	if m.handlers == nil {
		m.handlers = map[string]ExecutorFunc{}
	}
	m.handlers[kind] = handler
}

// Handle registers a typed handler. The payload is read as by [Job.Decode], except
// that an empty one is the zero In. The job's result is Out as JSON.
func Handle[In, Out any](m *Mux, kind string, handler func(context.Context, *Job, In) (Out, error)) {
	m.HandleFunc(kind, func(ctx context.Context, job *Job) ([]byte, error) {
		var in In
		if len(job.Payload) > 0 {
			if err := job.Decode(&in); err != nil {
				return nil, err
			}
		}
		out, err := handler(ctx, job, in)
		if err != nil {
			return nil, err
		}
		result, err := json.Marshal(out)
		if err != nil {
			// A retry would repeat the work and fail in the same way.
			return nil, Permanent(fmt.Errorf("encode the result: %w", err))
		}
		return result, nil
	})
}

// Use adds middleware around every job, whatever its kind. The first added is outermost.
func (m *Mux) Use(middleware ...Middleware) {
	m.middleware = append(m.middleware, middleware...)
	m.chain = m.route
	for _, wrap := range slices.Backward(m.middleware) {
		m.chain = wrap(m.chain)
	}
}

// Kinds lists the kinds that have handlers, in order.
func (m *Mux) Kinds() []string { return slices.Sorted(maps.Keys(m.handlers)) }

// Execute runs the handler of the job's kind. An unknown kind is an ordinary
// failure, since the retry may reach a newer plugin.
func (m *Mux) Execute(ctx context.Context, job *Job) ([]byte, error) {
	if m.chain != nil {
		return m.chain(ctx, job)
	}
	return m.route(ctx, job)
}

func (m *Mux) route(ctx context.Context, job *Job) ([]byte, error) {
	handler, known := m.handlers[job.Kind]
	if !known {
		return nil, fmt.Errorf("no handler for kind %q; this plugin has %q", job.Kind, m.Kinds())
	}
	return handler(ctx, job)
}
