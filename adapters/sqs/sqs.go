// Package sqs is the adapter for Amazon SQS.
//
//	sqs://[KEY:SECRET@]REGION[?endpoint=URL]
//
// The AWS SDK's environment variables and profiles supply whatever the URL omits.
package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/sync/semaphore"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
)

// The limits of SQS.
const (
	maxMessage   = 1 << 20 // and of a whole batch
	maxEntries   = 10
	maxDelay     = 15 * time.Minute
	maxLease     = 12 * time.Hour // from the receive, extensions included
	maxRetention = 14 * 24 * time.Hour
)

const (
	// parallelCalls is how many requests one batch makes at a time.
	parallelCalls = 16
	// maxFIFOPush is low because the jobs of one group take one sequential request each.
	maxFIFOPush = 100
	// longPoll is short because a poll is never called off, so shutdown waits for it.
	longPoll = 2 * time.Second
	// statusReserve is the part of a message that is kept for a job's options and errors.
	statusReserve = 8 << 10
)

// Driver opens sqs:// URLs.
func Driver() adapters.Driver { return adapters.Driver{Schemes: []string{"sqs"}, Open: open} }

type backend struct {
	region, endpoint, prefix string
	user                     *url.Userinfo
	manual                   bool
	queues                   *broker.Queues
	// maxDelay, maxLease and maxAttempts (of the SDK; 0 for its configured number) are
	// fields so that tests need not wait as long.
	maxDelay, maxLease time.Duration
	maxAttempts        int

	// turn guards api and http, which are made on first use.
	turn *semaphore.Weighted
	api  *awssqs.Client
	http *http.Client

	mu sync.Mutex
	// channels has those that the open queues need.
	channels []*channel
	// ceiling is shared by the messages whose lease ceiling is in the latest interval.
	ceiling *leaseCeiling
}

var regionName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,62}$`)

func open(options adapters.Options) (adapters.Backend, error) {
	u, err := adapters.ParseURL(options.URL, "endpoint")
	if err != nil {
		return nil, err
	}
	if !regionName.MatchString(u.Host) || u.Path != "" && u.Path != "/" {
		return nil, errors.New("url needs a region and no path: write sqs://REGION, such as sqs://eu-west-1")
	}
	if secret, _ := u.User.Password(); u.User != nil && (u.User.Username() == "" || secret == "") {
		return nil, errors.New("url has half its credentials: write sqs://KEY:SECRET@REGION, or neither")
	}
	b := &backend{
		region: u.Host, endpoint: u.Query().Get("endpoint"), prefix: cmp.Or(options.Prefix, adapters.DefaultPrefix),
		user: u.User, manual: options.ManualMigrate, maxDelay: maxDelay, maxLease: maxLease, turn: semaphore.NewWeighted(1),
	}
	if u.Query().Has("endpoint") {
		e, err := url.Parse(b.endpoint)
		if err != nil || e.Scheme != "http" && e.Scheme != "https" || e.Host == "" || e.User != nil {
			return nil, errors.New(`url parameter "endpoint" must be http://HOST[:PORT] or https://HOST[:PORT]`)
		}
	}
	if b.queues, err = broker.NewQueues(options); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *backend) client(ctx context.Context) (*awssqs.Client, error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.turn.Release(1)
	if b.api != nil {
		return b.api, nil
	}
	settings, err := b.settings(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	// The SDK's own client cannot be closed, keeps few connections and never times out.
	builder, ok := settings.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		builder = awshttp.NewBuildableClient()
	}
	transport := builder.GetTransport()
	transport.MaxIdleConnsPerHost = 4 * parallelCalls
	b.http = &http.Client{
		Transport: transport, Timeout: time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	b.api = awssqs.NewFromConfig(settings, func(o *awssqs.Options) {
		o.HTTPClient, o.Logger = b.http, logging.Nop{}
		o.RetryMaxAttempts = cmp.Or(b.maxAttempts, o.RetryMaxAttempts)
		if b.endpoint != "" {
			o.BaseEndpoint = &b.endpoint
		}
	})
	return b.api, nil
}

func (b *backend) settings(ctx context.Context) (aws.Config, error) {
	overrides := []func(*config.LoadOptions) error{config.WithRegion(b.region)}
	if secret, ok := b.user.Password(); ok {
		overrides = append(overrides, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(b.user.Username(), secret, "")))
	}
	return config.LoadDefaultConfig(ctx, overrides...)
}

func (b *backend) Queue(options adapters.QueueOptions) (adapters.Queue, error) {
	return b.queues.Open(options, b.describe)
}

func (b *backend) describe(options adapters.QueueOptions) (broker.Server, error) {
	main, err := parseMainQueue(b.prefix, b.region, options)
	if err != nil {
		return broker.Server{}, err
	}
	b.addChannel(main)
	server := broker.Server{
		Main: main, MaxDelay: b.maxDelay, Reserve: statusReserve,
		Limits: adapters.Limits{
			MaxPayload: capacity(maxMessage) - statusReserve, MinLease: time.Second, MaxLease: b.maxLease,
			Delay: !main.fifo, Poll: time.Second, LongPoll: longPoll, Approximate: true,
		},
	}
	if options.Raw {
		server.Limits.MaxPayload = maxMessage
	}
	if main.fifo {
		server.Main, server.Limits.MaxPushCount = fifoChannel{main}, maxFIFOPush
	}
	if options.Raw || main.fifo {
		server.Retry = b.addChannel(&channel{name: ownName(b.prefix+"--retry", options.Name), source: main})
	}
	if b.queues.NeedDeadChannel() {
		server.Dead = b.addChannel(&channel{name: ownName(b.prefix+"--dead", options.Name), source: main, dead: true})
	}
	return server, nil
}

func (b *backend) opened() []*channel {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.channels)
}

func (b *backend) State() adapters.State { return nil }

func (b *backend) Close() error {
	b.queues.Close()
	_ = b.turn.Acquire(context.Background(), 1) // fails only if its context ends
	defer b.turn.Release(1)
	if b.http != nil {
		b.http.CloseIdleConnections()
	}
	return nil
}
