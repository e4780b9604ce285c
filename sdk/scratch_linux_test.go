package sdk_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/protocoltest"
)

func TestScratchFailureIsAnInterruptionOnlyIfTheDiskIsFull(t *testing.T) {
	fullDirectory, regularFile := t.TempDir(), filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(regularFile, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for scratch, expectedError := range map[string]string{fullDirectory: "no space left on device", regularFile: "not a directory"} {
		// The plugin has a private mount, whose root directory takes its only inode.
		plugin := protocoltest.Command()
		cmd := exec.Command("unshare", "--user", "--map-root-user", "--mount",
			"sh", "-c", `mount -t tmpfs -o nr_inodes=1 tmpfs "$0" && exec "$1"`, fullDirectory, plugin.Path)
		cmd.Env = plugin.Env
		p := protocoltest.Launch(t, cmd)
		_, err := p.Client.Configure(t.Context(), &protocol.Configuration{Settings: []byte("{}"), Scratch: scratch})
		if err != nil {
			t.Fatal(err)
		}
		if p.Stream, err = p.Client.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		p.Send(protocoltest.Never, jobs("scratch")...)
		result := p.Results()[0]
		if !strings.Contains(string(result.Error), expectedError) || result.Interrupted != (scratch == fullDirectory) {
			t.Errorf("got %v, expected the error %q", result, expectedError)
		}
	}
}
