package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/backoff"
	"github.com/hostler-dev/hostler/internal/batch"
	"github.com/hostler-dev/hostler/internal/clock"
	"github.com/hostler-dev/hostler/job"
)

// The SDK retries requests, but not the entries that fail inside a successful one.
const maxEntryAttempts = 3

var entryBackoff = backoff.Policy{Initial: 50 * time.Millisecond, Max: time.Second, Jitter: 0.2}

// batchCall makes one request for the items with the given indexes, with entryID for
// their ids, and returns the entries that failed.
type batchCall func(ctx context.Context, indexes []int) ([]types.BatchResultErrorEntry, error)

func entryID(index int) *string { return aws.String(strconv.Itoa(index)) }

// batchRun applies a batch of items in as many requests as SQS needs. A failed request
// fails only its own items, so that the caller repeats none that took effect.
type batchRun struct {
	queueName string
	call      batchCall
	// errs has an element for each item. An item whose element is set is not sent.
	errs adapters.Errors
	// sizes is nil unless the items count towards a request's size limit.
	sizes []int

	mu                         sync.Mutex
	successCount, failureCount int
	firstErr                   error
}

// runAll sends every item, in no particular order. It returns an error only if every
// request failed.
func (r *batchRun) runAll(ctx context.Context) error {
	indexes := make([]int, len(r.errs))
	for i := range indexes {
		indexes[i] = i
	}
	r.runConcurrently(ctx, indexes)
	return r.getCallError()
}

// runOrdered is runAll for items that must be stored in order within each of their
// groups. SQS accepts the entries that follow a failed one, so an item is sent only
// after the previous item of its group was stored or permanently rejected.
func (r *batchRun) runOrdered(ctx context.Context, groups []string) error {
	var rounds [][]int
	groupSizes := map[string]int{}
	for i, group := range groups {
		if r.errs[i] != nil {
			continue
		}
		round := groupSizes[group]
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], i)
		groupSizes[group]++
	}
	groupErrs := map[string]error{}
	for _, indexes := range rounds {
		for _, i := range indexes {
			r.errs[i] = groupErrs[groups[i]]
		}
		r.runConcurrently(ctx, indexes)
		for _, i := range indexes {
			if r.errs[i] != nil && !isFieldError(r.errs[i]) && groupErrs[groups[i]] == nil {
				groupErrs[groups[i]] = fmt.Errorf("not sent, because an earlier job of its group failed: %w", r.errs[i])
			}
		}
	}
	return r.getCallError()
}

func (r *batchRun) getCallError() error {
	if r.successCount > 0 {
		return nil
	}
	return r.firstErr
}

func (r *batchRun) runConcurrently(ctx context.Context, indexes []int) {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, request := range r.splitRequests(indexes) {
		group.Go(func() error {
			r.runRequest(ctx, request)
			return nil
		})
	}
	_ = group.Wait() // failures are recorded in r
}

// splitRequests groups the items that have not failed into requests.
func (r *batchRun) splitRequests(indexes []int) (requests [][]int) {
	limit, totalBytes := batch.Limit{Count: maxEntries, Bytes: maxMessage}, 0
	for _, i := range indexes {
		if r.errs[i] != nil {
			continue
		}
		size := 0
		if r.sizes != nil {
			size = r.sizes[i]
		}
		if n := len(requests); n == 0 || !limit.Fits(len(requests[n-1]), totalBytes, size) {
			requests, totalBytes = append(requests, nil), 0
		}
		totalBytes += size
		requests[len(requests)-1] = append(requests[len(requests)-1], i)
	}
	return requests
}

// runRequest sends one request, and retries the entries that failed through the server's fault.
func (r *batchRun) runRequest(ctx context.Context, indexes []int) {
	for attempt := 1; ; attempt++ {
		failed, err := r.callUnlessUnavailable(ctx, indexes)
		var retryable []int
		for _, i := range indexes {
			r.errs[i] = err
			if n := slices.IndexFunc(failed, func(e types.BatchResultErrorEntry) bool { return aws.ToString(e.Id) == *entryID(i) }); n >= 0 {
				r.errs[i] = entryError(failed[n])
				if !failed[n].SenderFault {
					retryable = append(retryable, i)
				}
			}
			if r.errs[i] != nil && !isFieldError(r.errs[i]) && !errors.Is(r.errs[i], adapters.ErrStale) {
				r.errs[i] = fmt.Errorf("%w: %w", adapters.ErrRequestFailed, wrapQueueError(r.queueName, r.errs[i]))
			}
		}
		if len(retryable) == 0 || attempt == maxEntryAttempts || !clock.Sleep(ctx, entryBackoff.Delay(attempt)) {
			return
		}
		indexes = retryable
	}
}

// callUnlessUnavailable makes no request once parallelCalls have failed and none has succeeded.
func (r *batchRun) callUnlessUnavailable(ctx context.Context, indexes []int) ([]types.BatchResultErrorEntry, error) {
	r.mu.Lock()
	isUnavailable, err := r.successCount == 0 && r.failureCount >= parallelCalls, r.firstErr
	r.mu.Unlock()
	if isUnavailable {
		return nil, err
	}
	failed, err := r.call(ctx, indexes)
	for _, entry := range failed {
		if i, parseErr := strconv.Atoi(aws.ToString(entry.Id)); parseErr != nil || !slices.Contains(indexes, i) {
			failed, err = nil, fmt.Errorf("the response reports a failure of the unknown entry %q", aws.ToString(entry.Id))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.successCount++
	} else {
		r.failureCount++
		r.firstErr = cmp.Or(r.firstErr, err)
	}
	return failed, err
}

func isFieldError(err error) bool {
	_, ok := errors.AsType[*job.FieldError](err)
	return ok
}

// getErrorCode returns "" unless err is an error response of SQS.
func getErrorCode(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorCode()
	}
	return ""
}

func entryError(entry types.BatchResultErrorEntry) error {
	code, message := aws.ToString(entry.Code), aws.ToString(entry.Message)
	switch code {
	case "ReceiptHandleIsInvalid", "MessageNotInflight", "AWS.SimpleQueueService.MessageNotInflight":
		return adapters.ErrStale
	case "InvalidParameterValue":
		if strings.Contains(message, "ReceiptHandle") {
			return adapters.ErrStale
		}
	case "InvalidMessageContents":
		return &job.FieldError{Field: "payload", Problem: "was refused by SQS: " + message}
	}
	return &smithy.GenericAPIError{Code: code, Message: message}
}

// orNil keeps the promise that a batch without failures has no errors.
func orNil(errs adapters.Errors) adapters.Errors {
	if slices.ContainsFunc(errs, func(err error) bool { return err != nil }) {
		return errs
	}
	return nil
}
