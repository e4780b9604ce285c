package beanstalkd

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/beanstalkd/go-beanstalk"

	"github.com/hostler-dev/hostler/adapters/internal/broker"
)

// crowded is a claim after which the next goes to another connection. At each delete,
// the server looks through all the jobs that its connection holds.
const crowded = 500

func (t *tube) Receive(ctx context.Context, request broker.Request) ([]broker.Message, error) {
	c, jobs, err := t.choose(ctx, request)
	if len(jobs) == 0 {
		return nil, err
	}
	defer c.inspecting.Add(-1)
	if request.Chosen != nil && len(jobs) == request.Max {
		request.Chosen()
	}
	messages, err := t.inspect(ctx, c, jobs)
	if err != nil {
		c.close(err) // the only way to free the jobs
	}
	return messages, err
}

// choose reserves jobs on the watcher. If there are any, it raises that one's inspecting.
func (t *tube) choose(ctx context.Context, request broker.Request) (*conn, []reservedJob, error) {
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer t.turn.Release(1)
	if t.closed {
		return nil, nil, errQueueClosed
	}
	if t.watcher == nil || t.watcher.broken() || t.taken >= crowded && t.watcher.holdsJobs() {
		if err := t.changeWatcher(ctx); err != nil {
			return nil, nil, err
		}
	}
	jobs, err := t.reserveReady(ctx, request)
	if err == nil && len(jobs) == 0 && request.Wait > 0 {
		jobs, err = t.await(ctx, request.Wait)
	}
	if err != nil && t.watcher != nil {
		t.watcher.close(err) // it may hold jobs that nobody knows of
	}
	if len(jobs) > 0 {
		t.watcher.inspecting.Add(1)
	}
	t.taken = len(jobs)
	return t.watcher, jobs, err
}

// reserveReady sends reserves in strides that grow while the tube keeps up, so that an
// idle tube costs one command and a full one few round trips.
func (t *tube) reserveReady(ctx context.Context, request broker.Request) (jobs []reservedJob, err error) {
	for size := 0; len(jobs) < request.Max && size <= request.MaxBytes; {
		n := min(max(t.stride, 1), request.Max-len(jobs), (request.MaxBytes-size)/max(t.largest, 1)+1)
		got, err := t.watcher.reserveJobs(ctx, t.name, n, 0)
		if err != nil {
			return nil, err
		}
		t.largest /= 2
		for _, job := range got {
			size += len(job.body)
			t.largest = max(t.largest, len(job.body))
		}
		if jobs = append(jobs, got...); len(got) < n {
			t.stride = len(got)
			break
		}
		t.stride = max(t.stride, 2*n)
	}
	return jobs, nil
}

type reservedJob struct {
	id   uint64
	body []byte
}

// reserveJobs makes c watch only the named tube, and sends count reserves that each wait up to timeout.
func (c *conn) reserveJobs(ctx context.Context, tubeName string, count int, timeout time.Duration) ([]reservedJob, error) {
	tubes, jobs := beanstalk.NewTubeSet(c.client, tubeName), make([]reservedJob, count)
	_, err := c.pipeline(ctx, count, func(i int) (err error) {
		jobs[i].id, jobs[i].body, err = tubes.Reserve(roundUpToSeconds(timeout))
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(jobs, func(job reservedJob) bool { return job.id == unusedJobID }), nil
}

// await waits for one job, on a connection that has no touches or deletes to hold up.
func (t *tube) await(ctx context.Context, wait time.Duration) ([]reservedJob, error) {
	if t.watcher.holdsJobs() {
		if err := t.changeWatcher(ctx); err != nil {
			return nil, err
		}
	}
	return t.watcher.reserveJobs(ctx, t.name, 1, wait)
}

// changeWatcher picks a connection that holds no jobs. Its next reserve starts the watch.
func (t *tube) changeWatcher(ctx context.Context) (err error) {
	const maxSpare = 4
	var spare []*conn
	t.former = slices.DeleteFunc(t.former, func(c *conn) bool {
		switch {
		case c.broken():
		case c.holdsJobs():
			return false
		case len(spare) < maxSpare:
			spare = append(spare, c)
		default:
			c.close(errors.New("it was idle"))
		}
		return true
	})
	var next *conn
	if len(spare) > 0 {
		next, t.former = spare[0], append(t.former, spare[1:]...)
	}
	if old := t.watcher; old != nil && !old.broken() {
		t.former = append(t.former, old)
		_ = t.backend.unwatch(ctx, old) // a failure shows in its leases
	}
	if t.watcher = next; next == nil {
		t.watcher, err = t.backend.dial(ctx)
	}
	return err
}

// inspect asks for what a reserve does not tell: each job's TTR and history.
func (t *tube) inspect(ctx context.Context, c *conn, jobs []reservedJob) ([]broker.Message, error) {
	jobStats := make([]stats, len(jobs))
	_, err := c.pipeline(ctx, len(jobs), func(i int) (err error) {
		jobStats[i], err = c.client.StatsJob(jobs[i].id)
		return err
	})
	if err != nil {
		return nil, err
	}
	now := time.Now()
	messages := make([]broker.Message, 0, len(jobs))
	for i, job := range jobs {
		s := jobStats[i]
		if s.getText("state") != "reserved" { // this process was frozen past the TTR
			continue
		}
		r := &reservation{conn: c, id: job.id, priority: uint32(s.getNumber("pri")), ttr: time.Duration(s.getNumber("ttr")) * time.Second}
		m := broker.Message{
			Handle: r, ID: c.info.instance + "-" + strconv.FormatUint(job.id+sortable, 10), Data: job.body,
			Priority: normalPriority - int(r.priority), Lease: r.ttr, Age: time.Duration(s.getNumber("age")) * time.Second,
			// "timeouts" would miss the reservations that ended with their connection.
			Lapses: int(max(s.getNumber("reserves")-s.getNumber("releases")-s.getNumber("buries")-1, 0)),
		}
		m.Sent = now.Add(-m.Age)
		switch kind, header, content := parseFrame(job.body); {
		case t.bare:
		case kind == whole:
			m.Header, m.Data = header, content
		case kind == split:
			var data []byte
			if data, r.parts, err = joinParts(ctx, c, content); err != nil {
				return nil, err
			} else if r.parts != nil {
				m.Header, m.Data = header, data
			}
		}
		r.hold(now)
		messages = append(messages, m)
	}
	return messages, nil
}

// sortable, added to job ids, gives them one length, so that as text they keep their order.
const sortable = 1e18
