package stall_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostler-dev/hostler/adapters/internal/stall"
)

func TestMonitor(t *testing.T) {
	const replyDelay = time.Minute
	for name, test := range map[string]struct {
		// The server is unreachable, then executing, then idle.
		unreachableFor, executingFor time.Duration
		isWriting                    bool
		// closedAfter is 0 if the reply is expected to arrive.
		closedAfter time.Duration
	}{
		"idle server":           {closedAfter: stall.Threshold},
		"slow statement":        {executingFor: replyDelay},
		"lost reply":            {executingFor: 20 * time.Second, closedAfter: 20 * time.Second},
		"unreachable server":    {unreachableFor: replyDelay},
		"end of an outage":      {unreachableFor: 5 * time.Second, closedAfter: 5 * time.Second},
		"reply after an outage": {unreachableFor: replyDelay - time.Second/2},
		"slow upload":           {isWriting: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				monitor := stall.NewMonitor(func(ctx context.Context) (bool, error) {
					if time.Since(started) < test.unreachableFor {
						<-ctx.Done()
					}
					return time.Since(started) < test.executingFor, ctx.Err()
				})
				defer monitor.Close()
				conn, server := dialPipe(t, monitor)
				defer conn.Close()
				defer time.AfterFunc(replyDelay, func() { _, _ = server.Write([]byte{1}) }).Stop()
				if test.isWriting {
					go func() { _, _ = conn.Write([]byte{1}) }()
				}
				_, err := conn.Read(make([]byte, 1))
				if test.closedAfter == 0 {
					if err != nil {
						t.Fatalf("the read failed after %s: %v", time.Since(started), err)
					}
				} else if delay := time.Since(started) - test.closedAfter; !errors.Is(err, stall.ErrStalled) || delay < 0 || delay > 4*time.Second {
					t.Errorf("the read returned %v after %s", err, time.Since(started))
				}
			})
		})
	}
}

func TestReadThatBlocksDuringProbeIsTimedFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outageEnd := time.Now().Add(5 * time.Second)
		monitor := stall.NewMonitor(func(ctx context.Context) (bool, error) {
			if time.Now().Before(outageEnd) {
				<-ctx.Done()
			}
			return false, ctx.Err()
		})
		defer monitor.Close()
		var readers sync.WaitGroup
		for ; time.Now().Before(outageEnd); time.Sleep(100 * time.Millisecond) {
			conn, _ := dialPipe(t, monitor)
			readers.Go(func() { _, _ = conn.Read(make([]byte, 1)) })
		}
		readers.Wait()
		if delay := time.Since(outageEnd); delay > 3500*time.Millisecond {
			t.Errorf("the last read failed %s after the outage", delay)
		}
	})
}

func dialPipe(t *testing.T, monitor *stall.Monitor) (client, server net.Conn) {
	client, server = net.Pipe()
	client, err := monitor.WrapDial(func(context.Context, string, string) (net.Conn, error) { return client, nil })(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	return client, server
}
