package sqs

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
	"github.com/hostler-dev/hostler/internal/testing/testserver"
)

type (
	proxyOptions = testserver.SQSProxyOptions
	sqsRequest   = testserver.SQSRequest
	sqsEntry     = testserver.SQSEntry
	sqsError     = testserver.SQSError
)

var fifo = adapters.QueueOptions{Name: "orders.fifo"}

// newClient returns a client of the local server in backendURL, with dummy credentials.
func newClient(backendURL string) *awssqs.Client {
	_, endpoint, _ := strings.Cut(backendURL, "endpoint=")
	return awssqs.New(awssqs.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
}

// startProxy points options at a new proxy for moto.
func startProxy(t *testing.T, options *adapters.Options, behaviour proxyOptions) *testserver.SQSProxy {
	proxy := testserver.NewSQSProxy(t, moto.URL, behaviour)
	options.URL = proxy.URL
	return proxy
}

func failIf(condition bool, failure *sqsError) *sqsError {
	if condition {
		return failure
	}
	return nil
}

// newDriver returns a driver that calls configure on each backend that it opens.
func newDriver(configure func(*backend)) adapters.Driver {
	driver := Driver()
	driver.Open = func(options adapters.Options) (adapters.Backend, error) {
		b, err := open(options)
		if err == nil {
			configure(b.(*backend))
		}
		return b, err
	}
	return driver
}

// provisioningBackend creates each external queue that is opened, as its owner would.
type provisioningBackend struct {
	adapters.Backend
	t *testing.T
}

func (b provisioningBackend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	if source, _ := broker.Source(options); source != "" {
		if _, err := newClient(moto.URL).CreateQueue(b.t.Context(), &awssqs.CreateQueueInput{QueueName: &source}); err != nil {
			return nil, err
		}
	}
	return b.Backend.Queue(options)
}

func newProvisioningDriver(t *testing.T) adapters.Driver {
	driver := Driver()
	driver.Open = func(options adapters.Options) (adapters.Backend, error) {
		b, err := open(options)
		return provisioningBackend{b, t}, err
	}
	return driver
}

// disableSDKRetries makes one failed request equivalent to a failure that outlasts the SDK's retries.
func disableSDKRetries(b *backend) { b.maxAttempts = 1 }

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, expected it to contain %q", err, part)
		}
	}
}
