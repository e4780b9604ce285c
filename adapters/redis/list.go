package redis

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var errRawUnlisted = fmt.Errorf("the unfinished jobs of a raw queue cannot be listed: %w", errors.ErrUnsupported)

func (q *queue) List(ctx context.Context, query adapters.Query) (adapters.Page, error) {
	switch {
	case !slices.Contains(job.States(), query.State) && (query.State != "" || query.ID == ""):
		return adapters.Page{}, fmt.Errorf("redis: cannot list jobs in the state %q", query.State)
	case q.raw && query.State != "" && !query.State.Final():
		return adapters.Page{}, errRawUnlisted
	}
	low, high, err := bounds(query)
	if err != nil {
		return adapters.Page{}, err
	}
	page, err := use(ctx, q.backend, func() (adapters.Page, error) {
		for {
			r, _, err := q.run(ctx, listScript, q.keys, string(query.State), query.ID, low, high,
				query.Reverse, min(max(query.Limit, 1), adapters.MaxBatch), adapters.MaxBatchBytes, query.Bare)
			if err != nil {
				return adapters.Page{}, err
			}
			if len(r) > 0 {
				return q.page(ctx, r, query)
			}
		}
	}, nil)
	if err == nil && q.raw && query.State == "" && len(page.Records) == 0 {
		return page, errRawUnlisted
	}
	return page, err
}

// bounds returns the range of an index that query asks for, as ZRANGEBYLEX takes it.
// A cursor is the last entry shown, which need not exist any more.
func bounds(query adapters.Query) (low, high string, err error) {
	after := func(t time.Time) string {
		return string(binary.BigEndian.AppendUint64(nil, uint64(max(t.UnixMilli()+1, 0)))[8-timeSize:])
	}
	low, high = "-", "+"
	if query.State.Final() && !query.After.IsZero() {
		low = "[" + after(query.After)
	}
	if query.State.Final() && !query.Before.IsZero() {
		high = "(" + after(query.Before)
	}
	if query.Cursor == "" {
		return low, high, nil
	}
	entry, err := base64.RawURLEncoding.DecodeString(query.Cursor)
	head := timeSize
	if query.State == job.Ready {
		head = 0
	}
	if err != nil || len(entry) <= head+headSize || len(entry) != head+headSize+int(entry[head+idSizeAt]) {
		return "", "", errors.New("the cursor is malformed; start again from the first page")
	}
	if query.Reverse {
		return low, "(" + string(entry), nil
	}
	return "(" + string(entry), high, nil
}

// page reads the answer of lua/list.lua.
func (q *queue) page(ctx context.Context, r reply, query adapters.Query) (adapters.Page, error) {
	page := adapters.Page{Now: r.time(0), Cursor: base64.RawURLEncoding.EncodeToString(r.bytes(1))}
	rows, blobs := r.list(2), map[int]string{}
	for i := range rows {
		if blob := rows.list(i).text(6); blob != "" {
			blobs[i] = blob
		}
	}
	bodies, err := q.fetch(ctx, blobs)
	if err != nil {
		return page, err
	}
	for i := range rows {
		row := rows.list(i)
		record := adapters.Record{
			Receipt: listedReceipt(row.text(0), row.text(1)), State: job.State(row.text(2)), At: row.time(3),
			Body: q.body(row.text(0), row.text(4), bodies[i]), Status: row.bytes(5),
		}
		settledMeanwhile := blobs[i] != "" && bodies[i] == nil
		if !settledMeanwhile && matches(query, &record) {
			page.Records = append(page.Records, record)
		}
	}
	return page, nil
}

// matches applies the filters that a look-up by id has passed over.
func matches(query adapters.Query, r *adapters.Record) bool {
	inPeriod := r.At.After(query.After) && (query.Before.IsZero() || !r.At.After(query.Before))
	return (query.State == "" || query.State == r.State) && (inPeriod || !r.State.Final())
}
