package e2e_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/job"
)

// runWithPrompt runs a command whose stdin is a pseudo-terminal, calls whilePrompting once
// it asks for confirmation, and confirms. It returns the prompt and stdout.
func (f deadFleet) runWithPrompt(whilePrompting func(), args ...string) string {
	f.t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	f.Must(err)
	defer master.Close()
	f.Must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	f.Must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	f.Must(err)
	defer terminal.Close()

	var stdout strings.Builder
	cmd := f.Command(args...)
	cmd.Stdin, cmd.Stdout = terminal, &stdout
	stderr, err := cmd.StderrPipe()
	f.Must(err)
	f.Must(cmd.Start())
	prompt, err := bufio.NewReader(stderr).ReadString(']')
	if err != nil {
		f.t.Fatalf("hostler %q ended without a prompt: %v\n%s", args, cmd.Wait(), prompt)
	}
	whilePrompting()
	_, err = master.WriteString("y\n")
	f.Must(err)
	f.Must(cmd.Wait())
	return prompt + stdout.String()
}

func TestDeadJobsThroughTheCLI(t *testing.T) {
	harness.On(t, listDeadJobBackends(), func(t *testing.T, b harness.Backend) {
		f := newDeadFleet(t, b)
		f.addErrorGroups()
		summary := f.CLI("dead", "summary", deadQueue)
		wantContains(t, summary, exit1+": KeyError: 'customer'", exit1+": ValueError: the amount is negative", exit127)
		rows := strings.Split(summary, "\n")
		keyErrorGroup, exit1Group := strings.Fields(rows[1])[1], strings.Fields(rows[2])[1]

		output := f.runWithPrompt(func() { f.replaceCountedJob(exit1) }, "dead", "delete", deadQueue, "--error-group", exit1Group, "--limit", "2")
		wantContains(t, output, "Delete 2 dead jobs", "Deleted 1 dead job. Skipped 1 job")
		wantContains(t, f.CLI("dead", "retry", deadQueue, "--error-group", keyErrorGroup), "Retried 3 dead jobs.")
		f.assertJobs(3, valueError, exit1, exit1, exit127)

		output = f.runWithPrompt(func() { f.Add(job.Job{Queue: deadQueue}) }, "queues", "clear", deadQueue)
		wantContains(t, output, "Delete 3 ready", "Deleted 3 jobs.")
		f.assertJobs(1, valueError, exit1, exit1, exit127)
	})
}
