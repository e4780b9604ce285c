// Package resource recognises that the machine has run out of a resource.
package resource

import (
	"errors"
	"syscall"
)

// IsExhausted reports whether err says that disk space, file descriptors, memory or
// process slots have run out, which is a fault of the machine and not of a job.
func IsExhausted(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN:
		return true
	}
	return false
}
