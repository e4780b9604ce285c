//go:build !linux

package launch

import "os"

func self() (string, error) { return os.Executable() }

// Harden does nothing on this system.
func Harden() {}

// killDescendants has nothing to add: the plugin's group is killed when its shim is.
func killDescendants(int) {}
