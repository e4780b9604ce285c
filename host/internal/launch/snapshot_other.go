//go:build !linux

package launch

import (
	"errors"
	"io"
	"os"
)

// copyToAnonymousFile returns a copy of source in an unlinked temporary file.
func copyToAnonymousFile(source io.Reader, _ string) (*os.File, error) {
	file, err := os.CreateTemp("", "hostler-plugin-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = io.Copy(file, source)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// canHoldExecutable is always true, since a binary can run from nowhere else.
func canHoldExecutable(string, int64) bool { return true }
