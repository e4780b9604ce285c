package broker

import (
	"time"

	"github.com/hostler-dev/hostler/internal/text"
	"github.com/hostler-dev/hostler/job"
)

// shrink returns an encoded status of at most room bytes, giving up first what an
// operator misses least. The counts stay even if they do not fit.
func shrink(encoded []byte, room int) []byte {
	if len(encoded) <= room {
		return encoded
	}
	s, err := job.DecodeStatus(encoded)
	if err != nil {
		return nil // it has no counts to keep
	}
	excess := func() int {
		encoded = s.Encode()
		return len(encoded) - room
	}
	for len(s.Logs) > 0 && excess() > 0 {
		s.Logs = s.Logs[(len(s.Logs)+1)/2:]
	}
	if excess() > 0 {
		s.Result, s.Progress = nil, nil
	}
	const olderError = 200
	for i := 0; i < len(s.Errors)-1 && excess() > 0; i++ {
		s.Errors[i].Message = text.Clean(s.Errors[i].Message, olderError)
	}
	// Older errors may take up to half the room from the newest.
	for len(s.Errors) > 1 && excess() > max(len(s.LastError().Message)-room/2, 0) {
		s.Errors = s.Errors[1:]
	}
	if excess() > max(len(s.LastError().Message)-olderError, 0) {
		s.Host, s.Started, s.Finished = "", time.Time{}, time.Time{}
	}
	if n := excess(); n > 0 && len(s.Errors) > 0 {
		last := &s.Errors[len(s.Errors)-1]
		last.Message = text.Clean(last.Message, max(len(last.Message)-n, 0))
	}
	if excess() > 0 {
		s.Errors, s.Revived = nil, time.Time{}
	}
	return s.Encode()
}
