package protocol

import "time"

// The system call is made once. After that Go's own monotonic reading, which is
// the same clock and far cheaper, carries it forward.
var origin, originReading = calibrate()

// Now reads CLOCK_MONOTONIC in nanoseconds. Every process on a machine gets the
// same answer, so deadlines can pass between host, shim and plugin.
func Now() int64 { return originReading + int64(time.Since(origin)) }

// calibrate pairs the two readings, again if the process was descheduled between them.
func calibrate() (time.Time, int64) {
	const tolerance = 20 * time.Microsecond
	for limit := tolerance; ; limit += tolerance {
		before := time.Now()
		reading := monotonic()
		if time.Since(before) < limit {
			return before, reading
		}
	}
}
