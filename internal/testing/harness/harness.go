// Package harness runs the real hostler binary against real servers, for end-to-end tests.
package harness

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

const module = "github.com/hostler-dev/hostler"

var binDir string

var program = flag.String("hostler", "", "absolute path of a hostler binary to test in place of the one built from this checkout")

// Main is the TestMain of a package that uses the harness.
func Main(m *testing.M) {
	if binDir = os.Getenv(binVariable); !IsApart() {
		var err error
		if binDir, err = os.MkdirTemp("", "hostler-bin-"); err != nil {
			panic(err)
		}
		defer os.RemoveAll(binDir)
	}
	defer closeServers()
	m.Run()
}

// build compiles the binaries once, with the race detector if the test has it.
var build = sync.OnceValue(func() error {
	if IsApart() {
		return nil
	}
	args := []string{"build", "-ldflags=-w", "-o", binDir + "/"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	args = append(args, module+"/cmd/hostler", module+"/internal/testing/harness/testplugin")
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
})

// Binary returns the path of "hostler" or "testplugin".
func Binary(t testing.TB, name string) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(binDir, name)
}
