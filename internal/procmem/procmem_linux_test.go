package procmem

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestSecretsLeaveProcButStayInTheProcess(t *testing.T) {
	const secret = "correct-horse"
	if os.Getenv("PROCMEM_SECRET") == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", secret, "public")
		child.Env = append(os.Environ(), "PROCMEM_SECRET="+secret)
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		return
	}
	readProc := func(name string) string {
		contents, err := os.ReadFile("/proc/self/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(contents)
	}
	if !strings.Contains(readProc("environ"), secret) || !strings.Contains(readProc("cmdline"), secret) {
		t.Fatal("/proc does not show the secret to begin with")
	}

	redacted := slices.Clone(os.Args)
	redacted[2] = strings.Repeat("*", len(secret))
	ReplaceArguments(redacted)
	EraseEnvironment()

	if environ := strings.Trim(readProc("environ"), "\x00"); environ != "" {
		t.Errorf("/proc/self/environ still holds %d bytes", len(environ))
	}
	if cmdline := readProc("cmdline"); !strings.HasSuffix(cmdline, "\x00*************\x00public\x00") {
		t.Errorf("/proc/self/cmdline is %q", cmdline)
	}
	inherited, err := exec.Command("printenv", "PROCMEM_SECRET").Output()
	if os.Args[2] != secret || os.Getenv("PROCMEM_SECRET") != secret || string(inherited) != secret+"\n" {
		t.Errorf("the argument is %q, the variable %q, and a child's %q (%v)", os.Args[2], os.Getenv("PROCMEM_SECRET"), inherited, err)
	}
}
