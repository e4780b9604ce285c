package client_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

// Such a server reads through its dead jobs to find even one.
func TestManyIDsTakeOnePassWhereDeadJobsAreBrowsedByClaiming(t *testing.T) {
	listings := 0
	c := openHooked(t, hooks{
		limits:     func(l *adapters.Limits) { l.Browse, l.Keep = false, false },
		beforeList: func() error { listings++; return nil },
	})
	var ids []string
	for i := range 50 {
		ids = append(ids, fmt.Sprint("job-", i))
		enqueueAll(t, c, job.Job{Queue: "q", ID: ids[i]})
	}
	work(t, c, func(adapters.Delivery) adapters.Change { return adapters.Change{Action: adapters.Dead} })

	filter := client.DeadFilter{IDs: slices.Concat(ids[2:], []string{"absent", ids[2], "absent"})}
	tally, err := c.DeleteDead(t.Context(), "q", filter, client.DeleteOptions{})
	if tally.Changed != 48 || !errors.Is(err, client.ErrNotFound) || !strings.HasSuffix(err.Error(), `["absent"]`) {
		t.Errorf("got %+v, %v; want 48 deleted and one missing", tally, err)
	}
	if listings != 1 {
		t.Errorf("the dead jobs were read %d times", listings)
	}
	if left := listIDs(t, c, "q", job.Dead); !slices.Equal(left, ids[:2]) {
		t.Errorf("%q are left", left)
	}
}
