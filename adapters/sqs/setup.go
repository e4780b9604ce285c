package sqs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hostler-dev/hostler/adapters"
)

// target is an SQS queue that exists.
type target struct {
	api        *awssqs.Client
	url        string
	attributes attributes
	// raisedLimit, if not 0, replaces MaximumMessageSize in attributes.
	raisedLimit       atomic.Int64
	isResizeAttempted atomic.Bool
}

type attributes map[string]string

// number is 0 for an attribute that is missing.
func (a attributes) number(name string) int64 {
	n, _ := strconv.ParseInt(a[name], 10, 64)
	return n
}

func missing(err error) bool {
	_, ok := errors.AsType[*types.QueueDoesNotExist](err)
	return ok
}

// find asks the server about the queue, and makes it if it is missing, is
// not external, and create is set.
func (c *channel) find(ctx context.Context, create bool) (*target, error) {
	api, err := c.backend.client(ctx)
	if err != nil {
		return nil, err
	}
	t := &target{api: api}
	in := &awssqs.GetQueueUrlInput{QueueName: &c.name}
	if c.account != "" {
		in.QueueOwnerAWSAccountId = &c.account
	}
	found, err := api.GetQueueUrl(ctx, in)
	switch {
	case err == nil:
		t.url = *found.QueueUrl
	case missing(err) && create && !c.external:
		if t.url, err = c.createQueue(ctx, api); err != nil {
			return nil, err
		}
	default:
		return nil, err
	}
	if t.attributes, err = t.readAttributes(ctx); err != nil {
		return nil, err
	}
	c.known.Store(t)
	return t, nil
}

func (c *channel) createQueue(ctx context.Context, api *awssqs.Client) (url string, err error) {
	settings := c.newAttributes()
	if c.source != nil {
		err := c.source.use(ctx, true, func(source *target) error {
			maps.Copy(settings, getEncryptionAttributes(source.attributes, c.source.account != ""))
			return nil
		})
		if err != nil {
			return "", &sourceError{err}
		}
	}
	created, err := api.CreateQueue(ctx, &awssqs.CreateQueueInput{QueueName: &c.name, Attributes: settings})
	if err != nil {
		return "", err
	}
	return *created.QueueUrl, nil
}

// sourceError is the failure to read the source of a queue that was to be created. It
// names the source, and is not wrapped in the other queue's name.
type sourceError struct{ error }

func (e *sourceError) Unwrap() error { return e.error }

// getEncryptionAttributes returns the attributes that encrypt another queue with the
// source's KMS key. A key id or alias is relative to an account, so qualify makes it an ARN.
func getEncryptionAttributes(source attributes, qualify bool) map[string]string {
	key := source["KmsMasterKeyId"]
	if key == "" {
		return nil
	}
	if queue, err := arn.Parse(source["QueueArn"]); err == nil && qualify && !arn.IsARN(key) && !strings.HasPrefix(key, "alias/aws/") {
		if queue.Service, queue.Resource = "kms", key; !strings.HasPrefix(key, "alias/") {
			queue.Resource = "key/" + key
		}
		key = queue.String()
	}
	inherited := map[string]string{"KmsMasterKeyId": key}
	if period := source["KmsDataKeyReusePeriodSeconds"]; period != "" {
		inherited["KmsDataKeyReusePeriodSeconds"] = period
	}
	return inherited
}

// matchSourceLimit raises the size limit of a retry or dead queue to that of its source.
func (c *channel) matchSourceLimit(ctx context.Context, t *target) error {
	if c.source == nil || t.limit() == maxMessage {
		return nil
	}
	source, err := c.source.find(ctx, false)
	if err != nil || source.limit() <= t.limit() {
		return err
	}
	_, err = t.api.SetQueueAttributes(ctx, &awssqs.SetQueueAttributesInput{
		QueueUrl: &t.url, Attributes: map[string]string{"MaximumMessageSize": strconv.Itoa(source.limit())},
	})
	if err == nil {
		t.raisedLimit.Store(int64(source.limit()))
	}
	return err
}

func (t *target) readAttributes(ctx context.Context) (attributes, error) {
	out, err := t.api.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{
		QueueUrl: &t.url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	return out.Attributes, nil
}

func (c *channel) newAttributes() map[string]string {
	a := map[string]string{"MessageRetentionPeriod": strconv.Itoa(int(maxRetention / time.Second))}
	if c.fifo {
		a["FifoQueue"] = "true"
	}
	return a
}

// use calls do with the queue, and again if that turns out to have been deleted.
func (c *channel) use(ctx context.Context, create bool, do func(*target) error) (err error) {
	t := c.known.Load()
	if t != nil {
		err = do(t)
	}
	if t == nil || missing(err) {
		c.known.Store(nil)
		if t, err = c.find(ctx, create && !c.backend.manual); err == nil {
			err = do(t)
		}
	}
	return c.describeError(err)
}

// describeError adds the queue's name, and the remedy if the queue is missing.
func (c *channel) describeError(err error) error {
	_, isSourceError := errors.AsType[*sourceError](err)
	switch {
	case err == nil || isSourceError:
		return err
	case missing(err) && c.external:
		return fmt.Errorf("SQS queue %q does not exist in %s, or access to it is denied; check source, or create the queue: %w",
			path.Join(c.account, c.name), c.backend.region, err)
	case missing(err) && c.backend.manual:
		return fmt.Errorf("%w: SQS queue %q does not exist; run hostler migrate", adapters.ErrFormat, c.name)
	}
	return wrapQueueError(c.name, err)
}

func wrapQueueError(name string, err error) error { return fmt.Errorf("SQS queue %q: %w", name, err) }

// Migrate creates the queues that Hostler names, and checks that the external ones exist.
func (b *backend) Migrate(ctx context.Context) error {
	for _, c := range b.opened() {
		t, err := c.find(ctx, true)
		if err == nil {
			err = c.matchSourceLimit(ctx, t)
		}
		if err != nil {
			return c.describeError(err)
		}
	}
	return nil
}

// Schema is Migrate as commands for the AWS CLI.
func (b *backend) Schema() string {
	var commands strings.Builder
	for _, c := range b.opened() {
		if c.external {
			fmt.Fprintf(&commands, "# %s must exist. If it has a KmsMasterKeyId, add that to the attributes of its retry and dead queues.\n", c.name)
			continue
		}
		var pairs []string
		a := c.newAttributes()
		for _, name := range slices.Sorted(maps.Keys(a)) {
			pairs = append(pairs, name+"="+a[name])
		}
		fmt.Fprintf(&commands, "aws sqs create-queue --region %s --queue-name=%s --attributes %s\n", b.region, c.name, strings.Join(pairs, ","))
	}
	return commands.String()
}
