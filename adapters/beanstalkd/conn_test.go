package beanstalkd

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestPipelinedPutsAndReservesKeepTheirOrder(t *testing.T) {
	_, options := start(t)
	q := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: "q", Source: strings.Repeat("n", maxTubeName), Raw: true})
	// The sizes put the end of a command at each offset around the library's buffer boundaries.
	sizes := []int{0}
	for offset := range 48 {
		sizes = append(sizes, offset+1, libraryBufferSize-offset, 2*libraryBufferSize-offset, 3*libraryBufferSize-offset)
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(sizes), func(i, j int) { sizes[i], sizes[j] = sizes[j], sizes[i] })
	jobs := make([]job.Job, len(sizes))
	for i, size := range sizes {
		jobs[i].Payload = bytes.Repeat([]byte("\r\n"), size)[:size]
	}
	q.Add(jobs...)
	deliveries := q.Try(adapters.Claim{Max: adapters.MaxBatch})
	if len(deliveries) != len(jobs) {
		t.Fatalf("claimed %d of %d jobs", len(deliveries), len(jobs))
	}
	for i, delivery := range deliveries {
		if payload := q.Payload(delivery.Body); !bytes.Equal(payload, jobs[i].Payload) {
			t.Fatalf("job %d has %d bytes, expected %d", i, len(payload), sizes[i])
		}
	}
}

func TestConnectionThatLostBytesIsReplacedAndAcknowledgesNoLostPut(t *testing.T) {
	server, options := start(t)
	var dropNextRequest atomic.Bool
	dropped := make(chan struct{})
	options.URL = "beanstalkd://" + testserver.ServeConnections(t, func(client net.Conn) {
		upstream, err := net.Dial("tcp", server.Addr())
		if err != nil {
			t.Error(err)
			return
		}
		var copying sync.WaitGroup
		copying.Go(func() { _, _ = io.Copy(client, upstream) })
		defer copying.Wait()
		defer upstream.Close()
		for buffer := make([]byte, 1<<16); ; {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			if dropNextRequest.Swap(false) {
				close(dropped)
			} else {
				_, _ = upstream.Write(buffer[:n])
			}
		}
	})
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{})

	dropNextRequest.Store(true)
	var pushing sync.WaitGroup
	pushing.Go(func() {
		_, err := q.Push(t.Context(), []adapters.Push{q.Encode(job.Job{})})
		if err == nil || !strings.Contains(err.Error(), "answers on a new connection") {
			t.Errorf("the put that was dropped returned %v", err)
		}
	})
	<-dropped
	_, _ = q.Push(t.Context(), []adapters.Push{q.Encode(job.Job{})}) // its reply must not acknowledge the dropped put
	pushing.Wait()
	q.Add(job.Job{})
}

func TestLeasesSurviveAPausedServer(t *testing.T) {
	server, options := start(t)
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{})
	delivery := q.Next()
	if err := server.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	extensions := []adapters.Extension{{Receipt: delivery.Receipt}}
	ctx, cancel := context.WithTimeout(t.Context(), probeAfter+3*probeTimeout)
	defer cancel()
	poll.Until(t, "a renewal times out", func() bool {
		_, err := q.Extend(ctx, extensions, time.Minute)
		return err != nil
	})
	if err := server.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	q.Change(delivery.Receipt, adapters.Delete, nil)
}

func TestAnotherKindOfServerIsAnError(t *testing.T) {
	t.Parallel()
	for _, reply := range []string{"-ERR unknown command 'stats'\r\n", "HTTP/1.1 400 Bad Request\r\n\r\n", "OK -5\r\n", "OK 100\r\nshort"} {
		address := testserver.ServeConnections(t, func(client net.Conn) {
			_, _ = client.Read(make([]byte, 64))
			_, _ = io.WriteString(client, reply)
		})
		backend := brokertest.Open(t, Driver(), adapters.Options{URL: "beanstalkd://" + address}, plain).Backend
		if _, err := backend.Ping(t.Context()); err == nil {
			t.Errorf("Ping accepted the reply %q", reply)
		}
	}
}
