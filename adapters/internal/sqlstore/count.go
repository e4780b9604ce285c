package sqlstore

import (
	"context"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
)

// tally is a row of {counts}: how one transaction changed a queue. Rows are only
// ever added, so that no writer waits for another, and folded now and then.
type tally [len(tallyColumns)]int64

var tallyColumns = [...]string{"n_delayed", "n_ready", "n_running", "n_done", "n_dead", "arrivals"}

const (
	// arrivals counts the jobs that were pushed, released or retried. Its sum only
	// grows, which is what Watch looks for.
	arrivals = dead + 1
	// foldEvery is how many transactions there are, on average, between folds. They
	// are picked by chance, so that short-lived processes do their share.
	foldEvery = 64
)

func (c *tally) enter(state int64) {
	c[state]++
	if state <= ready {
		c[arrivals]++
	}
}

func (c *tally) shift(from, to int64, n int) {
	c[from] -= int64(n)
	c[to] += int64(n)
}

func (t *tx) tally(q *queue) *tally {
	if t.tallies == nil {
		t.tallies = map[string]*tally{}
	}
	if t.tallies[q.name] == nil {
		t.tallies[q.name] = new(tally)
	}
	return t.tallies[q.name]
}

func (t *tx) writeTallies(tallies map[string]*tally) {
	var queues []string
	for name := range tallies {
		queues = append(queues, name)
	}
	columns := []Column{
		bytesColumn("queue", queues, func(name string) []byte { return []byte(name) }),
		intColumn("token", queues, func(string) int64 { return newToken() }),
	}
	for i, column := range tallyColumns {
		columns = append(columns, intColumn(column, queues, func(name string) int64 { return tallies[name][i] }))
	}
	t.insert("{counts}", columns...)
}

// fold replaces the tallies of each queue by their sum.
func (t *tx) fold() error {
	const maxRows = int64(20_000)
	sums, tokens := map[string]*tally{}, map[string][]int64{}
	t.query(func(r Row) error {
		var name []byte
		var token int64
		var c tally
		if err := r.Scan(&name, &token, &c[0], &c[1], &c[2], &c[3], &c[4], &c[5]); err != nil {
			return err
		}
		tokens[string(name)] = append(tokens[string(name)], token)
		if sum := sums[string(name)]; sum != nil {
			for i := range c {
				c[i] += sum[i]
			}
		}
		sums[string(name)] = &c
		return nil
	}, "SELECT queue, token, "+strings.Join(tallyColumns[:], ", ")+" FROM {counts}{by_primary} ORDER BY token LIMIT ?{skip_locked}", maxRows)
	if err := t.flush(); err != nil {
		return err
	}
	var folded []int64
	for name, rows := range tokens {
		if len(rows) == 1 {
			delete(sums, name)
		} else {
			folded = append(folded, rows...)
		}
	}
	if folded != nil {
		t.exec("{delete} FROM {counts} AS t{by_primary} WHERE token {in_ints} AND arrivals >= 0", folded)
	}
	t.writeTallies(sums)
	return nil
}

// oldestReady steps from each tier to the next, and takes the first job of each.
const oldestReady = `WITH RECURSIVE name (queue) AS (SELECT CAST(? AS {blob})), tiers (tier) AS (
  SELECT CAST(-32768 AS SMALLINT)
  UNION ALL
  SELECT (SELECT j.tier FROM {jobs} AS j{by_place} WHERE j.state = 1 AND j.queue = (SELECT queue FROM name) AND j.tier > tiers.tier ORDER BY j.tier LIMIT 1)
  FROM tiers WHERE tiers.tier IS NOT NULL)
SELECT COALESCE(MIN((SELECT j.at_us FROM {jobs} AS j{by_place} WHERE j.state = 1 AND j.queue = (SELECT queue FROM name) AND j.tier = tiers.tier
  ORDER BY j.at_us LIMIT 1)), 9223372036854775807) FROM tiers`

func (q *queue) Count(ctx context.Context) (adapters.Counts, error) {
	const (
		due  = "FROM {jobs}{by_place} WHERE state = 0 AND queue = ? AND tier = 0 AND at_us <= ?"
		sums = "COALESCE(SUM(n_delayed), 0), COALESCE(SUM(n_ready), 0), COALESCE(SUM(n_running), 0), COALESCE(SUM(n_done), 0), COALESCE(SUM(n_dead), 0)"
	)
	var c adapters.Counts
	var tallies, fallenDue int64
	err := q.store.read(ctx, func(t *tx) error {
		oldest := int64(never)
		earliest := func(r Row) error {
			var at int64
			err := r.Scan(&at)
			oldest = min(oldest, at)
			return err
		}
		if query := q.store.dialect.OldestReady; query != "" {
			t.query(earliest, query, q.key)
		} else {
			t.query(earliest, oldestReady, q.key)
		}
		if err := t.readTime(); err != nil {
			return err
		}
		t.query(earliest, "SELECT at_us "+due+" ORDER BY at_us LIMIT 1", q.key, t.now)
		t.query(Into(&c.Delayed, &c.Ready, &c.Running, &c.Done, &c.Dead, &tallies, &fallenDue),
			"SELECT "+sums+", COUNT(*), (SELECT COUNT(*) "+due+") FROM {counts} WHERE queue = ?", q.key, t.now, q.key)
		err := t.flush()
		c.OldestWait = timeOf(t.now).Sub(timeOf(min(oldest, t.now)))
		return err
	})
	// Callers' own transactions add tallies and never fold them.
	if err == nil && tallies > 16*foldEvery {
		err = q.store.write(ctx, (*tx).fold)
	}
	if err != nil {
		return adapters.Counts{}, err
	}
	c.Delayed, c.Ready, c.Watchers = c.Delayed-fallenDue, c.Ready+fallenDue, adapters.Unknown
	return c, nil
}
