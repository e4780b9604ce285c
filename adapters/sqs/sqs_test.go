package sqs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

// moto is shared, because it is slow to start.
var moto *testserver.Server

func TestMain(m *testing.M) {
	var err error
	if moto, err = testserver.Launch(testserver.SQS()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer moto.Close()
	m.Run()
}

var plain = adapters.QueueOptions{Name: "q"}

// parallel makes the test so, and returns options of its own.
func parallel(t *testing.T) adapters.Options {
	t.Parallel()
	return brokertest.Options(t, moto.URL, false)
}

// foreign makes a queue as another program would.
func foreign(t *testing.T, name string, attributes map[string]string) (*awssqs.Client, *string) {
	t.Helper()
	api := newClient(moto.URL)
	made, err := api.CreateQueue(t.Context(), &awssqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	if err != nil {
		t.Fatal(err)
	}
	return api, made.QueueUrl
}

func wantField(t *testing.T, err error, name string) {
	t.Helper()
	if field, ok := errors.AsType[*job.FieldError](err); !ok || field.Field != name {
		t.Errorf("got %v, want an error for the field %q", err, name)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	brokertest.Conform(t, newProvisioningDriver(t), moto.URL)
}

func TestStories(t *testing.T) {
	t.Parallel()
	behaviour := testserver.NewUnreliableSQS()
	brokertest.Stories(t, brokertest.Server{
		Driver: newProvisioningDriver(t), URL: testserver.NewSQSProxy(t, moto.URL, behaviour).URL, MaxMessage: maxMessage, CountLag: behaviour.CountLag,
		Put: func(t *testing.T, source string, message []byte) {
			api, url := foreign(t, source, nil)
			if _, err := api.SendMessage(t.Context(), &awssqs.SendMessageInput{QueueUrl: url, MessageBody: new(string(message))}); err != nil {
				t.Fatal(err)
			}
		},
	})
}

func TestRefusesBadSettings(t *testing.T) {
	for url, want := range map[string]string{
		"sqs://":                                 "region",
		"sqs://eu-west-1/queue":                  "path",
		"sqs://key:hunter2@sqs.example:80":       "region",
		"sqs://:hunter2@eu-west-1":               "credentials",
		"sqs://eu-west-1?endpoint=127.0.0.1:900": "endpoint",
		"sqs://eu-west-1?endpiont=x":             `did you mean "endpoint"`,
	} {
		if _, err := open(adapters.Options{URL: url}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want a mention of %q", url, err, want)
		}
	}
	backend := brokertest.Open(t, Driver(), parallel(t), plain).Backend
	for _, source := range []string{"a.b", "a b", ".fifo", "a\n", strings.Repeat("a", 81)} {
		_, err := backend.Queue(adapters.QueueOptions{Name: "q", Source: source})
		wantField(t, err, "source")
	}
	_, err := backend.Queue(adapters.QueueOptions{Name: "a.b", Raw: true})
	wantField(t, err, "queue")
}

func TestLoadsTheAWSConfigurationOnFirstUse(t *testing.T) {
	absent := t.TempDir() + "/absent"
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent, "AWS_PROFILE": "", "AWS_MAX_ATTEMPTS": "not a number",
	} {
		t.Setenv(name, value)
	}
	q := brokertest.Open(t, Driver(), brokertest.Options(t, strings.Replace(moto.URL, "test:test@", "", 1), false), plain)
	if _, err := q.Count(t.Context()); err == nil || !strings.Contains(err.Error(), "AWS configuration") {
		t.Errorf("a bad configuration gave %v", err)
	}
	t.Setenv("AWS_MAX_ATTEMPTS", "3")
	q.Add(job.Job{})
}

func TestEveryQueueNameGetsSQSQueuesOfItsOwn(t *testing.T) {
	long := strings.Repeat("n", job.MaxQueueName-1)
	seen := map[string]bool{}
	for _, prefix := range []string{"p", strings.Repeat("p", 32)} {
		for _, name := range []string{"a", "A", "a.b", "a_b", "a-b", "a.fifo", "a_fifo", "dead-a", "a--dead", long + "1", long + "2", long[4:] + ".fifo"} {
			queue, err := parseMainQueue(prefix, "us-east-1", adapters.QueueOptions{Name: name})
			if err != nil {
				t.Fatal(err)
			}
			main := queue.name
			if strings.HasSuffix(main, fifoSuffix) != strings.HasSuffix(name, fifoSuffix) {
				t.Errorf("%q became %q", name, main)
			}
			for _, got := range []string{main, ownName(prefix+"--dead", name), ownName(prefix+"--retry", name)} {
				if seen[got] || len(got) > maxName || !queueName.MatchString(got) {
					t.Errorf("%q became %q", name, got)
				}
				seen[got] = true
			}
		}
	}
}

func TestManualMigrationCreatesNothingUntilAsked(t *testing.T) {
	options := parallel(t)
	options.ManualMigrate = true
	q := brokertest.Open(t, Driver(), options, plain)
	if _, err := q.Push(t.Context(), []adapters.Push{q.Encode(job.Job{})}); !errors.Is(err, adapters.ErrFormat) {
		t.Errorf("a push gave %v", err)
	}
	if schema := q.Backend.Schema(); strings.Count(schema, "create-queue") != 2 {
		t.Errorf("the schema is %q", schema)
	}
	if err := q.Backend.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	q.Add(job.Job{})
	q.Change(q.Next().Receipt, adapters.Dead, nil)
}

func TestRecreatesADeletedQueue(t *testing.T) {
	options := parallel(t)
	api, url := foreign(t, options.Prefix+"-q", nil)
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{})
	if _, err := api.DeleteQueue(t.Context(), &awssqs.DeleteQueueInput{QueueUrl: url}); err != nil {
		t.Fatal(err)
	}
	q.Add(job.Job{ID: "after"})
	if d := q.Next(); d.ID != "after" {
		t.Errorf("got %q", d.ID)
	}
}

func TestPingReportsWhatLosesJobs(t *testing.T) {
	options := parallel(t)
	foreign(t, options.Prefix+"-target", nil)
	foreign(t, options.Prefix, map[string]string{
		"MessageRetentionPeriod": "3600",
		"RedrivePolicy":          `{"maxReceiveCount":3,"deadLetterTargetArn":"arn:aws:sqs:us-east-1:123456789012:` + options.Prefix + `-target"}`,
	})
	health, err := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: "q", Source: options.Prefix}).Backend.Ping(t.Context())
	for _, want := range []string{"after 1h", "redrive", "dead jobs"} {
		if err != nil || !strings.Contains(strings.Join(health.Risks, "\n"), want) {
			t.Errorf("%q is not among %q, %v", want, health.Risks, err)
		}
	}
	q := brokertest.Open(t, Driver(), brokertest.Options(t, moto.URL, true), plain)
	q.Add(job.Job{})
	if health, err := q.Backend.Ping(t.Context()); err != nil || len(health.Risks) > 0 {
		t.Errorf("a queue of our own making has the risks %q, %v", health.Risks, err)
	}
}

func TestDelaysPastTheServersLongest(t *testing.T) {
	options := parallel(t)
	q := brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{Delay: 30 * 24 * time.Hour})
	if c := q.Counts(); c.Delayed != 1 {
		t.Errorf("the counts are %+v", c)
	}

	driver := newDriver(func(b *backend) { b.maxDelay = time.Second })
	q = brokertest.Open(t, driver, options, adapters.QueueOptions{Name: "short"})
	const delay = 3500 * time.Millisecond
	status, start := (&job.Status{Attempts: 1}).Encode(), time.Now()
	q.Add(job.Job{ID: "late", Delay: delay})
	d := q.Next()
	if waited := time.Since(start); waited < delay || d.ID != "late" || d.Lapses != 0 {
		t.Errorf("got %q after %s with %d lapses", d.ID, waited, d.Lapses)
	}
	start = time.Now()
	if errs, err := q.Settle(t.Context(), []adapters.Change{{Receipt: d.Receipt, Action: adapters.Retry, Delay: delay, Status: status}}); errs != nil || err != nil {
		t.Fatal(errs, err)
	}
	if d = q.Next(); time.Since(start) < delay || !slices.Equal(d.Status, status) {
		t.Errorf("the retry came after %s with the status %q", time.Since(start), d.Status)
	}
}

func TestRawPushWritesTheBarePayload(t *testing.T) {
	options := parallel(t)
	api, url := foreign(t, options.Prefix, nil)
	q := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: options.Prefix, Raw: true})
	for _, payload := range []string{"", "a\x00b", "\xff", "\uFFFF", strings.Repeat("é", maxMessage/2) + "x"} {
		wantField(t, q.Offer(job.Job{Payload: []byte(payload)}), "payload")
	}
	wantField(t, q.Offer(job.Job{Payload: []byte("x"), Delay: maxDelay + time.Second}), "delay")
	const payload = "{\"é\": \"😀\"}\r\n"
	q.Add(job.Job{Payload: []byte(payload)})
	out, err := api.ReceiveMessage(t.Context(), &awssqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}})
	if err != nil || len(out.Messages) != 1 || *out.Messages[0].Body != payload || len(out.Messages[0].MessageAttributes) > 0 {
		t.Errorf("got %+v, %v", out, err)
	}
}

func TestLateSettleChangesNothing(t *testing.T) {
	options := parallel(t)
	q, other := brokertest.Open(t, Driver(), options, plain), brokertest.Open(t, Driver(), options, plain)
	q.Add(job.Job{})
	late := q.Try(adapters.Claim{Max: 1, Lease: time.Second})
	time.Sleep(time.Second)
	if d := other.Next(); d.Lapses != 1 {
		t.Errorf("the job has %d lapses", d.Lapses)
	}
	errs, err := q.Settle(t.Context(), []adapters.Change{{Receipt: late[0].Receipt, Action: adapters.Delete}})
	if c := q.Counts(); err != nil || !errors.Is(errs.At(0), adapters.ErrStale) || c.Running != 1 {
		t.Errorf("got %v, %v, and the counts %+v", errs, err, c)
	}
}

func TestFIFOKeepsAGroupsOrderThroughRetries(t *testing.T) {
	options := parallel(t)
	startProxy(t, &options, proxyOptions{})
	q, other := brokertest.Open(t, Driver(), options, fifo), brokertest.Open(t, Driver(), options, fifo)
	wantField(t, q.Offer(job.Job{Delay: time.Second}), "delay")
	in := func(group, id string) job.Job { return job.Job{ID: id, Meta: map[string]string{"group": group}} }
	q.Add(in("a", "a1"), in("a", "a2"), in("a", "a3"), in("group é", "b1"))
	only := func(q *brokertest.Queue, id string) adapters.Delivery {
		t.Helper()
		d := q.Next()
		if more := q.Try(adapters.Claim{Max: 10}); d.ID != id || d.Lapses != 0 || len(more) > 0 {
			t.Fatalf("got %q with %d lapses and %d more jobs, want %q alone", d.ID, d.Lapses, len(more), id)
		}
		return d
	}
	first := q.Next()
	q.Change(only(q, "b1").Receipt, adapters.Delete, nil)
	status := (&job.Status{Attempts: 1}).Encode()
	q.Change(first.Receipt, adapters.Retry, status)
	d := only(other, "a1")
	if !slices.Equal(d.Status, status) {
		t.Errorf("the status is %q", d.Status)
	}
	other.Change(d.Receipt, adapters.Release, status)
	q.Change(only(q, "a1").Receipt, adapters.Dead, status)
	other.Change(only(other, "a2").Receipt, adapters.Delete, nil)
	q.Change(only(q, "a3").Receipt, adapters.Delete, nil)
	q.Change(q.Dead("a1").Receipt, adapters.Retry, nil)
	q.Change(only(q, "a1").Receipt, adapters.Delete, nil)
	if c := q.Counts(); c.Ready+c.Delayed+c.Running+c.Dead != 0 {
		t.Errorf("something is left: %+v", c)
	}
	q.Add(in("a", "a1")) // SQS must not take it for a repeat
	only(q, "a1")
}
