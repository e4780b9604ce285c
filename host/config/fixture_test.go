package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/job"
)

const (
	backend = `backend "main" { url = "memory:" }` + "\n"
	key     = "0123456789abcdef0123456789abcdef"
)

// broker is a server with no state of its own, which can do little.
type broker struct {
	adapters.Backend
	hasState bool
}

func (broker) State() adapters.State { return nil }
func (broker) Close() error          { return nil }

func (b broker) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	if strings.Contains(options.Source, " ") {
		return nil, &job.FieldError{Field: "source", Problem: "cannot hold a space"}
	}
	whole := b.hasState && !options.Raw
	return brokerQueue{limits: adapters.Limits{
		MaxPayload: 10, MinLease: time.Minute, MaxLease: time.Hour, Options: !options.Raw, IDs: whole, Unique: whole, Keep: whole,
	}}, nil
}

type brokerQueue struct {
	adapters.Queue
	limits adapters.Limits
}

func (q brokerQueue) Limits() adapters.Limits { return q.limits }

func working() config.Options {
	return config.Options{
		Work: true, Builtins: []string{"process", "http"},
		Drivers: []adapters.Driver{memory.Driver(), {
			Schemes: []string{"broker"},
			Open:    func(o adapters.Options) (adapters.Backend, error) { return broker{hasState: o.State != nil}, nil },
		}},
	}
}

func parse(t testing.TB, source string, options config.Options) *config.Config {
	t.Helper()
	c, err := config.Parse("hostler.hcl", []byte(source), options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// problems returns the text of the error, which must be a *config.Problems.
func problems(t testing.TB, source string, options config.Options) string {
	t.Helper()
	_, err := config.Parse("hostler.hcl", []byte(source), options)
	if _, ok := errors.AsType[*config.Problems](err); !ok {
		t.Fatalf("got %v, want problems with:\n%.500s", err, source)
	}
	return err.Error()
}

func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
