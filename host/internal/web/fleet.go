package web

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/internal/reply"
)

func (c *call) listWorkers() error {
	filter := reply.HostFilter{Queue: c.params.text("queue"), Stale: c.params.flag("stale"), Stuck: c.params.flag("stuck")}
	if filter.Queue != "" {
		if err := c.declared(filter.Queue); err != nil {
			return err
		}
	}
	hosts, err := c.Hosts(c.ctx)
	return c.answer(map[string][]client.Host{"hosts": append([]client.Host{}, slices.DeleteFunc(hosts, filter.Rejects)...)}, err)
}

func (c *call) pruneWorkers() error {
	pruned, err := c.PruneHosts(c.ctx)
	return c.answer(reply.Pruned{Pruned: pruned}, err)
}

func (c *call) listSchedules() error {
	infos, err := c.Schedules(c.ctx)
	rows := make([]reply.Schedule, len(infos))
	for i, info := range infos {
		rows[i] = reply.NewSchedule(info)
	}
	return c.answer(map[string][]reply.Schedule{"schedules": rows}, err)
}

func (c *call) fireSchedule() error {
	name := c.r.PathValue("name")
	result, err := c.FireSchedule(c.ctx, name)
	if result.Duplicate {
		message := fmt.Sprintf("schedule %q was not fired: it would overlap job %q, which is unfinished", name, result.ID)
		return &problem{status: http.StatusConflict, Code: "overlap", Message: message}
	}
	return c.answer(reply.Fired{Name: name, ID: result.ID}, err)
}

func pauseSchedule(paused bool) func(*call) error {
	return func(c *call) error {
		name, change := c.r.PathValue("name"), c.ResumeSchedule
		if paused {
			change = c.PauseSchedule
		}
		return c.answer(reply.Paused{Name: name, Paused: paused}, change(c.ctx, name))
	}
}
