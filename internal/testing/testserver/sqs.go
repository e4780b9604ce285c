package testserver

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// SQS runs moto, which imitates Amazon SQS and forgets everything when it stops.
// The URL holds dummy credentials, so that the AWS SDK looks for no others.
func SQS() Spec {
	return Spec{
		Prepare: func(s *Server) error {
			if err := isolateAWSConfiguration(); err != nil {
				return err
			}
			// Moto changes its queues without a lock, so a thread that is interrupted can undo
			// another's send or delete. This has Python switch threads only where one blocks.
			return os.WriteFile(filepath.Join(s.Dir, "sitecustomize.py"), []byte("import sys\nsys.setswitchinterval(600)\n"), 0o600)
		},
		Command: func(s *Server) (*exec.Cmd, error) {
			path, err := Find("moto_server")
			if err != nil {
				return nil, err
			}
			cmd := exec.Command(path, "-H", "127.0.0.1", "-p", strconv.Itoa(s.Port))
			cmd.Env = append(os.Environ(), "PYTHONPATH="+s.Dir)
			return cmd, nil
		},
		URL: func(s *Server) string { return "sqs://test:test@us-east-1?endpoint=http://" + s.Addr() },
	}
}

// isolateAWSConfiguration stops the AWS SDK, in this process and its children, from
// reading the user's profiles or instance metadata.
func isolateAWSConfiguration() error {
	return errors.Join(
		os.Setenv("AWS_CONFIG_FILE", os.DevNull), os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull),
		os.Setenv("AWS_EC2_METADATA_DISABLED", "true"), os.Unsetenv("AWS_PROFILE"), os.Unsetenv("AWS_DEFAULT_PROFILE"),
	)
}
