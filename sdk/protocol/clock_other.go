//go:build !unix

package protocol

// monotonic needs no shared origin where no host runs.
func monotonic() int64 { return 0 }
