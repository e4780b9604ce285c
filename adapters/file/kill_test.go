//go:build unix

package file_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

const (
	dirVariable = "HOSTLER_TEST_SPOOL"
	// The bodies are large so that kills land inside writes and compactions.
	bodySize = 60_000
)

// again returns a command that runs the present test alone, as a child that uses dir.
func again(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), dirVariable+"="+dir, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// killRepeatedly runs pairs of children, kills each at a random moment, and returns
// how often they printed each line.
func killRepeatedly(t *testing.T, dir string, beforeRound func(round int)) map[string]int {
	random := rand.New(rand.NewPCG(1, 2))
	said := map[string]int{}
	for round := range 12 {
		beforeRound(round)
		var children [2]*exec.Cmd
		var outputs [2]*bufio.Scanner
		for i := range children {
			children[i] = again(t, dir)
			stdout, err := children[i].StdoutPipe()
			check(t, err)
			check(t, children[i].Start())
			outputs[i] = bufio.NewScanner(stdout)
		}
		for _, output := range outputs {
			output.Scan() // "started"
		}
		for i, child := range children {
			time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
			check(t, child.Process.Kill())
			var lines []string
			for outputs[i].Scan() {
				said[outputs[i].Text()]++
				lines = append(lines, outputs[i].Text())
			}
			if err := child.Wait(); child.ProcessState.Exited() {
				t.Fatalf("a child ended by itself (%v):\n%s", err, strings.Join(lines, "\n"))
			}
		}
	}
	return said
}

func TestKilledProcessesLoseNoJob(t *testing.T) {
	if dir := os.Getenv(dirVariable); dir != "" {
		s := openSpool(t, dir, false)
		for n := 0; ; n++ {
			ids := strings.Fields(fmt.Sprintf("%[1]d.%[2]d.a %[1]d.%[2]d.b %[1]d.%[2]d.c %[1]d.%[2]d.d %[1]d.%[2]d.e", os.Getpid(), n))
			s.push(bodySize, ids...)
			if n == 0 {
				fmt.Println("started")
			}
			say("pushed", ids)
			got := s.claim(4 + n%3)
			ids = nil
			for _, d := range got {
				if !bytes.Equal(d.Body, bodyOf(d.ID, bodySize)) {
					t.Fatalf("the body of %s changed", d.ID)
				}
				ids = append(ids, d.ID)
			}
			say("claimed", ids)
			s.delete(got)
			say("deleted", ids)
		}
	}
	t.Parallel()
	dir := t.TempDir()
	said := killRepeatedly(t, dir, func(int) {})
	s := openSpool(t, dir, false)
	stored := map[string]bool{}
	for _, r := range append(s.list("ready"), s.list("running")...) {
		stored[r.ID] = true
		if !bytes.Equal(r.Body, bodyOf(r.ID, bodySize)) || said["deleted "+r.ID] > 0 {
			t.Errorf("job %s is damaged, or came back after it was deleted", r.ID)
		}
	}
	for line, times := range said {
		what, id, _ := strings.Cut(line, " ")
		if times > 1 || what == "pushed" && !stored[id] && said["claimed "+id] == 0 {
			t.Errorf("job %s was %s %d times; stored: %t", id, what, times, stored[id])
		}
	}
	if len(said) == 0 {
		t.Error("the children did nothing")
	}
	s.wantRisks(0)
}

// say prints a line for each item, in one write that a kill cannot split.
func say(what string, items []string) {
	var lines string
	for _, item := range items {
		lines += what + " " + item + "\n"
	}
	fmt.Print(lines)
}

func TestKilledProcessesTakeEachFileOnce(t *testing.T) {
	if dir := os.Getenv(dirVariable); dir != "" {
		s := openSpool(t, dir, true)
		fmt.Println("started")
		for {
			if len(s.claim(7)) == 0 {
				time.Sleep(10 * time.Millisecond)
			}
		}
	}
	t.Parallel()
	const perRound = 80
	dir, dropped := t.TempDir(), 0
	killRepeatedly(t, dir, func(int) {
		for range perRound {
			drop(t, dir, fmt.Sprint(dropped), fmt.Sprint(dropped))
			dropped++
		}
	})
	s := openSpool(t, dir, true)
	for got := s.claim(100); len(got) > 0; {
		got = s.claim(100)
	}
	// The same queue, opened without its inbox, lists the running jobs.
	running, payloads := openSpool(t, dir, false).list("running"), map[string]bool{}
	for _, r := range running {
		payloads[payloadOf(t, adapters.Delivery{Body: r.Body})] = true
	}
	if len(running) != dropped || len(payloads) != dropped {
		t.Errorf("%d files became %d jobs, with %d different payloads", dropped, len(running), len(payloads))
	}
}

// A limit on the size of files fails a write part of the way, as a full disk does.
func TestFailedWriteFailsThePushAndLosesNothing(t *testing.T) {
	dir := os.Getenv(dirVariable)
	if dir == "" {
		dir = t.TempDir()
		if output, err := again(t, dir).CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		openSpool(t, dir, false).wantReady("before", "after")
		return
	}
	signal.Ignore(syscall.SIGXFSZ)
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
	s := openSpool(t, dir, false)
	s.push(10, "before")
	_, err := s.Push(t.Context(), []adapters.Push{{ID: "after", Body: make([]byte, 2<<20)}})
	if !errors.Is(err, syscall.EFBIG) {
		t.Fatalf("got %v, want the cause of the failure", err)
	}
	s.push(10, "after")
}
