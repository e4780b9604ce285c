package procmem

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"unsafe"
)

// The indexes, in /proc/PID/stat, of the start addresses. Each end address follows.
const (
	argumentsField   = 48
	environmentField = 50
)

// EraseEnvironment zeroes what /proc/PID/environ shows. [os.Getenv], C's getenv and
// child processes see the same environment as before.
func EraseEnvironment() {
	// Go has its own copy. With cgo, this moves C's to the heap too.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, os.Getenv(name)) // fails only for a name that no getenv can find
	}
	clear(findRegion(environmentField))
}

// ReplaceArguments makes /proc/PID/cmdline show replacement, whose elements must be as
// long as those of [os.Args]. os.Args keeps its values, but strings that were taken
// from it earlier may change, so call this first.
func ReplaceArguments(replacement []string) {
	region := findRegion(argumentsField)
	if string(region) != strings.Join(os.Args, "\x00")+"\x00" {
		return
	}
	for index, argument := range os.Args {
		os.Args[index] = strings.Clone(argument) // the runtime's strings point into the region
	}
	copy(region, strings.Join(replacement, "\x00"))
}

// findRegion returns the memory between the addresses in a field of /proc/self/stat and
// the next, or nil if the kernel does not report them.
func findRegion(field int) []byte {
	stat, _ := os.ReadFile("/proc/self/stat") // without /proc, nothing shows the region
	// The second field is the program's name in parentheses, and may contain anything.
	const firstFieldAfterName = 3
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	index := field - firstFieldAfterName
	if index+1 >= len(fields) {
		return nil
	}
	start, _ := strconv.ParseUint(fields[index], 10, 64) // 0 on an error
	end, _ := strconv.ParseUint(fields[index+1], 10, 64)
	if start == 0 || end <= start {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, start)), end-start) //nolint:gosec // the process's initial stack, which Go does not manage
}
