// Package testserver runs real queue servers on loopback, for tests and benchmarks.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// startTimeout is generous because servers start beside race-enabled builds.
const startTimeout = 2 * time.Minute

// Spec says how to run one kind of server.
type Spec struct {
	// Prepare, if set, fills s.Dir before the first start.
	Prepare func(s *Server) error
	// Command runs the server in the foreground on s.Port, with its data in s.Dir.
	Command func(s *Server) (*exec.Cmd, error)
	// Ready is tried until it succeeds. If nil, an open port is enough.
	Ready func(ctx context.Context, s *Server) error
	// URL is the backend's url.
	URL func(s *Server) string
	// StopSignal ends the server cleanly. If zero it is SIGTERM.
	StopSignal syscall.Signal
}

// Server is a running server. It keeps its port and its data across restarts.
type Server struct {
	URL  string
	Port int
	Dir  string

	spec   Spec
	cmd    *exec.Cmd
	exited chan struct{}
}

// For starts a server that lasts as long as the test. A missing one fails it.
func For(t testing.TB, spec Spec) *Server {
	t.Helper()
	s, err := Launch(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Launch starts a server, which the caller must Close.
func Launch(spec Spec) (*Server, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "hostler-server-")
	if err != nil {
		return nil, err
	}
	s := &Server{Port: port, Dir: dir, spec: spec}
	if spec.Prepare != nil {
		err = spec.Prepare(s)
	}
	if err == nil {
		s.URL = spec.URL(s)
		err = s.Start()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Addr is the server's host and port.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port)) }

// Start runs a stopped server again, and waits until it answers.
func (s *Server) Start() error {
	cmd, err := s.spec.Command(s)
	if err != nil {
		return err
	}
	logPath := filepath.Join(s.Dir, "server.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := StartTied(cmd)
	if err != nil {
		return err
	}
	s.cmd, s.exited = cmd, exited
	if err := s.awaitReady(); err != nil {
		output, _ := os.ReadFile(logPath)
		return fmt.Errorf("start %s: %w\n%s", cmd.Path, err, output)
	}
	return nil
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
		if err == nil {
			err = conn.Close()
		}
		if err == nil && s.spec.Ready != nil {
			err = s.spec.Ready(ctx, s)
		}
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop ends the server cleanly and waits for it.
func (s *Server) Stop() {
	if s.spec.StopSignal == 0 {
		s.end(syscall.SIGTERM)
	} else {
		s.end(s.spec.StopSignal)
	}
}

// Kill ends the server as a crash would, and waits for it.
func (s *Server) Kill() { s.end(syscall.SIGKILL) }

// Signal sends sig to the server's process group.
func (s *Server) Signal(sig syscall.Signal) error { return syscall.Kill(-s.cmd.Process.Pid, sig) }

func (s *Server) end(sig syscall.Signal) {
	if s.cmd == nil {
		return
	}
	// The server leads a process group, which holds any children that it forked.
	group := -s.cmd.Process.Pid
	select {
	case <-s.exited:
	default:
		_ = syscall.Kill(group, sig)
		_ = syscall.Kill(group, syscall.SIGCONT)
		<-s.exited
	}
}

// Close kills the server and removes its data.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.Dir)
}
