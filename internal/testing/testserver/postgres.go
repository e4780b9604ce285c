package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// Postgres is PostgreSQL with its default durability. Settings are NAME=VALUE. The
// URL is that of the superuser, and no user needs a password.
func Postgres(settings ...string) Spec {
	data := func(s *Server) string { return filepath.Join(s.Dir, "data") }
	return Spec{
		Prepare: func(s *Server) error {
			// This skips syncing only the files that initdb itself writes.
			cmd, err := postgresCommand(s, "initdb", "-D", data(s), "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
			if err != nil {
				return err
			}
			return runToEnd(cmd)
		},
		Command: func(s *Server) (*exec.Cmd, error) {
			// Shared memory goes in the data folder, where a kill does not strand it.
			args := []string{"-D", data(s), "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", "",
				"-c", "max_connections=300", "-c", "dynamic_shared_memory_type=mmap"}
			for _, setting := range settings {
				args = append(args, "-c", setting)
			}
			return postgresCommand(s, "postgres", args...)
		},
		Ready: func(_ context.Context, s *Server) error {
			cmd, err := postgresCommand(s, "pg_isready", "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-U", "postgres")
			if err != nil {
				return err
			}
			return runToEnd(cmd)
		},
		URL: postgresURL,
		// SIGTERM would wait for the clients to leave.
		StopSignal: syscall.SIGINT,
	}
}

func postgresURL(s *Server) string {
	return "postgres://postgres@" + s.Addr() + "/postgres?sslmode=disable"
}

func postgresCommand(s *Server, program string, args ...string) (*exec.Cmd, error) {
	path, err := Find("/usr/lib/postgresql/*/bin/"+program, program)
	if err != nil {
		return nil, err
	}
	return unprivileged(s, exec.Command(path, args...))
}

// unprivileged has root run cmd as nobody, for the servers that refuse root.
func unprivileged(s *Server, cmd *exec.Cmd) (*exec.Cmd, error) {
	cmd.Dir = s.Dir
	if os.Geteuid() != 0 {
		return cmd, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	var uid, gid int
	if _, err := fmt.Sscan(nobody.Uid+" "+nobody.Gid, &uid, &gid); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return cmd, os.Chown(s.Dir, uid, gid)
}

// runToEnd runs cmd, and reports a failure with its output.
func runToEnd(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, output)
	}
	return nil
}
