package testserver

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// The limits that SQS documents.
const (
	sqsMaxMessageBytes     = 1 << 20 // also of a whole batch
	sqsMaxAttributes       = 10
	sqsMaxIDBytes          = 128
	sqsMaxVisibility       = 12 * time.Hour
	sqsDeduplicationWindow = 5 * time.Minute
)

// sqsQueueState is what the proxy has observed of one queue. SQSProxy.mu guards it.
type sqsQueueState struct {
	isFIFO         bool
	reportedCounts map[string]string
	changedAt      time.Time
	// changed is closed and replaced at each change.
	changed chan struct{}
	// receipts is keyed by receipt handle, and sentAt by deduplication id.
	receipts map[string]sqsReceipt
	sentAt   map[string]time.Time
}

type sqsReceipt struct{ requestedAt, visibleAt time.Time }

func (q *sqsQueueState) recordChange() {
	close(q.changed)
	q.changed, q.changedAt = make(chan struct{}), time.Now()
}

// updateQueue calls update, under the lock, with the state of r's queue.
func (p *SQSProxy) updateQueue(r *SQSRequest, update func(*sqsQueueState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := r.Account + "/" + r.QueueName
	if p.queues[key] == nil {
		p.queues[key] = &sqsQueueState{
			isFIFO: strings.HasSuffix(r.QueueName, ".fifo"), changed: make(chan struct{}),
			reportedCounts: map[string]string{}, receipts: map[string]sqsReceipt{}, sentAt: map[string]time.Time{},
		}
	}
	update(p.queues[key])
}

func (p *SQSProxy) applyRequest(r *SQSRequest) *sqsResponse {
	switch {
	case r.Action == "ReceiveMessage":
		return p.receiveMessages(r)
	case r.Action == "GetQueueAttributes":
		return p.getAttributes(r)
	case len(r.Entries) > 0:
		return p.applyBatch(r)
	}
	return p.forward(r, r.body)
}

func (p *SQSProxy) getAttributes(r *SQSRequest) *sqsResponse {
	response := p.forward(r, r.body)
	if response.status != http.StatusOK || p.options.CountLag == 0 {
		return response
	}
	var result struct{ Attributes map[string]any }
	p.decode(response.body, &result)
	p.updateQueue(r, func(q *sqsQueueState) {
		for name, value := range result.Attributes {
			if !strings.HasPrefix(name, "ApproximateNumberOf") {
				continue
			}
			if time.Since(q.changedAt) >= p.options.CountLag {
				q.reportedCounts[name] = fmt.Sprint(value)
			}
			result.Attributes[name] = cmp.Or(q.reportedCounts[name], "0")
		}
	})
	response.body = p.setMember(response.body, "Attributes", result.Attributes)
	return response
}

// receiveMessages implements the long poll of a FIFO queue itself, because moto spins
// while a message group is blocked and serves no other request meanwhile.
func (p *SQSProxy) receiveMessages(r *SQSRequest) *sqsResponse {
	const pollInterval = 250 * time.Millisecond
	if p.options.MissReceive != nil && p.options.MissReceive(r) {
		return newEmptyResponse()
	}
	requestedAt, body := time.Now(), r.body
	deadline := requestedAt
	if strings.HasSuffix(r.QueueName, ".fifo") {
		body, deadline = p.setMember(body, "WaitTimeSeconds", 0), deadline.Add(time.Duration(r.WaitTimeSeconds)*time.Second)
	}
	for {
		var changed chan struct{}
		p.updateQueue(r, func(q *sqsQueueState) { changed = q.changed })
		response := p.forward(r, body)
		if response.status != http.StatusOK || p.recordReceipts(r, response, requestedAt) > 0 || time.Now().After(deadline) {
			return response
		}
		select {
		case <-changed:
		case <-time.After(pollInterval):
		}
	}
}

// recordReceipts returns the number of messages in response.
func (p *SQSProxy) recordReceipts(r *SQSRequest, response *sqsResponse, requestedAt time.Time) int {
	var result struct {
		Messages []struct{ ReceiptHandle string }
	}
	p.decode(response.body, &result)
	p.updateQueue(r, func(q *sqsQueueState) {
		for _, m := range result.Messages {
			q.receipts[m.ReceiptHandle] = sqsReceipt{requestedAt, time.Now().Add(time.Duration(r.VisibilityTimeout) * time.Second)}
			q.recordChange()
		}
	})
	return len(result.Messages)
}

type sqsFailedEntry struct {
	ID string `json:"Id"`
	SQSError
}

// applyBatch forwards the entries that neither fail nor are deduplicated.
func (p *SQSProxy) applyBatch(r *SQSRequest) *sqsResponse {
	totalBytes := 0
	for _, entry := range r.Entries {
		totalBytes += entry.countBytes()
	}
	if totalBytes > sqsMaxMessageBytes {
		return newErrorResponse(&SQSError{"BatchRequestTooLong", fmt.Sprintf("You have sent %d bytes.", totalBytes), true})
	}
	var accepted []*SQSEntry
	var failed []sqsFailedEntry
	for _, entry := range r.Entries {
		var failure *SQSError
		if p.options.FailEntry != nil {
			failure = p.options.FailEntry(r, entry)
		}
		isDuplicate := false
		p.updateQueue(r, func(q *sqsQueueState) {
			failure = cmp.Or(failure, entry.validateMessage(), q.validateReceipt(entry, p.options.MaxVisibility))
			isDuplicate = time.Since(q.sentAt[entry.DeduplicationID]) < sqsDeduplicationWindow
		})
		if failure != nil {
			failed = append(failed, sqsFailedEntry{entry.ID, *failure})
		} else if !isDuplicate {
			accepted = append(accepted, entry)
		}
	}
	response := p.forwardEntries(r, accepted)
	if response.status == http.StatusOK && failed != nil {
		var result struct{ Failed []sqsFailedEntry }
		p.decode(response.body, &result)
		response.body = p.setMember(response.body, "Failed", append(failed, result.Failed...))
	}
	return response
}

func (p *SQSProxy) forwardEntries(r *SQSRequest, entries []*SQSEntry) *sqsResponse {
	// Moto counts its own 12-hour limit from the send, so it is given less than that.
	const maxForwardedSeconds = 11 * 60 * 60
	if len(entries) == 0 {
		return newEmptyResponse()
	}
	for _, entry := range entries {
		if entry.VisibilityTimeout != nil {
			entry.VisibilityTimeout = new(min(*entry.VisibilityTimeout, maxForwardedSeconds))
		}
	}
	body := r.body // re-encoding large messages is slow under the race detector
	if len(entries) < len(r.Entries) || r.Action != "SendMessageBatch" {
		body = p.setMember(body, "Entries", entries)
	}
	response := p.forward(r, body)
	if response.status == http.StatusOK {
		p.updateQueue(r, func(q *sqsQueueState) { q.recordEntries(entries) })
	}
	return response
}

func (q *sqsQueueState) recordEntries(entries []*SQSEntry) {
	for _, entry := range entries {
		if entry.DeduplicationID != "" {
			q.sentAt[entry.DeduplicationID] = time.Now()
		}
		if receipt, ok := q.receipts[entry.ReceiptHandle]; ok && entry.VisibilityTimeout != nil {
			receipt.visibleAt = time.Now().Add(time.Duration(*entry.VisibilityTimeout) * time.Second)
			q.receipts[entry.ReceiptHandle] = receipt
		}
	}
	q.recordChange()
}

func (q *sqsQueueState) validateReceipt(entry *SQSEntry, maxVisibility time.Duration) *SQSError {
	receipt, ok := q.receipts[entry.ReceiptHandle]
	isExpired := time.Now().After(receipt.visibleAt)
	switch {
	case !ok:
	case isExpired && q.isFIFO:
		return newParameterError("ReceiptHandle", "The receipt handle has expired.")
	case entry.VisibilityTimeout == nil:
	case isExpired:
		return &SQSError{"MessageNotInflight", "The message is not in flight.", true}
	case time.Since(receipt.requestedAt)+time.Duration(*entry.VisibilityTimeout)*time.Second > maxVisibility:
		return newParameterError("VisibilityTimeout", "Total VisibilityTimeout for the message is beyond the limit.")
	}
	return nil
}

func (e *SQSEntry) countBytes() int {
	size := len(e.MessageBody)
	for name, attribute := range e.MessageAttributes {
		size += len(name) + len(attribute.DataType) + len(attribute.StringValue) + len(attribute.BinaryValue)
	}
	return size
}

func (e *SQSEntry) validateMessage() *SQSError {
	isForbidden := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\r", r) || r == 0xFFFE || r == 0xFFFF }
	switch {
	case strings.ContainsFunc(e.MessageBody, isForbidden):
		return &SQSError{"InvalidMessageContents", "Invalid binary character in the message body.", true}
	case len(e.MessageAttributes) > sqsMaxAttributes:
		return newParameterError("MessageAttributes", "Too many message attributes.")
	case len(e.GroupID) > sqsMaxIDBytes:
		return newParameterError("MessageGroupId", "The id is too long.")
	case len(e.DeduplicationID) > sqsMaxIDBytes:
		return newParameterError("MessageDeduplicationId", "The id is too long.")
	}
	return nil
}

func newParameterError(parameter, reason string) *SQSError {
	return &SQSError{"InvalidParameterValue", fmt.Sprintf("Value for parameter %s is invalid. Reason: %s", parameter, reason), true}
}
