package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func TestOnlyPublishMarksFollowUps(t *testing.T) {
	var flags []bool
	c := openHooked(t, hooks{beforePush: func(_ context.Context, pushes []adapters.Push) error {
		flags = append(flags, pushes[0].FollowUp)
		return nil
	}})
	enqueueAll(t, c, job.Job{Queue: "q"})
	noError(t, c.Publish(t.Context(), []job.Job{{Queue: "q"}})[0].Err)
	if !slices.Equal(flags, []bool{false, true}) {
		t.Errorf("FollowUp of EnqueueBatch and Publish = %v", flags)
	}
}

func TestValidateBatch(t *testing.T) {
	var serverError error
	c := openHooked(t, hooks{
		limits: func(limits *adapters.Limits) { limits.Priority, limits.IDs = false, false },
		validatePush: func(pushes []adapters.Push) (errs adapters.Errors, err error) {
			for i, push := range pushes {
				if len(push.Body) > 1000 {
					errs.Set(i, len(pushes), &job.FieldError{Field: "payload", Problem: "exceeds the server's limit"})
				}
			}
			return errs, serverError
		},
	})
	valid := job.Job{Queue: "q", ID: "parent.1"}
	if errs := c.ValidateBatch(t.Context(), []job.Job{valid}); errs != nil {
		t.Errorf("errors of a valid batch = %v", errs)
	}
	errs := c.ValidateBatch(t.Context(), []job.Job{{Queue: "q", Priority: 1}, valid, {Queue: "q", Payload: make([]byte, 2000)}, {Queue: "a b"}})
	if len(errs) != 4 || !client.Refused(errs[0]) || errs[1] != nil || !client.Refused(errs[2]) || !client.Refused(errs[3]) {
		t.Errorf("errors = %v, expected rejections of all but index 1", errs)
	}
	serverError = errors.New("connection reset")
	errs = c.ValidateBatch(t.Context(), []job.Job{valid})
	if len(errs) != 1 || !errors.Is(errs[0], serverError) || client.Refused(errs[0]) || errors.Is(errs[0], client.ErrOutcomeUnknown) {
		t.Errorf("errors = %v, expected only the I/O failure", errs)
	}
	if ids := listIDs(t, c, "q", job.Ready); len(ids) != 0 {
		t.Errorf("validation stored %v", ids)
	}
}
