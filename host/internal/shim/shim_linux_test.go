package shim

import (
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
)

// What a shim does is tested through packages launch and pool, with real plugins.

func TestImportsLetTheShimStartEarly(t *testing.T) {
	self, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range self.Imports {
		if !slices.Contains([]string{"runtime", "strconv", "sync/atomic", "syscall", "time", "unsafe"}, path) {
			t.Errorf("importing %s may let other packages be initialised in every shim", path)
		}
	}
}

func TestSpecsCrossIntact(t *testing.T) {
	want := Spec{
		Path: "/bin/é", Args: []string{"name", "", "a\nb"}, Env: []string{"A=1"},
		User: &syscall.Credential{Uid: 1<<32 - 2, Gid: 2, Groups: []uint32{3, 4}},
	}
	message := want.Encode()
	for _, length := range []int{len(message), len(message) - 1, 0} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = writer.Write(message[:length])
		writer.Close()
		got, ok := readSpec(int(reader.Fd()))
		reader.Close()
		if ok != (length == len(message)) || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("from %d of %d bytes: %+v, %t", length, len(message), got, ok)
		}
	}
}

func TestChildrenAreFoundWhateverTheirName(t *testing.T) {
	link := filepath.Join(t.TempDir(), "a) S 1 (b")
	if err := os.Symlink("/bin/sh", link); err != nil {
		t.Fatal(err)
	}
	child := exec.Command(link, "-c", "exit")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pid := child.Process.Pid
	if got := Children(os.Getpid()); !slices.Equal(got, []int{pid}) {
		t.Errorf("the children are %v, want %d", got, pid)
	}
	if _ = child.Wait(); Parent(pid) != 0 {
		t.Error("a process that is gone has a parent")
	}
}
