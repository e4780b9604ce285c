package sqs

import (
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/job"
)

// claimWithWait makes one claim with a long poll, which must return one job.
func claimWithWait(t *testing.T, q *brokertest.Queue) adapters.Delivery {
	t.Helper()
	deliveries := q.Try(adapters.Claim{Max: 1, Wait: time.Second})
	if len(deliveries) != 1 {
		t.Fatalf("a claim with a wait returned %d jobs, expected 1", len(deliveries))
	}
	return deliveries[0]
}

func TestClaimWithWaitFindsWhatShortPollsMiss(t *testing.T) {
	t.Parallel()
	for _, queue := range []adapters.QueueOptions{plain, fifo, {Name: "raw", Raw: true}} {
		t.Run(queue.Name, func(t *testing.T) {
			options := parallel(t)
			startProxy(t, &options, proxyOptions{CountLag: time.Hour, MissReceive: (*sqsRequest).IsShortPoll})
			if queue.Raw {
				queue.Source = options.Prefix
			}
			// Each step is another process, so that no poll of an earlier one is outstanding.
			runStep := func(step func(*brokertest.Queue)) {
				q := brokertest.Open(t, newProvisioningDriver(t), options, queue)
				defer q.Close()
				step(q)
			}
			runStep(func(q *brokertest.Queue) { q.Add(job.Job{Payload: []byte("x")}) })
			var id string
			for _, action := range []adapters.Action{adapters.Retry, adapters.Dead} {
				runStep(func(q *brokertest.Queue) {
					d := claimWithWait(t, q)
					id = d.ID
					q.Change(d.Receipt, action, nil)
				})
			}
			runStep(func(q *brokertest.Queue) { q.Change(q.Dead(id).Receipt, adapters.Retry, nil) })
			runStep(func(q *brokertest.Queue) { claimWithWait(t, q) })
		})
	}
}

func TestDeadListingRepeatsAnEmptyLongPollWhileJobsAreCounted(t *testing.T) {
	options := parallel(t)
	var pollCount atomic.Int32
	startProxy(t, &options, proxyOptions{MissReceive: func(r *sqsRequest) bool {
		return strings.Contains(r.QueueName, "--dead-") && (r.IsShortPoll() || pollCount.Add(1) <= 2)
	}})
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{ID: "a"})
	q.Change(q.Next().Receipt, adapters.Dead, nil)
	q.Dead("a")
}

// sendRawMessage returns a queue whose source holds one message with the given attributes.
func sendRawMessage(t *testing.T, hasState bool, body string, values map[string]types.MessageAttributeValue) *brokertest.Queue {
	t.Helper()
	options := brokertest.Options(t, moto.URL, hasState)
	startProxy(t, &options, proxyOptions{})
	api, url := foreign(t, options.Prefix, nil)
	if _, err := api.SendMessage(t.Context(), &awssqs.SendMessageInput{QueueUrl: url, MessageBody: &body, MessageAttributes: values}); err != nil {
		t.Fatal(err)
	}
	return brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: options.Prefix, Raw: true})
}

func newStringAttribute(value string) types.MessageAttributeValue {
	return types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
}

func expectMeta(t *testing.T, step string, data []byte, expected map[string]string) {
	t.Helper()
	if body, err := job.DecodeBody(data); err != nil || !maps.Equal(body.Meta, expected) {
		t.Fatalf("%s: the meta is %.100q (%v), expected %.100q", step, body.Meta, err, expected)
	}
}

func TestRawMessagesAttributesAreItsMeta(t *testing.T) {
	t.Parallel()
	values := map[string]types.MessageAttributeValue{
		"count":                            {DataType: new("Number.int"), StringValue: new("7")},
		"digest":                           {DataType: new("Binary"), BinaryValue: []byte{0, 0xff}},
		"oversized":                        newStringAttribute(strings.Repeat("v", job.MaxMetaBytes)),
		strings.Repeat("k", job.MaxName+1): newStringAttribute("v"),
	}
	expected := map[string]string{"count": "7", "digest": "AP8="}
	for _, key := range []string{"tenant", headerAttribute, "hostler.meta", "a", "b", "c"} { // 10 in all, the most that SQS allows
		values[key], expected[key] = newStringAttribute("é \"<\n"+key), "é \"<\n"+key
	}
	for name, hasState := range map[string]bool{"alone": false, "with state": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := sendRawMessage(t, hasState, "payload", values)
			d := q.Next()
			expectMeta(t, "first run", d.Body, expected)
			q.Change(d.Receipt, adapters.Retry, nil)
			d = q.Next()
			expectMeta(t, "retry", d.Body, expected)
			q.Change(d.Receipt, adapters.Dead, nil)
			dead := q.Dead(d.ID)
			expectMeta(t, "dead job", dead.Body, expected)
			q.Change(dead.Receipt, adapters.Retry, nil)
			expectMeta(t, "manual retry", q.Next().Body, expected)
		})
	}
}

func TestRawMessageNearTheSizeLimitIsRetried(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("v", 2000)
	status := job.Status{Attempts: 1}
	status.AddError(job.Failure{Attempt: 1, Cause: job.CauseError, Message: strings.Repeat("e", job.MaxErrorBytes)})
	for freeBytes, expected := range map[int]map[string]string{1000: {"k": value}, 0: nil} {
		body := strings.Repeat("x", maxMessage-len("kString")-len(value)-freeBytes)
		q := sendRawMessage(t, false, body, map[string]types.MessageAttributeValue{"k": newStringAttribute(value)})
		q.Change(q.Next().Receipt, adapters.Retry, status.Encode())
		d := q.Next()
		expectMeta(t, "retry", d.Body, expected)
		if payload := q.Payload(d.Body); string(payload) != body {
			t.Errorf("the payload has %d bytes, expected %d", len(payload), len(body))
		}
	}
}
