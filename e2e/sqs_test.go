package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/hostler-dev/hostler/internal/testing/harness"
	"github.com/hostler-dev/hostler/internal/testing/harness/script"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// createSQSQueue creates a queue as another program would, and returns its URL.
func createSQSQueue(t *testing.T, name string, attributes map[string]string) *string {
	t.Helper()
	created, err := localSQS(t, harness.SQS.URL(t)).CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	must(t, err)
	return created.QueueUrl
}

func newSQSFleet(t *testing.T, options testserver.SQSProxyOptions, setup harness.Setup) *harness.Fleet {
	return harness.NewFleet(t, harness.At("sqs", testserver.NewSQSProxy(t, harness.SQS.URL(t), options).URL), setup)
}

// createFIFOSource returns the name of a new FIFO queue, and the setting that uses it.
func createFIFOSource(t *testing.T) (name, setting string) {
	name = job.NewID() + ".fifo"
	createSQSQueue(t, name, map[string]string{"FifoQueue": "true"})
	return name, "source = " + strconv.Quote(name) + "\n"
}

func TestSQSDrainRunsJobsThatCountsAndShortPollsMiss(t *testing.T) {
	t.Parallel()
	_, fifoSource := createFIFOSource(t)
	for name, settings := range map[string]string{"standard": "", "fifo": fifoSource} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := testserver.SQSProxyOptions{CountLag: time.Hour, MissReceive: (*testserver.SQSRequest).IsShortPoll}
			f := newSQSFleet(t, options, harness.Setup{Queue: settings})
			ids := f.DoMany(5, script.Script{})
			deadID := f.Do(script.Script{Permanent: "rejected"})
			f.Drain()
			f.WantRanOnce(ids...)
			wantContains(t, f.CLI("dead", "list", harness.Queue), deadID)
			f.CLI("dead", "retry", harness.Queue, deadID) // to the retry queue, if the queue is FIFO
			f.Drain()
			want(t, "runs of the retried job", len(f.RunsByID()[deadID]), 2)
		})
	}
}

func TestSQSDeniedReceiveFailsPingAndOutlastsADrain(t *testing.T) {
	t.Parallel()
	var isAllowed atomic.Bool
	var deniedCount atomic.Int32
	f := newSQSFleet(t, testserver.SQSProxyOptions{CountLag: time.Hour, FailRequest: func(r *testserver.SQSRequest) *testserver.SQSError {
		if r.Action != "ReceiveMessage" || isAllowed.Load() {
			return nil
		}
		deniedCount.Add(1)
		return testserver.SQSAccessDenied
	}}, harness.Setup{})
	id := f.Do(script.Script{})
	f.CLI("enqueue", harness.Queue, "{}") // a producer needs no permission to receive
	stdout, _, code := f.Try("ping")
	want(t, "the exit code of ping", code, 1)
	wantContains(t, stdout, `queue "work"`, `-work" denies sqs:ReceiveMessage`)

	host := f.Launch("--drain")
	poll.Until(t, "several claims have failed", func() bool { return deniedCount.Load() > 5 || host.Exited() })
	want(t, "the host has exited", host.Exited(), false)
	isAllowed.Store(true)
	host.AwaitSuccess()
	f.WantRanOnce(id)
	f.CLI("ping")
}

func TestSQSMistypedSourceAffectsOnlyItsQueue(t *testing.T) {
	t.Parallel()
	source := "unknown-" + job.NewID()
	f := harness.NewFleet(t, harness.SQS, harness.Setup{More: queueOn("uploads", "", "source = "+strconv.Quote(source))})
	for _, args := range [][]string{{"ping"}, {"migrate"}, {"enqueue", "uploads", "{}"}} {
		stdout, stderr, code := f.Try(args...)
		want(t, args[0]+" failed", code != 0, true)
		wantContains(t, stdout+stderr, strconv.Quote(source)+" does not exist")
	}
	f.CLI("enqueue", harness.Queue, "{}")
}

func TestSQSMessageViewedInTheConsoleRuns(t *testing.T) {
	t.Parallel()
	const viewCount = 5
	for name, settings := range map[string]string{"default": "", "max_lost=2": "max_lost = 2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := job.NewID()
			api, url := localSQS(t, harness.SQS.URL(t)), createSQSQueue(t, source, nil)
			f := harness.NewFleet(t, harness.SQS, harness.Setup{Queue: "source = " + strconv.Quote(source) + "\n" + settings})
			id := f.Do(script.Script{})
			for range viewCount {
				received, err := api.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: url, WaitTimeSeconds: 10})
				must(t, err)
				want(t, "messages viewed", len(received.Messages), 1)
				_, err = api.ChangeMessageVisibility(t.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: url, ReceiptHandle: received.Messages[0].ReceiptHandle})
				must(t, err)
			}
			f.Drain()
			f.WantRanOnce(id)
			want(t, "dead jobs", f.AwaitEmpty(harness.Queue), 0)
		})
	}
}

func TestSQSThrottledFollowUpsRunOnce(t *testing.T) {
	t.Parallel()
	const followUpCount, throttledIndex, sdkAttempts = 25, 13, 3
	_, fifoSource := createFIFOSource(t)
	for name, settings := range map[string]string{"standard": "", "fifo": fifoSource} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			followUps := make([]job.Job, followUpCount)
			for i := range followUps {
				followUps[i] = job.Job{Queue: "next", Payload: []byte(strconv.Itoa(i))}
			}
			var entryCount, throttledCount atomic.Int32
			f := newSQSFleet(t, testserver.SQSProxyOptions{FailRequest: func(r *testserver.SQSRequest) *testserver.SQSError {
				if r.Action != "SendMessageBatch" {
					return nil
				}
				// The request that carries the chosen entry is throttled until the SDK gives up.
				count := entryCount.Load()
				if !r.IsRetry {
					count = entryCount.Add(int32(len(r.Entries)))
				}
				isChosen := r.IsRetry || count > throttledIndex && count-int32(len(r.Entries)) <= throttledIndex
				if isChosen && throttledCount.Add(1) <= sdkAttempts {
					return testserver.SQSThrottled
				}
				return nil
			}}, harness.Setup{Executor: `targets = ["next"]`, More: queueOn("next", "test", settings)})
			f.Do(script.Script{Enqueue: followUps})
			f.Drain()
			want(t, "throttled attempts", throttledCount.Load(), sdkAttempts)
			var actual, expected []string
			for _, run := range f.Runs()[1:] {
				actual = append(actual, run.Sum)
			}
			for _, followUp := range followUps {
				expected = append(expected, sum(followUp.Payload))
			}
			if settings == "" { // only a FIFO queue keeps order
				slices.Sort(actual)
				slices.Sort(expected)
			}
			want(t, "the payloads that ran", strings.Join(actual, "\n"), strings.Join(expected, "\n"))
		})
	}
}

func TestSQSHostMakesAboutOneReceivePerFIFOJob(t *testing.T) {
	t.Parallel()
	const jobCount = 46
	source, setting := createFIFOSource(t)
	var receiveCount atomic.Int32
	f := newSQSFleet(t, testserver.SQSProxyOptions{MissReceive: func(r *testserver.SQSRequest) bool {
		if r.QueueName == source {
			receiveCount.Add(1)
		}
		return false
	}}, harness.Setup{Queue: setting})
	ids := f.DoMany(jobCount, script.Script{Sleep: 20 * time.Millisecond})
	start := time.Now()
	f.Start()
	f.AwaitEnded(ids...)
	// A host also polls a queue that seems empty, about once a second.
	count, idlePolls := int(receiveCount.Load()), int(time.Since(start).Seconds())
	t.Logf("%d receive requests in %d s", count, idlePolls)
	if count > jobCount*3/2+idlePolls {
		t.Errorf("%d jobs took %d receive requests", jobCount, count)
	}
}
