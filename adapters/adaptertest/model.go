package adaptertest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var modelChecks = checks{"RandomOperationsMatchAModel": matchesModel}

// seedVariable names the environment variable that picks another run of the model.
const seedVariable = "HOSTLER_TEST_SEED"

// modelJob is what the reference knows of a stored job.
type modelJob struct {
	adapters.Push
	state  job.State
	status []byte
	// turn orders ready jobs of one priority. Jobs with the same turn may come in any order.
	turn int
	// epoch counts the claims and changes that have spent the job's receipts.
	epoch int
}

// modelReceipt is a receipt, stale or not, and the process that got it.
type modelReceipt struct {
	adapters.Receipt
	owner *fixture
	job   *modelJob
	epoch int
}

func (r modelReceipt) holds() bool { return r.epoch == r.job.epoch }

// model drives two processes with random operations. Nothing in it depends on
// time: every delay and lease is either none or long.
type model struct {
	*fixture
	random   *rand.Rand
	jobs     map[string]*modelJob
	receipts []modelReceipt
	turns    int
	history  []string
}

func matchesModel(f *fixture) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv(seedVariable), "1"), 10, 64)
	f.ok(err)
	m := &model{random: rand.New(rand.NewPCG(seed, 0)), jobs: map[string]*modelJob{}}
	defer func() {
		if f.Failed() {
			f.Logf("with %s=%d, the last operations were:\n%s", seedVariable, seed, strings.Join(m.history[max(len(m.history)-30, 0):], "\n"))
		}
	}()
	steps := 400
	if !f.limits.Browse {
		steps = 80
	}
	processes := []*fixture{f, f.other()}
	operations := []func(){m.pushSome, m.pushSome, m.claimNext, m.claimNext, m.settleSome, m.settleSome, m.settleSome, m.extendOne, m.listOne}
	for range steps {
		m.fixture = pick(m, processes...)
		pick(m, operations...)()
		m.compareCounts()
	}
}

func pick[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func (m *model) note(format string, args ...any) {
	m.history = append(m.history, fmt.Sprintf(format, args...))
}

func (m *model) inState(state job.State) []*modelJob {
	return slices.DeleteFunc(slices.Collect(maps.Values(m.jobs)), func(j *modelJob) bool { return j.state != state })
}

// conflict returns the error for a job that needs the key.
func (m *model) conflict(key string) error {
	for _, j := range m.jobs {
		if key != "" && j.Unique == key && !j.state.Final() {
			return heldBy(j.ID)
		}
	}
	return nil
}

func (m *model) randomJob() job.Job {
	m.turns++
	j := job.Job{ID: fmt.Sprint("job", m.turns), Payload: fmt.Append(nil, m.turns)}
	if m.limits.IDs {
		j.ID = pick(m, j.ID, fmt.Sprint("id", m.random.IntN(12)))
	}
	if m.limits.Unique {
		j.Unique = pick(m, "", "", "k1", "k2", "k3")
	}
	if m.limits.Priority {
		j.Priority = pick(m, 0, 0, 5, -5)
	}
	if m.limits.Delay {
		j.Delay = pick(m, 0, 0, 0, 0, long)
	}
	return j
}

func (m *model) pushSome() {
	var pushes []adapters.Push
	var wants []error
	for range 1 + m.random.IntN(3) {
		p := m.encode(m.randomJob())
		want := m.conflict(p.Unique)
		if m.jobs[p.ID] != nil {
			want = adapters.ErrDuplicate
		}
		if want == nil {
			m.jobs[p.ID] = &modelJob{Push: p, state: waiting(p.Delay > 0), turn: m.turns}
		}
		m.note("push %s key=%q priority=%d delay=%s: %v", p.ID, p.Unique, p.Priority, p.Delay, want)
		pushes, wants = append(pushes, p), append(wants, want)
	}
	tick()
	m.pushGives(pushes, wants...)
}

func waiting(delayed bool) job.State {
	if delayed {
		return job.Delayed
	}
	return job.Ready
}

func (m *model) claimNext() {
	c := adapters.Claim{Max: 1 + m.random.IntN(4), LIFO: m.limits.LIFO && m.random.IntN(4) == 0}
	m.note("claim %d lifo=%t", c.Max, c.LIFO)
	if len(m.inState(job.Ready)) == 0 {
		m.wantNoneReady()
		return
	}
	var brief []modelReceipt
	for _, d := range m.claimSome(c) {
		m.note("  got %s", d.ID)
		j := m.jobs[d.ID]
		m.want(j != nil && j.state == job.Ready, "claimed %q, which is not ready", d.ID)
		for _, other := range m.inState(job.Ready) {
			m.want(!m.comesBefore(other, j, c.LIFO), "claimed %q ahead of %q", j.ID, other.ID)
		}
		m.wantJob(d, j.Push, j.status)
		m.want(d.Lapses == 0, "%q has %d lapses", d.ID, d.Lapses)
		j.state = job.Running
		j.epoch++
		if r := m.keep(d.Receipt); d.Lease < m.longLease() {
			brief = append(brief, r)
		}
	}
	// A server that grants its own short lease would not wait for a later step.
	m.apply(brief)
}

func (m *model) comesBefore(a, b *modelJob, lifo bool) bool {
	if a.Priority != b.Priority {
		return a.Priority > b.Priority
	}
	// A server that cannot edit a job gives it a new place with each new status.
	return m.limits.Ordered && m.limits.Browse && a.turn != b.turn && a.turn < b.turn != lifo
}

func (m *model) keep(receipt adapters.Receipt) modelReceipt {
	j := m.jobs[receipt.ID]
	r := modelReceipt{Receipt: receipt, owner: m.fixture, job: j, epoch: j.epoch}
	m.receipts = append(m.receipts, r)
	return r
}

// draw picks up to n of this process's recent receipts, each for a different job.
func (m *model) draw(n int) (drawn []modelReceipt) {
	const recent = 12
	for _, r := range slices.Backward(m.receipts[max(len(m.receipts)-recent, 0):]) {
		repeated := slices.ContainsFunc(drawn, func(d modelReceipt) bool { return d.ID == r.ID })
		wanted := r.holds() && m.random.IntN(3) > 0 || m.limits.Fenced && m.random.IntN(8) == 0
		if wanted && r.owner == m.fixture && !repeated && len(drawn) < n {
			drawn = append(drawn, r)
		}
	}
	return drawn
}

func (m *model) settleSome() { m.apply(m.draw(1 + m.random.IntN(4))) }

func (m *model) apply(receipts []modelReceipt) {
	m.turns++
	var batch []adapters.Change
	var wants []error
	keys := map[string]bool{}
	for _, r := range receipts {
		// The contract does not order the changes of a batch, so none depends on another.
		if m.limits.Browse && r.job.Unique != "" && keys[r.job.Unique] {
			continue
		}
		keys[r.job.Unique] = true
		c := m.randomChange(r)
		want := m.predict(r, c)
		m.note("settle %s action=%d delay=%s drop=%t: %v", c.ID, c.Action, c.Delay, c.DropBody, want)
		batch, wants = append(batch, c), append(wants, want)
	}
	if len(batch) > 0 {
		tick()
		m.settleGives(batch, wants...)
	}
}

func (m *model) randomChange(r modelReceipt) adapters.Change {
	actions := []adapters.Action{adapters.Delete}
	if r.job.Body != nil {
		actions = append(actions, adapters.Retry, adapters.Dead)
	}
	if r.job.state == job.Running {
		actions = append(actions, adapters.Release, adapters.Done)
	}
	c := adapters.Change{Receipt: r.Receipt, Action: pick(m, actions...), Status: pick(m, nil, status(m.turns))}
	switch c.Action {
	case adapters.Retry:
		c.Delay = pick(m, 0, 0, long)
	case adapters.Done:
		c.Delay, c.DropBody = long, pick(m, true, false)
	}
	return c
}

// predict applies a change to the reference and returns the error that it should give.
func (m *model) predict(r modelReceipt, c adapters.Change) error {
	j := r.job
	if !r.holds() {
		return adapters.ErrStale
	}
	if err := m.conflict(j.Unique); err != nil && c.Action == adapters.Retry && j.state.Final() {
		return err
	}
	j.epoch++
	j.status = c.Status
	switch {
	case c.Action == adapters.Delete || c.Action == adapters.Done && !m.limits.Keep:
		delete(m.jobs, j.ID)
	case c.Action == adapters.Release:
		j.state = job.Ready
	case c.Action == adapters.Retry:
		j.state, j.turn = waiting(c.Delay > 0), m.turns
	case c.Action == adapters.Dead:
		j.state = job.Dead
	default:
		j.state = job.Done
		if c.DropBody {
			j.Body = nil
		}
	}
	return nil
}

func (m *model) extendOne() {
	for _, r := range m.draw(1) {
		e := adapters.Extension{Receipt: r.Receipt, Status: pick(m, nil, status(m.turns))}
		m.note("extend %s", r.ID)
		switch {
		case !r.holds():
			m.extendGives(e, m.longLease(), adapters.ErrStale)
		case r.job.state == job.Running:
			m.extendGives(e, m.longLease(), nil)
			if e.Status != nil && m.limits.Browse {
				r.job.status = e.Status
			}
		}
	}
}

func (m *model) listOne() {
	state := pick(m, job.States()...)
	if !m.lists(state) {
		state = job.Dead
	}
	m.note("list %s", state)
	var want []string
	for _, j := range m.inState(state) {
		want = append(want, j.ID)
	}
	got := m.list(adapters.Query{State: state, Limit: 2 + m.random.IntN(20), Reverse: pick(m, true, false)})
	m.wantIDs(recordIDs(got), want, false)
	for _, r := range got {
		m.wantBytes("the body of "+r.ID, r.Body, m.jobs[r.ID].Body)
		m.wantBytes("the status of "+r.ID, r.Status, m.jobs[r.ID].status)
		if m.limits.Browse && m.random.IntN(len(got)) < 4 {
			m.keep(r.Receipt)
		}
	}
	if !m.limits.Browse && len(got) > 0 {
		// The receipt may not outlast this step.
		r := m.record(state, pick(m, slices.Sorted(slices.Values(want))...)).Receipt
		m.apply([]modelReceipt{{Receipt: r, job: m.jobs[r.ID], epoch: m.jobs[r.ID].epoch}})
	}
}

func (m *model) compareCounts() {
	if !m.limits.Browse {
		return // browsing by claim disturbs the counts
	}
	n := func(state job.State) int64 { return int64(len(m.inState(state))) }
	m.wantCounts(adapters.Counts{Ready: n(job.Ready), Delayed: n(job.Delayed), Running: n(job.Running), Done: n(job.Done), Dead: n(job.Dead)})
}
