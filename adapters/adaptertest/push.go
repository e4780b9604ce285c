package adaptertest

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/job"
)

var pushChecks = checks{
	"BodiesComeBackByteForByte":      bodiesComeBack,
	"BodiesAreOpaque":                bodiesAreOpaque,
	"LargestBodyComesBack":           largestBody,
	"CallersKeepTheirBuffers":        callersKeepBuffers,
	"IDsAreComparedByteForByte":      idsAreBytes,
	"RepeatedIDAddsNothing":          repeatedID,
	"IDIsTakenInEveryState":          idTakenInEveryState,
	"FullBatchPassesThroughEachCall": fullBatch,
	"FinishedJobsCanBePushed":        finishedPushes,
	"RawQueueWrapsEachMessage":       rawQueue,
	"SourceNamesTheServersQueue":     sourceNamesQueue,
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

// wantClaims claims exactly the given jobs, in any order.
func (f *fixture) wantClaims(pushes []adapters.Push, status []byte) []adapters.Delivery {
	f.Helper()
	got := f.claim(len(pushes))
	f.wantIDs(deliveryIDs(got), pushIDs(pushes), false)
	byID := map[string]adapters.Push{}
	for _, p := range pushes {
		byID[p.ID] = p
	}
	for _, d := range got {
		f.wantJob(d, byID[d.ID], status)
	}
	return got
}

func bodiesComeBack(f *fixture) {
	var pushes []adapters.Push
	for _, payload := range [][]byte{nil, {0}, []byte("\r\n"), []byte(`'"\%_ `), []byte("\xff\xfe é"), noise(4096)} {
		pushes = append(pushes, f.encode(job.Job{Payload: payload, Kind: "kind", Meta: map[string]string{"k": "v"}}))
	}
	f.push(pushes...)
	other := f.other()
	other.settleAll(other.wantClaims(pushes, nil), adapters.Retry)
	f.settleAll(f.wantClaims(pushes, status(1)), adapters.Dead)
	for _, p := range pushes {
		r := f.record(job.Dead, p.ID)
		f.wantBytes("a dead job's body", r.Body, p.Body)
		f.settle(change(r.Receipt, adapters.Retry))
	}
	f.wantClaims(pushes, status(1))
}

func bodiesAreOpaque(f *fixture) {
	f.needs(f.limits.Browse)
	pushes := f.push(
		adapters.Push{ID: "empty", Body: []byte{}}, adapters.Push{ID: "nil"},
		adapters.Push{ID: "zero", Body: []byte{0}}, adapters.Push{ID: "noise", Body: noise(300)},
	)
	for _, d := range f.wantClaims(pushes, nil) {
		f.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Retry, Status: noise(200)})
	}
	f.wantClaims(pushes, noise(200))
}

// pushLargest pushes the largest payload that the server takes, to within a half.
// Only a server that cannot list its jobs may have a limit that it did not declare.
func (f *fixture) pushLargest() adapters.Push {
	for size := cmp.Or(f.limits.MaxPayload, job.MaxPayload); ; size /= 2 {
		p := f.encode(job.Job{Payload: noise(size)})
		errs, err := f.queue.Push(f.ctx, []adapters.Push{p})
		if !isFieldError(errs.At(0)) || f.limits.Browse || size < 32<<10 {
			f.outcomes("Push", 1, errs, err, nil)
			return p
		}
	}
}

func largestBody(f *fixture) {
	p := f.pushLargest()
	d := f.claim(1)[0]
	f.wantJob(d, p, nil)
	f.settle(change(d.Receipt, adapters.Dead))
	r := f.record(job.Dead, p.ID)
	f.wantBytes("the dead job's body", r.Body, p.Body)

	large := job.Status{Attempts: 7, Lost: 2}
	for range job.MaxErrors {
		large.AddError(job.Failure{Message: strings.Repeat("e", job.MaxErrorBytes)})
	}
	for range job.MaxLogLines {
		large.AddLog(job.LogLine{Text: strings.Repeat("l", job.MaxLogLineBytes)})
	}
	if f.limits.Browse {
		large.Result = noise(job.MaxResult)
	}
	f.settle(adapters.Change{Receipt: r.Receipt, Action: adapters.Retry, Status: large.Encode()})
	d = f.claim(1)[0]
	f.wantBytes("the revived job's body", d.Body, p.Body)
	got, err := job.DecodeStatus(d.Status)
	f.ok(err)
	f.want(got.Attempts == 7 && got.Lost == 2, "a large status came back with %d attempts and %d lost, want 7 and 2", got.Attempts, got.Lost)
	f.wantBytes("the result", got.Result, large.Result)
	f.wantNoneReady()
}

func callersKeepBuffers(f *fixture) {
	p := f.jobs(1)[0]
	scratch := p
	scratch.Body = bytes.Clone(p.Body)
	f.push(scratch)
	clear(scratch.Body)
	d := f.claim(1)[0]
	f.wantJob(d, p, nil)
	retry := change(d.Receipt, adapters.Retry)
	f.settle(retry)
	clear(retry.Status)
	clear(d.Body)
	f.wantJob(f.claim(1)[0], p, status(1))
}

// awkwardNames are valid ids and keys that a careless store confuses or mangles.
func awkwardNames() []string {
	return []string{
		"mail", "MAIL", "mail ", " mail", "maíl", "mai\u0301l", "1", "01", "1.0", "a:b", "a/../b", ".", "{a}", "a%", "a_", "a*",
		`'"\`, "日本語🙂", strings.Repeat("x", job.MaxName), strings.Repeat("x", job.MaxName-1) + "y",
	}
}

func idsAreBytes(f *fixture) {
	var pushes []adapters.Push
	for _, id := range awkwardNames() {
		pushes = append(pushes, f.encode(job.Job{ID: id}))
	}
	f.settleAll(f.wantClaims(f.push(pushes...), nil), adapters.Dead)
	if !f.limits.Browse {
		pushes = pushes[:3] // each look-up may have to read every dead job
	}
	for _, p := range pushes {
		f.wantBytes("the body of "+p.ID, f.record(job.Dead, p.ID).Body, p.Body)
	}
}

func repeatedID(f *fixture) {
	f.needs(f.limits.IDs)
	first, second := f.encode(job.Job{ID: "a", Payload: []byte("first")}), f.encode(job.Job{ID: "a", Payload: []byte("second")})
	b, c := f.encode(job.Job{ID: "b"}), f.encode(job.Job{ID: "c"})
	f.pushGives([]adapters.Push{first, second, b}, nil, adapters.ErrDuplicate)
	f.other().pushGives([]adapters.Push{b, c, second}, adapters.ErrDuplicate, nil, adapters.ErrDuplicate)
	f.wantClaims([]adapters.Push{first, b, c}, nil)
	f.wantNoneReady()
	if f.limits.Browse {
		// A call that seemed to fail is repeated, with the same generated ids.
		f.pushGives(f.push(f.jobs(1)...), adapters.ErrDuplicate)
		f.wantCounts(adapters.Counts{Ready: 1, Running: 3})
	}
}

func idTakenInEveryState(f *fixture) {
	f.needs(f.limits.IDs)
	again := func(id string, want error) {
		f.Helper()
		f.pushGives([]adapters.Push{f.encode(job.Job{ID: id})}, want)
	}
	d := f.running(job.Job{ID: "a"})
	again("a", adapters.ErrDuplicate)
	f.settle(change(d.Receipt, adapters.Dead))
	again("a", adapters.ErrDuplicate)

	d = f.running(job.Job{ID: "delayed"})
	f.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Retry, Delay: long})
	again("delayed", adapters.ErrDuplicate)
	if f.limits.Keep {
		d = f.running(job.Job{ID: "done"})
		f.settle(adapters.Change{Receipt: d.Receipt, Action: adapters.Done, Delay: long, DropBody: true})
		again("done", adapters.ErrDuplicate)
	}

	f.settle(change(f.record(job.Dead, "a").Receipt, adapters.Delete))
	f.settle(change(f.running(job.Job{ID: "a", Payload: []byte("new")}).Receipt, adapters.Delete))
	again("a", nil)
}

func fullBatch(f *fixture) {
	n := adapters.MaxBatch
	if !f.limits.Browse {
		n = 35 // several of the server's own batches
	}
	pushes := f.push(f.jobs(n)...)
	got := f.claim(n)
	f.wantIDs(deliveryIDs(got), pushIDs(pushes), f.limits.Ordered)
	var leases []adapters.Extension
	for _, d := range got {
		leases = append(leases, adapters.Extension{Receipt: d.Receipt})
	}
	errs, err := f.queue.Extend(f.ctx, leases, f.longLease())
	f.outcomes("Extend", n, errs, err, nil)
	f.settleAll(got, adapters.Dead)
	f.wantCounts(adapters.Counts{Dead: int64(n)})
	f.wantIDs(recordIDs(f.list(adapters.Query{State: job.Dead})), pushIDs(pushes), false)

	f.pushGives(nil)
	f.settleGives(nil)
	errs, err = f.queue.Extend(f.ctx, nil, f.longLease())
	f.outcomes("Extend", 0, errs, err, nil)
}

func finishedPushes(f *fixture) {
	f.needs(f.backend.State() != nil)
	dead, done := f.encode(job.Job{ID: "dead", Unique: "k"}), f.encode(job.Job{ID: "done", Unique: "k", Delay: long})
	dead.State, dead.Status = job.Dead, status(3)
	done.State, done.Status = job.Done, status(4)
	start := time.Now()
	f.pushGives([]adapters.Push{dead, done, dead}, nil, nil, adapters.ErrDuplicate)
	f.wantNoneReady()
	f.wantCounts(adapters.Counts{Dead: 1, Done: 1})
	for _, p := range []adapters.Push{dead, done} {
		r := f.record(p.State, p.ID)
		f.wantBytes("body", r.Body, p.Body)
		f.wantBytes("status", r.Status, p.Status)
		f.wantAt("At of the "+p.ID+" job", r.At, start, p.Delay)
	}
	// A finished job holds no key.
	f.settle(change(f.running(job.Job{Unique: "k"}).Receipt, adapters.Delete))
	f.settle(change(f.record(job.Dead, "dead").Receipt, adapters.Retry))
	f.wantJob(f.claim(1)[0], dead, status(1))
}

func rawQueue(f *fixture) {
	f = f.with(adapters.QueueOptions{Name: freshName(), Source: freshName(), Raw: true})
	payload := []byte(`{"written": "by another program, é"}`)
	f.push(f.encode(job.Job{Payload: payload}))
	first := f.claim(1)[0]
	same := func(id string, data []byte) {
		f.Helper()
		body, err := job.DecodeBody(data)
		f.ok(err)
		f.want(id != "" && id == first.ID && body.ID == id, "the job %q is now %q, and its body says %q", first.ID, id, body.ID)
		f.want(body.Queue == f.name, "the body's queue is %q, want %q", body.Queue, f.name)
		f.wantBytes("the payload", body.Payload, payload)
	}
	same(first.ID, first.Body)
	f.settle(change(first.Receipt, adapters.Retry))
	d := f.claim(1)[0]
	same(d.ID, d.Body)
	f.wantBytes("status", d.Status, status(1))
	f.settle(change(d.Receipt, adapters.Dead))
	r := f.record(job.Dead, first.ID)
	same(r.ID, r.Body)
	f.settle(change(r.Receipt, adapters.Retry))
	d = f.claim(1)[0]
	same(d.ID, d.Body)
	f.settle(change(d.Receipt, adapters.Delete))
	f.wantNoneReady()
}

func sourceNamesQueue(f *fixture) {
	options := adapters.QueueOptions{Name: f.name, Source: freshName()}
	pushes := f.with(options).push(f.jobs(1)...)
	f.wantNoneReady()
	f.other().with(options).wantClaims(pushes, nil)
}
