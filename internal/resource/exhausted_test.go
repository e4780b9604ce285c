package resource

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestIsExhausted(t *testing.T) {
	for cause, expected := range map[error]bool{
		syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.EMFILE: true, syscall.ENFILE: true, syscall.ENOMEM: true, syscall.EAGAIN: true,
		syscall.ENOENT: false, syscall.EACCES: false, syscall.E2BIG: false, errors.New("no space left on device"): false,
	} {
		if err := fmt.Errorf("start: %w", &os.PathError{Op: "open", Err: cause}); IsExhausted(err) != expected {
			t.Errorf("IsExhausted(%v) = %t, expected %t", err, !expected, expected)
		}
	}
}
