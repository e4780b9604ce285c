package adapters

import (
	"errors"
	"fmt"
)

var (
	// ErrDuplicate says that a pushed id is already stored. Nothing was added.
	ErrDuplicate = errors.New("a job with this id is already stored")
	// ErrStale says that a receipt no longer holds. Nothing was changed.
	ErrStale = errors.New("receipt is stale: the job was claimed or modified by another process")
	// ErrRequestFailed marks an item's error on a server that needs several requests for
	// one batch. The item may have taken effect, and the caller may repeat it.
	ErrRequestFailed = errors.New("request failed")
	// ErrFormat says that the store needs a migration, or a newer Hostler.
	// Waiting does not mend it.
	ErrFormat = errors.New("unusable store format")
)

// UniqueError says that an unfinished job holds the unique key. Nothing was changed.
type UniqueError struct {
	// Holder is that job's id, if the backend knows it.
	Holder string
}

func (e *UniqueError) Error() string {
	return fmt.Sprintf("unfinished job %q has the same unique key", e.Holder)
}

// Errors holds the outcome of each item of a batch, by position. It is nil if
// every item succeeded, so the usual case allocates nothing.
type Errors []error

// At returns the error of item i.
func (e Errors) At(i int) error {
	if e == nil {
		return nil
	}
	return e[i]
}

// Set records the error of item i in a batch of n.
func (e *Errors) Set(i, n int, err error) {
	if err == nil {
		return
	}
	if *e == nil {
		*e = make(Errors, n)
	}
	(*e)[i] = err
}
