package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// PgBouncer is a transaction pooler in front of a [Postgres] server.
func PgBouncer(postgres *Server) Spec {
	config := func(s *Server) string { return filepath.Join(s.Dir, "pgbouncer.ini") }
	return Spec{
		Prepare: func(s *Server) error {
			return os.WriteFile(config(s), fmt.Appendf(nil, `[databases]
postgres = host=127.0.0.1 port=%d user=postgres

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
max_client_conn = 500
`, postgres.Port, s.Port), 0o644)
		},
		Command: func(s *Server) (*exec.Cmd, error) {
			path, err := Find("pgbouncer", "/usr/sbin/pgbouncer")
			if err != nil {
				return nil, err
			}
			return unprivileged(s, exec.Command(path, config(s)))
		},
		URL: postgresURL,
	}
}
