// Command plugin is an SDK plugin whose jobs, unless it is configured, do nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hostler-dev/hostler/sdk"
)

type plugin struct {
	// SleepMS is how long each job takes.
	SleepMS int `hcl:"sleep_ms,optional"`
	// Starts names a file that gets a line for each job: its id, and the Unix nanosecond of its start.
	Starts string `hcl:"starts,optional"`
}

// Execute fails a job of the kind "fail". Any other kind is how long to sleep.
func (p *plugin) Execute(_ context.Context, job *sdk.Job) ([]byte, error) {
	switch {
	case p.Starts != "":
		return nil, p.note(job.ID, time.Now())
	case job.Kind == "fail":
		return nil, errors.New("connection refused")
	case job.Kind != "":
		length, err := time.ParseDuration(job.Kind)
		time.Sleep(length)
		return nil, err
	}
	time.Sleep(time.Duration(p.SleepMS) * time.Millisecond)
	return nil, nil
}

func (p *plugin) note(id string, start time.Time) error {
	file, err := os.OpenFile(p.Starts, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, id, start.UnixNano())
	return err
}

func main() { sdk.Serve(&plugin{}) }
