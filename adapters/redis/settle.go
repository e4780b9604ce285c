package redis

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/adapters"
)

func (q *queue) Extend(ctx context.Context, leases []adapters.Extension, lease time.Duration) (adapters.Errors, error) {
	args := append(make([]any, 0, 1+4*len(leases)), millis(lease))
	for _, e := range leases {
		version, _ := readReceipt(e.Receipt)
		args = append(args, e.ID, version, e.Status != nil, e.Status)
	}
	return q.change(ctx, extendScript, len(leases), nil, args)
}

// actions has the names that lua/settle.lua uses.
var actions = map[adapters.Action]string{
	adapters.Delete: "delete", adapters.Release: "release", adapters.Retry: "retry", adapters.Done: "done", adapters.Dead: "dead",
}

func (q *queue) Settle(ctx context.Context, changes []adapters.Change) (adapters.Errors, error) {
	var (
		names   []byte
		numbers = map[string]uint16{}
		codes   = make([]byte, 0, 4*len(changes))
		args    = make([]any, 2, 2+len(changes))
		details []any
	)
	for i := range changes {
		c := &changes[i]
		args = append(args, c.ID)
		version, plain := readReceipt(c.Receipt)
		if plain && c.Action == adapters.Delete {
			name, position := version[:len(callID{})], version[len(callID{}):]
			number, known := numbers[name]
			if !known {
				number = uint16(len(numbers) + 1)
				numbers[name], names = number, append(names, name...)
			}
			codes = append(binary.BigEndian.AppendUint16(codes, number), position...)
			continue
		}
		action, status := actions[c.Action], c.Status
		switch {
		case action == "":
			return nil, fmt.Errorf("redis: change %d has the unknown action %d", i, c.Action)
		case c.Action == adapters.Delete:
			status = nil
		case c.Action == adapters.Done && c.DropBody:
			action = "done-bare"
		}
		codes = append(codes, 0, 0, 0, 0)
		details = append(details, version, action, millis(c.Delay), status)
	}
	args[0], args[1] = names, codes
	return q.change(ctx, settleScript, len(changes), nil, append(args, details...))
}
