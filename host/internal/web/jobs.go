package web

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/errorgroup"
	"github.com/hostler-dev/hostler/internal/reply"
	"github.com/hostler-dev/hostler/job"
)

const (
	defaultPage = 100
	// briefBytes is how much of a payload or a result the brief form shows.
	briefBytes = 256
)

func (c *call) listJobs() error {
	return c.list(job.State(cmp.Or(c.params.text("state"), string(job.Ready))))
}
func (c *call) listDead() error { return c.list(job.Dead) }

func (c *call) list(state job.State) error {
	query := client.Query{Queue: c.queue, State: state, Reverse: c.params.flag("reverse"), Limit: cmp.Or(c.params.number("limit"), defaultPage)}
	if query.Limit > adapters.MaxBatch {
		return &job.FieldError{Field: "limit", Problem: fmt.Sprintf("must be at most %d; the cursor leads to more", adapters.MaxBatch)}
	}
	filter := c.deadFilter()
	listing := fmt.Sprint(c.queue, "/", state, query.Reverse, filter.IDs)
	var err error
	if query.Cursor, err = openCursor(listing, c.params.text("cursor")); err != nil {
		return err
	}
	search := c.Search
	if len(filter.IDs) > 0 {
		search = c.lookUpDead
	}
	page, err := search(c.ctx, query, filter)
	if err != nil {
		return err
	}
	out := []byte(`{"jobs":[`)
	for i := range page.Jobs {
		if i > 0 {
			out = append(out, ',')
		}
		out = c.appendJob(out, page.Jobs[i])
	}
	cursor := "null"
	if page.Cursor != "" {
		cursor = `"` + sealCursor(listing, page.Cursor) + `"`
	}
	return c.write(http.StatusOK, typeJSON, fmt.Appendf(out, `],"cursor":%s}`+"\n", cursor))
}

// lookUpDead pages through the filter's ids, and passes over those of no dead job.
func (c *call) lookUpDead(ctx context.Context, query client.Query, filter client.DeadFilter) (page client.Page, err error) {
	ids, bytes := filter.IDs, 0
	next, _ := strconv.ParseUint(query.Cursor, 10, 31) // 0 on the first page
	for i := int(next); i < len(ids); i++ {
		if i-int(next) == query.Limit || bytes >= adapters.MaxBatchBytes {
			page.Cursor = strconv.Itoa(i)
			break
		}
		filter.IDs = ids[i : i+1]
		for info, err := range c.DeadJobs(ctx, query.Queue, filter) {
			if err == nil {
				page.Jobs = append(page.Jobs, info)
				bytes += len(info.Payload) + len(info.RawBody) + len(info.Status.Result)
			} else if !errors.Is(err, client.ErrNotFound) {
				return page, err
			}
		}
	}
	return page, nil
}

// sealCursor makes a backend's cursor safe in a URL, and ties it to its listing with a
// checksum, so that a damaged one is the caller's error and not the backend's.
func sealCursor(listing, cursor string) string {
	sum := crc32.ChecksumIEEE([]byte(listing + cursor))
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32([]byte(cursor), sum))
}

func openCursor(listing, sealed string) (string, error) {
	data, _ := base64.RawURLEncoding.DecodeString(sealed) // an error fails the comparison
	cursor := string(data[:max(len(data)-crc32.Size, 0)])
	if sealed != "" && sealCursor(listing, cursor) != sealed {
		return "", &job.FieldError{Field: "cursor", Problem: "is not one that this listing gave; start again without it"}
	}
	return cursor, nil
}

// appendJob writes the brief form if that was asked for. Its extra keys also keep it
// from being enqueued again with a payload that is cut.
func (c *call) appendJob(out []byte, info job.Info) []byte {
	if !c.params.flag("brief") {
		return info.AppendJSON(out)
	}
	s := &info.Status
	payload, result := len(info.Payload), len(s.Result)
	cut := max(payload, result, len(info.RawBody)) > briefBytes
	info.Payload, info.RawBody, s.Result = head(info.Payload), head(info.RawBody), head(s.Result)
	s.Logs, s.Errors = nil, s.Errors[max(len(s.Errors)-1, 0):]
	out = info.AppendJSON(out)
	out = out[:len(out)-1]
	if len(s.Errors) > 0 {
		// A headline is valid UTF-8, so quoting cannot fail.
		out, _ = jsontext.AppendQuote(append(out, `,"headline":`...), errorgroup.ComputeHeadline(s.LastError().Message))
	}
	return fmt.Appendf(out, `,"payload_bytes":%d,"result_bytes":%d,"cut":%t}`, payload, result, cut)
}

// head cuts between characters, so that text is still shown as text.
func head(data []byte) []byte {
	if len(data) <= briefBytes {
		return data
	}
	end := briefBytes
	for end > briefBytes-utf8.UTFMax && !utf8.RuneStart(data[end]) {
		end--
	}
	return data[:end]
}

func (c *call) job() (job.Info, error) { return c.Job(c.ctx, c.queue, c.r.PathValue("id")) }

func (c *call) showJob() error {
	info, err := c.job()
	if err != nil {
		return err
	}
	return c.write(http.StatusOK, typeJSON, append(c.appendJob(nil, info), '\n'))
}

func (c *call) showPayload() error {
	return c.showBytes(func(info *job.Info) []byte { return info.Payload })
}

func (c *call) showResult() error {
	return c.showBytes(func(info *job.Info) []byte { return info.Status.Result })
}

func (c *call) showBytes(pick func(*job.Info) []byte) error {
	info, err := c.job()
	if err != nil {
		return err
	}
	data := pick(&info)
	if len(data) == 0 && (info.BodyDropped || info.RawBody != nil) {
		return &problem{status: http.StatusGone, Code: "gone", Message: "only the job's id was kept, or its body cannot be read"}
	}
	return c.write(http.StatusOK, typeBytes, data)
}

func (c *call) cancelJob() error {
	id := c.r.PathValue("id")
	pending, err := c.Cancel(c.ctx, c.queue, id)
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, reply.Cancelled{Queue: c.queue, ID: id, Pending: pending})
}
