// Package version says which Hostler this is.
package version

import "runtime/debug"

const module = "github.com/hostler-dev/hostler"

// release is set by the linker in a release build.
var release string

// String returns the release, else the version of the Hostler module in this
// program, else "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "dev"
}
