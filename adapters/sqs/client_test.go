package sqs

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestEnqueueBatchSendsNoJobPastAFailedRequest(t *testing.T) {
	const storedCount = 2
	options := parallel(t)
	var sendCount atomic.Int32
	startProxy(t, &options, proxyOptions{FailResponse: func(r *sqsRequest) *sqsError {
		return failIf(r.Action == "SendMessageBatch" && sendCount.Add(1) == storedCount+1, testserver.SQSInternalError)
	}})
	c, err := client.New(client.Options{
		Drivers:  []adapters.Driver{newDriver(disableSDKRetries)},
		Backends: []client.Backend{{Name: "main", URL: options.URL, Prefix: options.Prefix}}, Queues: []client.Queue{{Name: fifo.Name}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for i, result := range c.EnqueueBatch(t.Context(), slices.Repeat([]job.Job{{Queue: fifo.Name}}, maxFIFOPush+1)) {
		// The last job is in a second push, which is never started.
		if (result.Err == nil) != (i < storedCount) || errors.Is(result.Err, client.ErrOutcomeUnknown) != (i >= storedCount && i < maxFIFOPush) {
			t.Errorf("job %d: %v", i, result.Err)
		}
	}
	if count := sendCount.Load(); count != storedCount+1 {
		t.Errorf("%d requests were sent, expected %d", count, storedCount+1)
	}
}
