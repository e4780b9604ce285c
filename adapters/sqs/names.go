package sqs

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/broker"
	"github.com/hostler-dev/hostler/job"
)

const (
	maxName    = 80
	fifoSuffix = ".fifo"
)

var queueName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.fifo)?$`)

// The forms of a source that include its account. They capture the region or host, the
// account and the name.
var (
	queueARN = regexp.MustCompile(`^arn:[a-z-]+:sqs:([a-z0-9-]+):(\d{12}):(.*)$`)
	queueURL = regexp.MustCompile(`^https?://([^/@]+)/(\d{12})/([^/]*)/?$`)
	// hostRegion finds the region in an endpoint such as sqs.eu-west-1.amazonaws.com.
	hostRegion = regexp.MustCompile(`(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.`)
)

// parseMainQueue returns the SQS queue that takes a queue's new jobs.
func parseMainQueue(prefix, region string, options adapters.QueueOptions) (*channel, error) {
	source, field := broker.Source(options)
	if source == "" {
		if name, fifo := strings.CutSuffix(options.Name, fifoSuffix); fifo {
			return &channel{name: ownName(prefix, name) + fifoSuffix}, nil
		}
		return &channel{name: ownName(prefix, options.Name)}, nil
	}
	main, sourceRegion := &channel{name: source, external: true, bare: options.Raw}, region
	if match := queueARN.FindStringSubmatch(source); match != nil {
		sourceRegion, main.account, main.name = match[1], match[2], match[3]
	} else if match := queueURL.FindStringSubmatch(source); match != nil {
		main.account, main.name = match[2], match[3]
		if host := hostRegion.FindStringSubmatch(match[1]); host != nil {
			sourceRegion = host[1]
		}
	}
	switch {
	case len(main.name) > maxName || !queueName.MatchString(main.name):
		return nil, &job.FieldError{Field: field, Problem: fmt.Sprintf(
			`%q is not an SQS queue's URL, ARN or name: a name has up to %d letters, digits, "_" and "-", and may end in %q`, source, maxName, fifoSuffix)}
	case sourceRegion != region:
		return nil, &job.FieldError{Field: field, Problem: fmt.Sprintf("%q is in the region %s, but the backend's url names %s", source, sourceRegion, region)}
	}
	return main, nil
}

// ownName joins a prefix and a queue's name. If SQS cannot hold the result, a hash keeps
// it apart from others. No prefix holds a "-" and no name starts with one, so prefixes
// that end in "--dead" and the like cannot collide with a plain one.
func ownName(prefix, name string) string {
	const room, hashBytes = maxName - len(fifoSuffix), 8
	joined := prefix + "-" + name
	if len(joined) <= room && !strings.Contains(name, ".") {
		return joined
	}
	sum := sha256.Sum256([]byte(name))
	joined = strings.ReplaceAll(joined, ".", "_")
	return fmt.Sprintf("%.*s-%x", room-1-2*hashBytes, joined, sum[:hashBytes])
}
