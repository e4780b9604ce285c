package sqs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestReportsEachFailedEntryOfAPush(t *testing.T) {
	options := parallel(t)
	var blips atomic.Int32
	startProxy(t, &options, proxyOptions{FailEntry: func(_ *sqsRequest, e *sqsEntry) *sqsError {
		switch {
		case e.MessageBody == "refused":
			return &sqsError{Code: "InvalidMessageContents", SenderFault: true}
		case e.MessageBody == "broken", e.MessageBody == "blip" && blips.Add(1) == 1:
			return testserver.SQSInternalError
		}
		return nil
	}})
	foreign(t, options.Prefix, nil)
	q := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: options.Prefix, Raw: true})
	special := map[int]string{3: "refused", 12: "broken", 24: "blip"}
	pushes := make([]adapters.Push, 25)
	for i := range pushes {
		pushes[i] = q.Encode(job.Job{Payload: []byte(cmp.Or(special[i], "fine"))})
	}
	errs, err := q.Push(t.Context(), pushes)
	if err != nil {
		t.Fatal(err)
	}
	for i := range pushes {
		if (errs.At(i) != nil) != (i == 3 || i == 12) {
			t.Errorf("item %d gave %v", i, errs.At(i))
		}
	}
	wantField(t, errs.At(3), "payload")
	if c := q.Counts(); c.Ready != 23 {
		t.Errorf("the counts are %+v", c)
	}
}

func TestAFailedEntryNeitherLosesNorDoublesARetry(t *testing.T) {
	options := parallel(t)
	var failing atomic.Value
	startProxy(t, &options, proxyOptions{FailEntry: func(r *sqsRequest, _ *sqsEntry) *sqsError {
		return failIf(failing.Load() == r.Action, testserver.SQSInternalError)
	}})
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{})
	retry := []adapters.Change{{Receipt: q.Next().Receipt, Action: adapters.Retry}}
	for _, step := range []struct {
		action         string
		ready, running int64
	}{{"SendMessageBatch", 0, 1}, {"DeleteMessageBatch", 1, 1}, {"", 1, 0}} {
		failing.Store(step.action)
		errs, err := q.Settle(t.Context(), retry)
		if c := q.Counts(); err != nil || (errs == nil) != (step.action == "") || c.Ready != step.ready || c.Running != step.running {
			t.Fatalf("with %q failing: %v, %v, and the counts %+v", step.action, errs, err, c)
		}
	}
}

// encodeNumberedJobs returns pushes whose payloads are 1 to count, spread over groupCount groups.
func encodeNumberedJobs(q *brokertest.Queue, count, groupCount int) []adapters.Push {
	pushes := make([]adapters.Push, count)
	for i := range pushes {
		pushes[i] = q.Encode(job.Job{Payload: []byte(strconv.Itoa(i + 1)), Meta: map[string]string{"group": strconv.Itoa(i % groupCount)}})
	}
	return pushes
}

// pushUntilStored retries as a host does: the whole batch after an error of the call,
// and otherwise the items that failed.
func pushUntilStored(t *testing.T, q *brokertest.Queue, pushes []adapters.Push) {
	t.Helper()
	const maxAttempts = 5
	for range maxAttempts {
		errs, err := q.Push(t.Context(), pushes)
		var failed []adapters.Push
		for i, push := range pushes {
			if err != nil || errs.At(i) != nil {
				failed = append(failed, push)
			}
		}
		if pushes = failed; len(pushes) == 0 {
			return
		}
	}
	t.Fatalf("%d jobs are not stored after %d attempts", len(pushes), maxAttempts)
}

// consumePayloads claims and deletes jobs until a claim is empty, and returns their payloads as numbers.
func consumePayloads(t *testing.T, q *brokertest.Queue) (numbers []int) {
	t.Helper()
	for {
		deliveries := q.Try(adapters.Claim{Max: 100})
		if len(deliveries) == 0 {
			return numbers
		}
		for _, d := range deliveries {
			number, err := strconv.Atoi(string(q.Payload(d.Body)))
			if err != nil {
				t.Fatal(err)
			}
			numbers = append(numbers, number)
			q.Change(d.Receipt, adapters.Delete, nil)
		}
	}
}

func expectSequence(t *testing.T, numbers []int, count int) {
	t.Helper()
	expected := make([]int, count)
	for i := range expected {
		expected[i] = i + 1
	}
	if !slices.Equal(numbers, expected) {
		t.Errorf("the payloads are %v, expected 1 to %d", numbers, count)
	}
}

func TestFailedRequestDuplicatesNoOtherRequestsJobs(t *testing.T) {
	t.Parallel()
	const jobCount = 25
	for _, queue := range []adapters.QueueOptions{plain, fifo} {
		for _, hasState := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,state=%t", queue.Name, hasState), func(t *testing.T) {
				t.Parallel()
				options := brokertest.Options(t, moto.URL, hasState)
				var sendCount atomic.Int32
				startProxy(t, &options, proxyOptions{FailRequest: func(r *sqsRequest) *sqsError {
					return failIf(r.Action == "SendMessageBatch" && sendCount.Add(1) == 3, testserver.SQSThrottled)
				}})
				q := brokertest.Open(t, newDriver(disableSDKRetries), options, queue)
				pushUntilStored(t, q, encodeNumberedJobs(q, jobCount, jobCount))
				expectSequence(t, slices.Sorted(slices.Values(consumePayloads(t, q))), jobCount)
			})
		}
	}
}

func TestPushFailsAsAWholeIfEveryRequestFails(t *testing.T) {
	options := parallel(t)
	proxy := startProxy(t, &options, proxyOptions{FailRequest: func(r *sqsRequest) *sqsError {
		return failIf(r.Action == "SendMessageBatch", testserver.SQSThrottled)
	}})
	q := brokertest.Open(t, newDriver(disableSDKRetries), options, plain)
	_, err := q.Push(t.Context(), encodeNumberedJobs(q, adapters.MaxBatch, 1))
	expectError(t, err, options.Prefix+"-q", "RequestThrottled")
	if count := proxy.CountRequests("SendMessageBatch"); count > 2*parallelCalls {
		t.Errorf("Push made %d requests although none succeeded", count)
	}
}

func TestFailedRequestAffectsOnlyItsOwnReceipts(t *testing.T) {
	options := parallel(t)
	var failingAction atomic.Value
	startProxy(t, &options, proxyOptions{FailRequest: func(r *sqsRequest) *sqsError {
		return failIf(failingAction.CompareAndSwap(r.Action, ""), testserver.SQSThrottled)
	}})
	q := brokertest.Open(t, newDriver(disableSDKRetries), options, plain)
	pushUntilStored(t, q, encodeNumberedJobs(q, 2*maxEntries, 1))
	var extensions []adapters.Extension
	var changes []adapters.Change
	for _, d := range q.Try(adapters.Claim{Max: 2 * maxEntries}) {
		extensions = append(extensions, adapters.Extension{Receipt: d.Receipt})
		changes = append(changes, adapters.Change{Receipt: d.Receipt, Action: adapters.Delete})
	}
	expectOneFailedRequest := func(errs adapters.Errors, err error) {
		t.Helper()
		if failed := slices.DeleteFunc(errs, func(err error) bool { return err == nil }); err != nil || len(failed) != maxEntries {
			t.Errorf("%d items failed and the call returned %v, expected %d and nil", len(failed), err, maxEntries)
		}
	}
	failingAction.Store("ChangeMessageVisibilityBatch")
	expectOneFailedRequest(q.Extend(t.Context(), extensions, maxDelay))
	failingAction.Store("DeleteMessageBatch")
	expectOneFailedRequest(q.Settle(t.Context(), changes))
}
