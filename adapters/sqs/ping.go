package sqs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/adapters"
)

// Ping looks at the queues that have been opened, and creates none.
func (b *backend) Ping(ctx context.Context) (adapters.Health, error) {
	health := adapters.Health{Server: "Amazon SQS in " + b.region}
	channels := b.opened()
	if len(channels) == 0 {
		channels = []*channel{{backend: b, name: b.prefix + "--ping"}}
	}
	for _, c := range channels {
		t, err := c.find(ctx, false)
		if err != nil && !missing(err) {
			return adapters.Health{}, wrapQueueError(c.name, err)
		}
		if t != nil {
			health.Risks = append(health.Risks, risks(c.name, t.attributes)...)
			health.Risks = append(health.Risks, c.compareWithSource(t)...)
		}
	}
	if slices.ContainsFunc(channels, func(c *channel) bool { return c.dead }) {
		health.Risks = append(health.Risks, `SQS deletes dead jobs after 14 days at most; to keep them, name a backend with state = "NAME".`)
	}
	return health, nil
}

func risks(name string, a attributes) (found []string) {
	if retention := time.Duration(a.number("MessageRetentionPeriod")) * time.Second; retention < maxRetention {
		found = append(found, fmt.Sprintf("SQS queue %q deletes jobs, run or not, after %s; set its MessageRetentionPeriod to %d (14 days).",
			name, retention, maxRetention/time.Second))
	}
	if a["RedrivePolicy"] != "" {
		found = append(found, fmt.Sprintf("SQS queue %q has a redrive policy, which moves jobs to where Hostler does not look; remove it.", name))
	}
	return found
}

// compareWithSource returns a risk for each setting that a retry or dead queue should
// share with its source, and does not.
func (c *channel) compareWithSource(t *target) (found []string) {
	if c.source == nil {
		return nil
	}
	source := c.source.known.Load()
	if source == nil {
		return nil
	}
	if t.limit() < source.limit() {
		found = append(found, fmt.Sprintf("SQS queue %q cannot store the largest jobs of %q; set its MaximumMessageSize to %d.",
			c.name, c.source.name, source.limit()))
	}
	if key := source.attributes["KmsMasterKeyId"]; key != "" && t.attributes["KmsMasterKeyId"] == "" {
		found = append(found, fmt.Sprintf("SQS queue %q stores the jobs of %q without its KMS key; set its KmsMasterKeyId to %s.",
			c.name, c.source.name, key))
	}
	return found
}

// CheckAccess implements [adapters.AccessChecker]. It tests each permission with a
// request that is invalid, and so changes nothing if it is authorised.
func (c *channel) CheckAccess(ctx context.Context, consume bool) error {
	t, err := c.find(ctx, false)
	if missing(err) && !c.external && !c.backend.manual {
		// SQS also reports a queue as missing to a caller with no permission on it.
		if err := c.probeCreate(ctx); isDenied(err) {
			return fmt.Errorf("SQS queue %q does not exist or access to it is denied, and it cannot be created: %w", c.name, err)
		}
		return ctx.Err()
	}
	if err != nil {
		return c.describeError(err)
	}
	var denied []string
	probe := func(action string) func(any, error) {
		return func(_ any, probeErr error) {
			if isDenied(probeErr) {
				denied, err = append(denied, action), probeErr
			}
		}
	}
	if !consume || !c.bare { // a host sends nothing to a raw queue's source
		probe("sqs:SendMessage")(t.api.SendMessageBatch(ctx, &awssqs.SendMessageBatchInput{
			QueueUrl: &t.url, Entries: []types.SendMessageBatchRequestEntry{},
		}))
	}
	if consume {
		probe("sqs:ReceiveMessage")(t.api.ReceiveMessage(ctx, &awssqs.ReceiveMessageInput{QueueUrl: &t.url, MaxNumberOfMessages: maxEntries + 1}))
		probe("sqs:DeleteMessage")(t.api.DeleteMessageBatch(ctx, &awssqs.DeleteMessageBatchInput{
			QueueUrl: &t.url, Entries: []types.DeleteMessageBatchRequestEntry{},
		}))
		probe("sqs:ChangeMessageVisibility")(t.api.ChangeMessageVisibilityBatch(ctx, &awssqs.ChangeMessageVisibilityBatchInput{
			QueueUrl: &t.url, Entries: []types.ChangeMessageVisibilityBatchRequestEntry{},
		}))
	}
	if denied != nil {
		return fmt.Errorf("SQS queue %q denies %s: %w", c.name, strings.Join(denied, ", "), err)
	}
	return ctx.Err()
}

func (c *channel) probeCreate(ctx context.Context) error {
	api, err := c.backend.client(ctx)
	if err != nil {
		return err
	}
	settings := c.newAttributes()
	settings["MaximumMessageSize"] = "1" // below the minimum of 1,024
	_, err = api.CreateQueue(ctx, &awssqs.CreateQueueInput{QueueName: &c.name, Attributes: settings})
	return err
}

// isDenied matches AccessDenied, AccessDeniedException and KmsAccessDenied.
func isDenied(err error) bool { return strings.Contains(getErrorCode(err), "AccessDenied") }
