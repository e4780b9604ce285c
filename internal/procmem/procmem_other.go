//go:build !linux

package procmem

// EraseEnvironment does nothing on this system.
func EraseEnvironment() {}

// ReplaceArguments does nothing on this system.
func ReplaceArguments([]string) {}
