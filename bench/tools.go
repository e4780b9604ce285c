package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// tools locates the programs that scenarios start.
type tools struct {
	source  string // this module's folder
	hostler string
}

// buildTools builds the helper programs and, unless another is named, hostler. The
// go command leaves alone a binary that is up to date, so none is ever stale.
func buildTools(ctx context.Context, hostler string) (tools, error) {
	_, file, _, _ := runtime.Caller(0)
	t := tools{source: filepath.Dir(file)}
	build := func(dir, packages string) error {
		log.Printf("building %s", packages)
		_, err := output(ctx, dir, "go", "build", "-buildvcs=false", "-o", t.program("")+"/", packages)
		return err
	}
	err := build(t.source, "./programs/...")
	if err != nil {
		return t, err
	}
	if hostler != "" {
		t.hostler, err = filepath.Abs(hostler)
		return t, err
	}
	t.hostler = t.program("hostler")
	return t, build(filepath.Dir(t.source), "./cmd/hostler")
}

func (t tools) program(name string) string { return filepath.Join(t.source, ".bin", name) }

func (t tools) nodeDir() string { return filepath.Join(t.source, "node") }

// installBullMQ does nothing if npm has finished an install since the lockfile changed.
func (t tools) installBullMQ(ctx context.Context) error {
	wanted, err := os.Stat(filepath.Join(t.nodeDir(), "package-lock.json"))
	if err != nil {
		return err
	}
	installed, err := os.Stat(filepath.Join(t.nodeDir(), "node_modules", ".package-lock.json"))
	if err == nil && !installed.ModTime().Before(wanted.ModTime()) {
		return nil
	}
	log.Print("installing BullMQ")
	_, err = output(ctx, t.nodeDir(), "npm", "ci", "--no-audit", "--no-fund")
	return err
}

// output runs a program to its end and returns its stdout.
func output(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, exit.Stderr)
	}
	return out, err
}
