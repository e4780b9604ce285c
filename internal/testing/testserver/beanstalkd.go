package testserver

import (
	"os/exec"
	"strconv"
)

// Beanstalkd runs beanstalkd with args added. Its working directory is the
// server's, so "-b", "." turns the binlog on.
func Beanstalkd(args ...string) Spec {
	return Spec{
		Command: func(s *Server) (*exec.Cmd, error) {
			path, err := Find("beanstalkd")
			if err != nil {
				return nil, err
			}
			cmd := exec.Command(path, append([]string{"-l", "127.0.0.1", "-p", strconv.Itoa(s.Port)}, args...)...)
			cmd.Dir = s.Dir
			return cmd, nil
		},
		URL: func(s *Server) string { return "beanstalkd://" + s.Addr() },
	}
}
