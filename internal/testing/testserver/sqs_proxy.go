package testserver

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// SQSProxyOptions selects the documented behaviour of SQS that an [SQSProxy] adds to
// moto. The functions may be nil, and are called concurrently.
type SQSProxyOptions struct {
	// CountLag freezes a queue's approximate counts until this long after its last change.
	CountLag time.Duration
	// MaxVisibility replaces the 12-hour limit on the total visibility timeout.
	MaxVisibility time.Duration
	// MissReceive reports whether a ReceiveMessage returns nothing, whatever the queue holds.
	MissReceive func(*SQSRequest) bool
	// FailRequest returns the error with which a request is rejected, or nil.
	FailRequest func(*SQSRequest) *SQSError
	// FailEntry returns the error of one entry of a batch request, or nil.
	FailEntry func(*SQSRequest, *SQSEntry) *SQSError
	// FailResponse returns the error that replaces the response to an applied request, or nil.
	FailResponse func(*SQSRequest) *SQSError
}

// NewUnreliableSQS returns options under which counts lag, every other short poll is
// empty, and some requests and batch entries fail. Each fails once only, so one retry succeeds.
func NewUnreliableSQS() SQSProxyOptions {
	const throttlePeriod, entryFailurePeriod = 13, 5
	var shortPollCount, requestCount, entryCount atomic.Int64
	var failedEntries sync.Map
	return SQSProxyOptions{
		CountLag:    time.Second,
		MissReceive: func(r *SQSRequest) bool { return r.IsShortPoll() && shortPollCount.Add(1)%2 == 1 },
		FailRequest: func(r *SQSRequest) *SQSError {
			if !r.IsRetry && requestCount.Add(1)%throttlePeriod == 0 {
				return SQSThrottled
			}
			return nil
		},
		FailEntry: func(r *SQSRequest, entry *SQSEntry) *SQSError {
			if entryCount.Add(1)%entryFailurePeriod != 0 {
				return nil
			}
			key := [...]any{r.QueueName, entry.ID, entry.ReceiptHandle, len(entry.MessageBody)}
			if _, hasFailed := failedEntries.LoadOrStore(key, true); hasFailed {
				return nil
			}
			return SQSInternalError
		},
	}
}

// SQSError is the error of a request or of a batch entry.
type SQSError struct {
	Code, Message string
	SenderFault   bool
}

// Errors that SQS documents.
var (
	SQSThrottled     = &SQSError{"RequestThrottled", "Rate exceeded", true}
	SQSAccessDenied  = &SQSError{"AccessDenied", "Access to the resource is denied.", true}
	SQSInternalError = &SQSError{"InternalError", "We encountered an internal error. Please try again.", false}
	// SQSQueueHidden is how GetQueueUrl rejects a caller with no permission on the queue.
	SQSQueueHidden = &SQSError{"QueueDoesNotExist", "The specified queue does not exist or you do not have access to it.", true}
)

// SQSRequest is a decoded request of any action.
type SQSRequest struct {
	Action string `json:"-"`
	// IsRetry is set if the SDK has sent the request before.
	IsRetry bool `json:"-"`
	// QueueName and Account are also set for an action that takes QueueURL.
	QueueName           string
	Account             string `json:"QueueOwnerAWSAccountId"`
	QueueURL            string `json:"QueueUrl"`
	MaxNumberOfMessages int
	WaitTimeSeconds     int
	VisibilityTimeout   int
	Entries             []*SQSEntry

	original *http.Request
	body     []byte
}

// IsShortPoll reports whether r is a ReceiveMessage that samples only some of SQS's servers.
func (r *SQSRequest) IsShortPoll() bool {
	return r.Action == "ReceiveMessage" && r.WaitTimeSeconds == 0
}

// SQSEntry is an entry of any batch request.
type SQSEntry struct {
	ID                string                  `json:"Id"`
	MessageBody       string                  `json:",omitzero"`
	GroupID           string                  `json:"MessageGroupId,omitzero"`
	DeduplicationID   string                  `json:"MessageDeduplicationId,omitzero"`
	MessageAttributes map[string]sqsAttribute `json:",omitzero"`
	DelaySeconds      int                     `json:",omitzero"`
	ReceiptHandle     string                  `json:",omitzero"`
	VisibilityTimeout *int                    `json:",omitzero"`
}

type sqsAttribute struct {
	DataType    string
	StringValue string `json:",omitzero"`
	BinaryValue []byte `json:",omitzero"`
}

// SQSProxy forwards requests to moto, and enforces the rules of SQS that moto lacks:
// size and character limits, the visibility limit counted from the receive, expiry of
// FIFO receipt handles, deduplication after a delete, and other accounts' queues.
type SQSProxy struct {
	// URL is the backend's url, with dummy credentials, and Endpoint the proxy's own.
	URL, Endpoint string

	t        testing.TB
	options  SQSProxyOptions
	upstream string

	mu            sync.Mutex
	queues        map[string]*sqsQueueState
	requestCounts map[string]int
}

// NewSQSProxy starts a proxy for the moto server at backendURL. It lasts as long as the test.
func NewSQSProxy(t testing.TB, backendURL string, options SQSProxyOptions) *SQSProxy {
	t.Helper()
	parsed, err := url.Parse(backendURL)
	if err != nil {
		t.Fatal(err)
	}
	options.MaxVisibility = cmp.Or(options.MaxVisibility, sqsMaxVisibility)
	p := &SQSProxy{
		t: t, options: options, upstream: parsed.Query().Get("endpoint"),
		queues: map[string]*sqsQueueState{}, requestCounts: map[string]int{},
	}
	server := httptest.NewServer(http.HandlerFunc(p.serveRequest))
	t.Cleanup(server.Close)
	p.URL, p.Endpoint = strings.Replace(backendURL, p.upstream, server.URL, 1), server.URL
	return p
}

// CountRequests returns how many requests of an action have arrived.
func (p *SQSProxy) CountRequests(action string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requestCounts[action]
}

func (p *SQSProxy) serveRequest(w http.ResponseWriter, original *http.Request) {
	body, err := io.ReadAll(original.Body)
	if err != nil {
		return // the client has disconnected
	}
	r := &SQSRequest{
		Action:   strings.TrimPrefix(original.Header.Get("X-Amz-Target"), "AmazonSQS."),
		IsRetry:  !strings.Contains(original.Header.Get("Amz-Sdk-Request"), "attempt=1;"),
		original: original, body: body,
	}
	p.decode(body, r)
	if r.QueueURL != "" {
		r.QueueName, r.Account = path.Base(r.QueueURL), path.Base(path.Dir(r.QueueURL))
	}
	p.mu.Lock()
	p.requestCounts[r.Action]++
	p.mu.Unlock()

	response := applyHook(p.options.FailRequest, r)
	if response == nil {
		response = p.applyRequest(r)
		response = cmp.Or(applyHook(p.options.FailResponse, r), response)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.WriteHeader(response.status)
	_, _ = w.Write(response.body) // fails only if the client has disconnected
}

type sqsResponse struct {
	status int
	body   []byte
}

func applyHook(hook func(*SQSRequest) *SQSError, r *SQSRequest) *sqsResponse {
	if hook == nil {
		return nil
	}
	return newErrorResponse(hook(r))
}

// newErrorResponse returns nil for a nil failure.
func newErrorResponse(failure *SQSError) *sqsResponse {
	if failure == nil {
		return nil
	}
	status := http.StatusInternalServerError
	if failure.SenderFault {
		status = http.StatusBadRequest
	}
	return &sqsResponse{status, fmt.Appendf(nil, `{"__type":"com.amazonaws.sqs#%s","message":%q}`, failure.Code, failure.Message)}
}

func newEmptyResponse() *sqsResponse { return &sqsResponse{http.StatusOK, []byte("{}")} }

// forward sends r to moto with the given body.
func (p *SQSProxy) forward(r *SQSRequest, body []byte) *sqsResponse {
	request, err := http.NewRequestWithContext(r.original.Context(), http.MethodPost, p.upstream, bytes.NewReader(body))
	if err != nil {
		return &sqsResponse{http.StatusBadGateway, []byte(err.Error())}
	}
	request.Header = r.original.Header.Clone()
	if r.Account != "" {
		request.Header.Set("X-Moto-Account-Id", r.Account)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return &sqsResponse{http.StatusBadGateway, []byte(err.Error())}
	}
	return &sqsResponse{response.StatusCode, body}
}

func (p *SQSProxy) decode(data []byte, value any) {
	if err := json.Unmarshal(data, value); err != nil {
		p.t.Errorf("SQS proxy: decode %.200q: %v", data, err)
	}
}

// setMember returns a JSON object with one member replaced.
func (p *SQSProxy) setMember(object []byte, name string, value any) []byte {
	members := map[string]jsontext.Value{}
	p.decode(object, &members)
	var err error
	if members[name], err = json.Marshal(value); err == nil {
		object, err = json.Marshal(members)
	}
	if err != nil {
		p.t.Errorf("SQS proxy: encode member %q: %v", name, err)
	}
	return object
}
