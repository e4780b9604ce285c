package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/config"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2 // or a bad configuration
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// interruptedError is what a command's context ends with on SIGINT or SIGTERM.
type interruptedError struct{}

func (interruptedError) Error() string { return "interrupted" }
func (interruptedError) Unwrap() error { return context.Canceled }

// report prints the error that cmd ended with, if any, and returns the exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	_, badUsage := errors.AsType[usageError](err)
	_, badConfig := errors.AsType[*config.Problems](err)
	switch {
	case err == nil:
		return exitDone
	case badConfig:
		// Each line starts with its file, as editors expect.
		a.notef("%v", err)
		return exitUsage
	case badUsage || !a.started:
		a.notef("hostler: %v\nSee \"%s --help\".", err, cmd.CommandPath())
		return exitUsage
	}
	a.notef("hostler: %v", err)
	if client.Refused(err) {
		return exitUsage
	}
	return exitFailed
}
