package sqs

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker/brokertest"
	"github.com/hostler-dev/hostler/internal/testing/poll"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
	"github.com/hostler-dev/hostler/job"
)

const otherAccount = "210987654321"

func readAttributes(t *testing.T, name string) attributes {
	t.Helper()
	a, err := (&target{api: newClient(moto.URL), url: name}).readAttributes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func expectNoQueues(t *testing.T, prefix string) {
	t.Helper()
	out, err := newClient(moto.URL).ListQueues(t.Context(), &awssqs.ListQueuesInput{QueueNamePrefix: &prefix})
	if err != nil || len(out.QueueUrls) > 0 {
		t.Errorf("ListQueues returned %+v, %v; expected no queue", out, err)
	}
}

func expectRisk(t *testing.T, q *brokertest.Queue, parts ...string) {
	t.Helper()
	health, err := q.Backend.Ping(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	expectError(t, errors.New(strings.Join(health.Risks, "\n")), parts...)
}

func TestParsesEachFormOfSource(t *testing.T) {
	for _, source := range []string{
		"arn:aws:sqs:eu-west-1:210987654321:mail.fifo",
		"arn:aws-us-gov:sqs:eu-west-1:210987654321:mail.fifo",
		"https://sqs.eu-west-1.amazonaws.com/210987654321/mail.fifo",
		"https://sqs.eu-west-1.amazonaws.com/210987654321/mail.fifo/",
		"https://eu-west-1.queue.amazonaws.com/210987654321/mail.fifo",
		"https://vpce-0a1b-2c3d.sqs.eu-west-1.vpce.amazonaws.com/210987654321/mail.fifo",
		"http://localhost:4566/210987654321/mail.fifo",
	} {
		c, err := parseMainQueue("p", "eu-west-1", adapters.QueueOptions{Name: "q", Source: source})
		if err != nil || c.account != otherAccount || c.name != "mail.fifo" {
			t.Errorf("%s parsed as %+v, %v", source, c, err)
		}
	}
	for source, expected := range map[string]string{
		"arn:aws:sqs:us-east-2:210987654321:mail":                   "region us-east-2",
		"https://sqs.us-gov-west-1.amazonaws.com/210987654321/mail": "region us-gov-west-1",
		"arn:aws:sns:eu-west-1:210987654321:mail":                   "URL, ARN or name",
		"arn:aws:sqs:eu-west-1:210987654321:":                       "URL, ARN or name",
		"https://sqs.eu-west-1.amazonaws.com/mail":                  "URL, ARN or name",
	} {
		_, err := parseMainQueue("p", "eu-west-1", adapters.QueueOptions{Name: "q", Source: source})
		wantField(t, err, "source")
		expectError(t, err, expected)
	}
}

func TestMistypedSourceIsAnErrorAndCreatesNothing(t *testing.T) {
	options := parallel(t)
	name := options.Prefix + "-mistyped"
	for _, queue := range []adapters.QueueOptions{{Name: "q", Source: name}, {Name: "q", Source: name, Raw: true}, {Name: name, Raw: true}} {
		q := brokertest.Open(t, Driver(), options, queue)
		_, pushErr := q.Push(t.Context(), []adapters.Push{q.Encode(job.Job{Payload: []byte("x")})})
		_, claimErr := q.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Minute})
		_, pollErr := q.Claim(t.Context(), adapters.Claim{Max: 1, Lease: time.Minute, Wait: time.Second})
		_, countErr := q.Count(t.Context())
		_, listErr := q.List(t.Context(), adapters.Query{State: job.Dead, Limit: 1})
		for _, err := range []error{pushErr, claimErr, pollErr, countErr, listErr, q.Backend.Migrate(t.Context())} {
			expectError(t, err, `SQS queue "`+name+`" does not exist`, "check source")
		}
		if schema := q.Backend.Schema(); strings.Contains(schema, "--queue-name="+name) {
			t.Errorf("the schema creates the source:\n%s", schema)
		}
	}
	expectNoQueues(t, options.Prefix)
}

func TestRetryAndDeadQueuesInheritTheKMSKey(t *testing.T) {
	options := parallel(t)
	expected := map[string]string{"KmsMasterKeyId": "alias/jobs", "KmsDataKeyReusePeriodSeconds": "600"}
	foreign(t, options.Prefix, expected)
	q := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: "q", Source: options.Prefix, Raw: true})
	q.Try(adapters.Claim{Max: 1}) // creates the retry queue before the source has been read
	if err := q.Backend.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{options.Prefix + "--retry-q", options.Prefix + "--dead-q"} {
		actual := readAttributes(t, name)
		for key, value := range expected {
			if actual[key] != value {
				t.Errorf("%s of %s is %q, expected %q", key, name, actual[key], value)
			}
		}
	}
	foreign(t, options.Prefix+"--dead-older", nil)
	expectRisk(t, q.Reopen(adapters.QueueOptions{Name: "older", Source: options.Prefix}), `--dead-older" stores`, "KmsMasterKeyId to alias/jobs")
}

func TestQualifiesAnotherAccountsKMSKey(t *testing.T) {
	const prefix = "arn:aws:kms:eu-west-1:" + otherAccount + ":"
	for key, expected := range map[string]string{
		"1234abcd": prefix + "key/1234abcd", "alias/jobs": prefix + "alias/jobs", prefix + "key/1": prefix + "key/1",
		"alias/aws/sqs": "alias/aws/sqs", "": "",
	} {
		source := attributes{"KmsMasterKeyId": key, "QueueArn": "arn:aws:sqs:eu-west-1:" + otherAccount + ":mail"}
		if actual := getEncryptionAttributes(source, true)["KmsMasterKeyId"]; actual != expected {
			t.Errorf("%q became %q, expected %q", key, actual, expected)
		}
	}
}

func TestConsumesAnotherAccountsQueue(t *testing.T) {
	options := parallel(t)
	startProxy(t, &options, proxyOptions{})
	owner := awssqs.New(newClient(moto.URL).Options(), awssqs.WithAPIOptions(smithyhttp.SetHeaderValue("X-Moto-Account-Id", otherAccount)))
	created, err := owner.CreateQueue(t.Context(), &awssqs.CreateQueueInput{QueueName: &options.Prefix})
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{*created.QueueUrl, "arn:aws:sqs:us-east-1:" + otherAccount + ":" + options.Prefix} {
		if _, err := owner.SendMessage(t.Context(), &awssqs.SendMessageInput{QueueUrl: created.QueueUrl, MessageBody: &source}); err != nil {
			t.Fatal(err)
		}
		q := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: "q", Source: source, Raw: true})
		q.Change(q.Next().Receipt, adapters.Retry, nil)
		d := q.Next()
		if payload := q.Payload(d.Body); string(payload) != source {
			t.Errorf("the payload is %q, expected %q", payload, source)
		}
		q.Change(d.Receipt, adapters.Delete, nil)
	}
	_, err = brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: "q", Source: options.Prefix}).Count(t.Context())
	expectError(t, err, "does not exist") // in the caller's own account
}

func TestRaisesTheSizeLimitOfRetryAndDeadQueues(t *testing.T) {
	options := parallel(t)
	foreign(t, options.Prefix, nil)
	for _, name := range []string{options.Prefix + "--retry-q", options.Prefix + "--dead-q"} {
		foreign(t, name, map[string]string{"MaximumMessageSize": "1024"})
	}
	q := brokertest.Open(t, Driver(), options, adapters.QueueOptions{Name: "q", Source: options.Prefix, Raw: true})
	expectRisk(t, q, `--dead-q" cannot store`, "MaximumMessageSize to 1048576")
	payload := slices.Repeat([]byte("x"), 5000)
	q.Add(job.Job{Payload: payload})
	q.Change(q.Next().Receipt, adapters.Retry, nil)
	d := q.Next()
	q.Change(d.Receipt, adapters.Dead, nil)
	if actual := q.Payload(q.Dead(d.ID).Body); !slices.Equal(actual, payload) {
		t.Errorf("the dead job has %d bytes, expected %d", len(actual), len(payload))
	}
}

func TestNoticesALoweredSizeLimit(t *testing.T) {
	options := parallel(t)
	api, url := foreign(t, options.Prefix+"-q", nil)
	q := brokertest.Open(t, Driver(), options, plain)
	large := job.Job{Payload: make([]byte, 50_000)}
	q.Add(large)
	_, err := api.SetQueueAttributes(t.Context(), &awssqs.SetQueueAttributesInput{QueueUrl: url, Attributes: map[string]string{"MaximumMessageSize": "20000"}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = q.Push(t.Context(), []adapters.Push{q.Encode(large)})
	expectError(t, err, "InvalidParameterValue")
	wantField(t, q.Offer(large), "payload")
}

func TestEndpointVariablesApplyWithAKeyInTheURL(t *testing.T) {
	backendURL, endpoint, _ := strings.Cut(moto.URL, "?endpoint=")
	for _, variable := range []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_SQS"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, endpoint)
			for url, expected := range map[string]string{backendURL: endpoint, moto.URL + "/explicit": endpoint + "/explicit"} {
				// No request is made, since it would go to AWS if the variable were ignored.
				api, err := brokertest.Open(t, Driver(), adapters.Options{URL: url}, plain).Backend.(*backend).client(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				if actual := aws.ToString(api.Options().BaseEndpoint); actual != expected {
					t.Errorf("the endpoint of %s is %q, expected %q", url, actual, expected)
				}
			}
		})
	}
}

func TestJobThatTheDeadQueueCannotStoreNeverRunsAgain(t *testing.T) {
	options := parallel(t)
	startProxy(t, &options, proxyOptions{FailRequest: func(r *sqsRequest) *sqsError {
		return failIf(r.Action == "SetQueueAttributes", testserver.SQSAccessDenied)
	}})
	api, deadURL := foreign(t, options.Prefix+"--dead-q", map[string]string{"MaximumMessageSize": "1024"})
	q := brokertest.Open(t, newDriver(func(b *backend) { b.maxDelay = time.Second }), options, plain)
	payload, status := slices.Repeat([]byte("x"), 5000), (&job.Status{Attempts: 3}).Encode()
	q.Add(job.Job{ID: "large", Payload: payload})
	q.Change(q.Next().Receipt, adapters.Dead, status)
	claimNothing := func() {
		if deliveries := q.Try(adapters.Claim{Max: 1}); len(deliveries) > 0 {
			t.Fatalf("the dead job %q was delivered", deliveries[0].ID)
		}
	}
	poll.Until(t, "the job is visible", func() bool { return q.Counts().Ready == 1 })
	claimNothing()

	_, err := api.SetQueueAttributes(t.Context(), &awssqs.SetQueueAttributesInput{QueueUrl: deadURL, Attributes: map[string]string{"MaximumMessageSize": "262144"}})
	if err != nil {
		t.Fatal(err)
	}
	poll.Until(t, "the job is in the dead queue", func() bool {
		claimNothing()
		return q.Counts().Dead == 1
	})
	if dead := q.Dead("large"); !slices.Equal(q.Payload(dead.Body), payload) || !slices.Equal(dead.Status, status) {
		t.Errorf("the dead job has %d bytes and the status %q", len(dead.Body), dead.Status)
	}
}

func TestCheckAccessNamesTheQueueAndTheAction(t *testing.T) {
	options := parallel(t)
	type denial struct{ queue, action string }
	var denied atomic.Value
	denied.Store(denial{})
	startProxy(t, &options, proxyOptions{FailRequest: func(r *sqsRequest) *sqsError {
		d := denied.Load().(denial)
		if r.QueueName == d.queue && d.action == "*" && r.Action == "GetQueueUrl" {
			return testserver.SQSQueueHidden
		}
		return failIf(r.QueueName == d.queue && (d.action == "*" || d.action == strings.TrimSuffix(r.Action, "Batch")), testserver.SQSAccessDenied)
	}})
	q := brokertest.Open(t, Driver(), options, fifo)
	checker, ok := q.Queue.(adapters.AccessChecker)
	if !ok {
		t.Fatal("the queue is no AccessChecker")
	}
	if err := checker.CheckAccess(t.Context(), true); err != nil {
		t.Errorf("queues that can be created gave %v", err)
	}
	expectNoQueues(t, options.Prefix)
	if err := q.Backend.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	q.Add(job.Job{})
	main := options.Prefix + "-" + fifo.Name
	for _, queue := range []string{main, ownName(options.Prefix+"--retry", fifo.Name), ownName(options.Prefix+"--dead", fifo.Name)} {
		for _, action := range []string{"*", "GetQueueAttributes", "SendMessage", "ReceiveMessage", "DeleteMessage", "ChangeMessageVisibility"} {
			denied.Store(denial{queue, action})
			expectError(t, checker.CheckAccess(t.Context(), true), `SQS queue "`+queue+`"`, strings.Trim(action, "*"))
			isProducerAction := queue == main && slices.Contains([]string{"*", "GetQueueAttributes", "SendMessage"}, action)
			if err := checker.CheckAccess(t.Context(), false); (err != nil) != isProducerAction {
				t.Errorf("with %s denied on %s, a producer's check gave %v", action, queue, err)
			}
		}
	}
	denied.Store(denial{})
	if err := checker.CheckAccess(t.Context(), true); err != nil {
		t.Error(err)
	}
	if deliveries := q.Try(adapters.Claim{Max: 10}); len(deliveries) != 1 || deliveries[0].Lapses != 0 {
		t.Errorf("after the checks the queue holds %+v, expected one job that was never received", deliveries)
	}
}
