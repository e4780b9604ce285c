package sqs

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

func TestFIFOOrderSurvivesAFailedEntry(t *testing.T) {
	t.Parallel()
	for _, failure := range []struct{ index, count int32 }{{1, 1}, {3, 1}, {2, maxEntryAttempts}} {
		t.Run(fmt.Sprintf("entry %d fails %d times", failure.index, failure.count), func(t *testing.T) {
			options := parallel(t)
			var entryCount atomic.Int32
			startProxy(t, &options, proxyOptions{FailEntry: func(r *sqsRequest, _ *sqsEntry) *sqsError {
				index := entryCount.Add(1)
				return failIf(r.Action == "SendMessageBatch" && index >= failure.index && index < failure.index+failure.count, testserver.SQSInternalError)
			}})
			q := brokertest.Open(t, Driver(), options, fifo)
			pushUntilStored(t, q, encodeNumberedJobs(q, 4, 1))
			expectSequence(t, consumePayloads(t, q), 4)
		})
	}
}

func TestFIFOBatchesMessagesOfDifferentGroups(t *testing.T) {
	const groupCount, jobsPerGroup = 2 * maxEntries, 3
	options := parallel(t)
	proxy := startProxy(t, &options, proxyOptions{})
	q := brokertest.Open(t, Driver(), options, fifo)
	pushUntilStored(t, q, encodeNumberedJobs(q, groupCount*jobsPerGroup, groupCount))
	if count, expected := proxy.CountRequests("SendMessageBatch"), groupCount*jobsPerGroup/maxEntries; count != expected {
		t.Errorf("Push made %d requests, expected %d", count, expected)
	}
	var numbers []int
	for _, d := range q.Try(adapters.Claim{Max: groupCount}) {
		var number int
		if _, err := fmt.Sscan(string(q.Payload(d.Body)), &number); err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, number)
	}
	expectSequence(t, slices.Sorted(slices.Values(numbers)), groupCount)
}

func TestFIFOMakesAboutOneReceivePerJob(t *testing.T) {
	t.Parallel()
	const jobCount = 46
	for _, groupCount := range []int{1, 3} {
		for _, wait := range []time.Duration{0, longPoll} {
			t.Run(fmt.Sprintf("groups=%d,wait=%s", groupCount, wait), func(t *testing.T) {
				options := parallel(t)
				var receiveCount atomic.Int32
				startProxy(t, &options, proxyOptions{MissReceive: func(r *sqsRequest) bool {
					if r.QueueName == options.Prefix+"-"+fifo.Name {
						receiveCount.Add(1)
					}
					return false
				}})
				q := brokertest.Open(t, Driver(), options, fifo)
				pushUntilStored(t, q, encodeNumberedJobs(q, jobCount, groupCount))
				for remaining := jobCount; remaining > 0; {
					for _, d := range q.Try(adapters.Claim{Max: 100, Wait: wait}) {
						q.Change(d.Receipt, adapters.Delete, nil)
						remaining--
					}
				}
				if count := receiveCount.Load(); count > jobCount*5/4 {
					t.Errorf("%d jobs took %d receive requests", jobCount, count)
				}
			})
		}
	}
}

func TestFIFODeduplicatesARepeatedPush(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hasState, isFollowUp, isReencoded bool }{
		"the same push":                     {},
		"a follow-up":                       {isFollowUp: true, isReencoded: true},
		"a follow-up, with a state backend": {hasState: true, isFollowUp: true, isReencoded: true},
		"a named job, with a state backend": {hasState: true, isReencoded: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := brokertest.Options(t, moto.URL, c.hasState)
			var sendCount atomic.Int32
			startProxy(t, &options, proxyOptions{FailResponse: func(r *sqsRequest) *sqsError {
				return failIf(r.Action == "SendMessageBatch" && sendCount.Add(1) == 1, testserver.SQSInternalError)
			}})
			q := brokertest.Open(t, newDriver(disableSDKRetries), options, fifo)
			encodePush := func() []adapters.Push {
				time.Sleep(2 * time.Millisecond) // so that Enqueued differs
				push := q.Encode(job.Job{ID: "parent.1", Payload: []byte("1")})
				push.Named, push.FollowUp = c.hasState, c.isFollowUp
				return []adapters.Push{push}
			}
			pushes := encodePush()
			_, err := q.Push(t.Context(), pushes)
			expectError(t, err, "InternalError")
			if c.isReencoded {
				pushes = encodePush()
			}
			pushUntilStored(t, q, pushes)
			expectSequence(t, consumePayloads(t, q), 1)

			if c.hasState || !c.isFollowUp { // the id is free again, and SQS must not drop its next job
				pushUntilStored(t, q, encodePush())
				expectSequence(t, consumePayloads(t, q), 1)
			}
		})
	}
}

func TestFIFORetryRunsOnceAfterTheVisibilityLimit(t *testing.T) {
	const scaledMaxLease = 10 * time.Second
	options := parallel(t)
	startProxy(t, &options, proxyOptions{MaxVisibility: scaledMaxLease})
	q := brokertest.Open(t, newDriver(func(b *backend) { b.maxLease = scaledMaxLease }), options, fifo)
	pushUntilStored(t, q, encodeNumberedJobs(q, 2, 1))
	q.Change(q.Try(adapters.Claim{Max: 1, Lease: scaledMaxLease})[0].Receipt, adapters.Retry, nil)
	poll.Until(t, "the original is visible again", func() bool { return q.Counts().Running == 0 })
	expectSequence(t, consumePayloads(t, brokertest.Open(t, Driver(), options, fifo)), 2)
	if counts := q.Counts(); counts.Ready+counts.Running != 0 {
		t.Errorf("messages remain: %+v", counts)
	}
}
