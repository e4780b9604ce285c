package testserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// MySQL is MariaDB, or the MySQL or MariaDB server that HOSTLER_TEST_MYSQLD names,
// with its default durability. Flags are added to its command line. The URL is that of
// root, who has no password, and of the database hostler.
func MySQL(flags ...string) Spec {
	return Spec{
		Prepare: prepareMySQL,
		Command: func(s *Server) (*exec.Cmd, error) {
			path, err := findMySQL()
			if err != nil {
				return nil, err
			}
			args := append(mysqlFlags(s), "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.Port), "--max-connections=500",
				"--socket="+filepath.Join(s.Dir, "socket"), "--init-file="+filepath.Join(s.Dir, "init.sql"), "--loose-mysqlx=OFF")
			return exec.Command(path, append(args, flags...)...), nil
		},
		Ready: mysqlGreets,
		URL:   func(s *Server) string { return "mysql://root@" + s.Addr() + "/hostler" },
	}
}

func findMySQL() (string, error) {
	if path := os.Getenv("HOSTLER_TEST_MYSQLD"); path != "" {
		return Find(path)
	}
	return Find("mariadbd", "/usr/sbin/mariadbd", "mysqld", "/usr/sbin/mysqld")
}

func mysqlFlags(s *Server) []string {
	// A server that starts removes the temporary tables that it finds, so each has its own folder.
	flags := []string{"--no-defaults", "--datadir=" + filepath.Join(s.Dir, "data"), "--tmpdir=" + s.Dir}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return flags
}

func prepareMySQL(s *Server) error {
	server, err := findMySQL()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.Dir, "init.sql"), []byte("CREATE DATABASE IF NOT EXISTS hostler;\n"), 0o600); err != nil {
		return err
	}
	version, err := exec.Command(server, "--no-defaults", "--version").Output()
	if err != nil {
		return err
	}
	if !bytes.Contains(version, []byte("MariaDB")) {
		return runToEnd(exec.Command(server, append(mysqlFlags(s), "--initialize-insecure")...))
	}
	install, err := Find(filepath.Join(filepath.Dir(server), "mariadb-install-db"), "mariadb-install-db")
	if err != nil {
		return err
	}
	return runToEnd(exec.Command(install, append(mysqlFlags(s), "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve")...))
}

// mysqlGreets waits for the handshake, since the port opens before the server serves it.
func mysqlGreets(ctx context.Context, s *Server) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	const protocolVersion = 10
	var start [5]byte
	if _, err := io.ReadFull(conn, start[:]); err != nil {
		return err
	}
	if start[4] != protocolVersion {
		return errors.New("the server refused the connection")
	}
	return nil
}
