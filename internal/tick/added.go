package tick

import (
	"bytes"
	"context"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/internal/cron"
	"github.com/hostler-dev/hostler/job"
)

// The keys of schedules in a backend's state. Added schedules have cursors of their
// own, so that no program can reset a declared one by taking its name.
const (
	declaredCursorPrefix = "schedule/cursor/declared/"
	addedCursorPrefix    = "schedule/cursor/added/"
	definitionPrefix     = "schedule/added/"
	// RevisionKey gets a new version after each change to the added schedules, so
	// that hosts need watch only this.
	RevisionKey = "schedule/revision"
)

// envelope is the value of a definition's key.
type envelope struct {
	// Definition is the JSON of a definition, as bytes so that they stay as signed.
	Definition []byte `json:"definition"`
	Signature  []byte `json:"signature,omitempty"`
}

type definition struct {
	Schedule
	// Job is the job's JSON as a string, since an encoder would reformat its payload.
	Job string `json:"job"`
}

// definitionFormat is the stored format. Equal definitions must have equal bytes in
// every version, or each [Add] by another version would count as a change.
var definitionFormat = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.EscapeForHTML(true))

// maxAddedPayload leaves room in a state's value for encoding it.
const maxAddedPayload = 256 << 10

// Definition is an added schedule as it is stored.
type Definition struct {
	Name, Version string
	value         []byte
}

func definitionOf(entry adapters.Entry) Definition {
	return Definition{Name: strings.TrimPrefix(entry.Key, definitionPrefix), Version: entry.Version, value: entry.Value}
}

// Plan checks the definition, and its signature if keys is not nil. Hosts sign each
// tick's job, so without that check whoever can write to the store would get any
// job signed.
func (d Definition) Plan(keys *job.Keys) (*Plan, error) {
	var sealed envelope
	if err := json.Unmarshal(d.value, &sealed); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if keys != nil && !keys.VerifyRecord(definitionPrefix+d.Name, sealed.Definition, sealed.Signature) {
		return nil, errors.New("it is not signed with any configured key; add it again from a client that has one")
	}
	var stored definition
	err := json.Unmarshal(sealed.Definition, &stored, definitionFormat)
	if err == nil {
		stored.Schedule.Job, err = job.ParseJSON([]byte(stored.Job))
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	stored.Name = d.Name
	p, err := stored.buildPlan(cron.ParseStored)
	if err != nil {
		return nil, err
	}
	p.Added = true
	return p, nil
}

func (p *Plan) seal(keys *job.Keys) ([]byte, error) {
	if size := len(p.Job.Payload); size > maxAddedPayload {
		return nil, invalid("payload", "is %d bytes; the limit in an added schedule is %d", size, maxAddedPayload)
	}
	content, err := json.Marshal(definition{Schedule: p.Schedule, Job: string(p.Job.AppendJSON(nil))}, definitionFormat)
	if err != nil {
		return nil, err
	}
	sealed := envelope{Definition: content}
	if keys != nil {
		sealed.Signature = keys.SignRecord(definitionPrefix+p.Name, content)
	}
	value, err := json.Marshal(sealed)
	if len(value) > adapters.MaxValue {
		return nil, invalid("payload", "is too large to store once escaped; the limit is %d bytes", adapters.MaxValue)
	}
	return value, err
}

// Find returns the added schedule of that name, or nil.
func Find(ctx context.Context, state adapters.State, name string) (*Definition, error) {
	if len(name) > job.MaxQueueName {
		return nil, nil
	}
	snapshot, err := state.Read(ctx, definitionPrefix+name)
	if err != nil || len(snapshot.Entries) == 0 {
		return nil, err
	}
	return new(definitionOf(snapshot.Entries[0])), nil
}

// Scan returns every added schedule, by name.
func Scan(ctx context.Context, state adapters.State) ([]Definition, error) {
	var all []Definition
	_, err := adapters.Walk(ctx, state, definitionPrefix, func(entry adapters.Entry) { all = append(all, definitionOf(entry)) })
	return all, err
}

// History returns the runs and the pause of an added schedule, if there is one.
func History(ctx context.Context, state adapters.State, name string) (history Cursor, found bool, err error) {
	if stored, err := Find(ctx, state, name); stored == nil {
		return Cursor{}, false, err
	}
	records, _, err := Read(ctx, state, addedCursorPrefix+name)
	if err != nil {
		return Cursor{}, false, err
	}
	c := records[0]
	return Cursor{Last: c.Last, Runs: c.Runs, Paused: c.Paused}, true, nil
}

// Add stores p, in place of any added schedule of its name. If there is none, p
// starts with history. The cursor is written first, so that ticks count from now
// however soon a host learns of it.
func Add(ctx context.Context, state adapters.State, p *Plan, keys *job.Keys, history Cursor) error {
	p.Added = true
	value, err := p.seal(keys)
	if err != nil {
		return err
	}
	old, err := Find(ctx, state, p.Name)
	if err != nil || old != nil && bytes.Equal(old.value, value) {
		return err
	}
	err = p.Edit(ctx, state, func(c *Cursor, now time.Time) {
		if old == nil {
			*c = history
		}
		c.Adopt(p, now)
	})
	if err != nil {
		return err
	}
	return overwrite(ctx, state, adapters.Swap{Key: definitionPrefix + p.Name, Value: value}, revise)
}

// Remove deletes an added schedule and its cursor.
func Remove(ctx context.Context, state adapters.State, name string) error {
	return overwrite(ctx, state, adapters.Swap{Key: definitionPrefix + name}, revise, adapters.Swap{Key: addedCursorPrefix + name})
}

var revise = adapters.Swap{Key: RevisionKey, Value: []byte("1")}

// overwrite applies unconditional writes in order, which one call does not promise.
func overwrite(ctx context.Context, state adapters.State, swaps ...adapters.Swap) error {
	for _, swap := range swaps {
		swap.Version = adapters.AnyVersion
		if _, err := state.Swap(ctx, swap); err != nil {
			return err
		}
	}
	return nil
}
