package config_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/host/config"
)

const roles = backend + `
locals { token = env("TEST_TOKEN") }
backend "far" { url = env("TEST_FAR") }
executor "mail" {
  plugin  = "http"
  targets = ["audit"]
  config { token = local.token }
}
executor "image" {
  plugin  = "process"
  workers = true ? 1 : local.token
}
queue "mail" {
  backend  = "main"
  executor = "mail"
}
queue "image" {
  backend  = "main"
  executor = "image"
}
queue "watched" {
  backend  = "main"
  executor = "image"
  on_dead  = "tenant-a"
}
queue "audit" { backend = "far" }
queue "tenant" {
  for_each = split(",", env("TEST_TENANTS"))
  backend  = "main"
}
schedule "digest" {
  cron    = "@daily"
  queue   = "mail"
  payload = env("TEST_PAYLOAD")
}
schedule "sweep" {
  cron  = "@daily"
  queue = "image"
}
host { name = env("TEST_NAME", "unnamed") }
`

// outline lists what was loaded, or the environment variables that were missed.
func outline(c *config.Config, err error) string {
	if err != nil {
		if missed := regexp.MustCompile(`TEST_\w+`).FindAllString(err.Error(), -1); missed != nil {
			return "needs " + strings.Join(missed, " ")
		}
		return err.Error()
	}
	var names []string
	for _, b := range c.Backends {
		names = append(names, "@"+b.Name)
	}
	for _, e := range c.Executors {
		names = append(names, "!"+e.Name)
	}
	for _, q := range c.Queues {
		names = append(names, fmt.Sprintf("%s(%s)%s", q.Name, q.Executor, q.OnDead))
	}
	for _, s := range c.Schedules {
		names = append(names, "*"+s.Name)
	}
	return strings.Join(names, " ")
}

func TestACommandNeedsOnlyItsOwnBlocks(t *testing.T) {
	for name, c := range map[string]struct {
		queues             string
		publish, noTicking bool
		set                bool
		want               string
	}{
		"all work":          {want: "needs TEST_TOKEN TEST_FAR TEST_TENANTS TEST_PAYLOAD"},
		"no schedules":      {noTicking: true, want: "needs TEST_TOKEN TEST_FAR TEST_TENANTS"},
		"a producer":        {publish: true, want: "needs TEST_FAR TEST_TENANTS"},
		"a producer, set":   {publish: true, set: true, want: "@main @far mail() image() watched()tenant-a audit() tenant-a() *sweep"},
		"one queue's":       {publish: true, queues: "mail", want: "@main mail() image() watched() *sweep"},
		"a role":            {queues: "image", want: "@main !image mail() image(image) watched() *sweep"},
		"a role, unticking": {queues: "image", noTicking: true, want: "@main !image mail() image(image) watched()"},
		"a role's targets":  {queues: "mail", want: "needs TEST_TOKEN TEST_FAR TEST_PAYLOAD"},
		"a role's hooks":    {queues: "watched", want: "needs TEST_TENANTS"},
		"a mistyped queue":  {queues: "imge", want: `queue "imge" is not declared; did you mean "image"?`},
		"nothing to work":   {queues: "audit", set: true, want: `hostler.hcl:27:1: queue "audit": it has no executor, so it cannot be worked`},
	} {
		t.Run(name, func(t *testing.T) {
			if c.set {
				t.Setenv("TEST_FAR", "memory:far")
				t.Setenv("TEST_TENANTS", "a")
			}
			options := working()
			options.Queues, options.Work, options.NoSchedules = strings.Fields(c.queues), !c.publish, c.noTicking
			if got := outline(config.Parse("hostler.hcl", []byte(roles), options)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestTheFleetExampleServesEachRole(t *testing.T) {
	options := working()
	t.Setenv("QUEUE_URL", "memory:")
	t.Setenv("MAIL_TOKEN", "")
	options.Queues, options.Vars = []string{"reports-jp"}, map[string]string{"regions": `{ jp = "Asia/Tokyo" }`}
	want := "@main !report mail-bulk() mail-urgent() reports-jp(report) *daily-jp"
	if got := outline(config.Load("../../examples/hcl/fleet", options)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	options.Queues = []string{"mail-bulk"}
	if got := outline(config.Load("../../examples/hcl/fleet", options)); !strings.Contains(got, `"MAIL_TOKEN" is unset`) {
		t.Errorf("the mail role without its token: %s", got)
	}
}
