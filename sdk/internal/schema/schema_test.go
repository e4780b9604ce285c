package schema

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

type database struct {
	URL  string `hcl:"url"`
	Pool uint8  `hcl:"pool,optional"`
}

type common struct {
	Debug bool `hcl:"debug,optional"`
}

type settings struct {
	common
	Name    string            `hcl:"name"`
	Ratio   *float64          `hcl:"ratio"`
	Waits   []time.Duration   `hcl:"waits,optional"`
	Labels  map[string]string `hcl:"labels,optional"`
	DB      database          `hcl:"db,optional"`
	Address netip.Addr        `hcl:"address,optional"`
	Extra   json.RawMessage   `hcl:"extra,optional"`
	Other   chan int
}

func defaults() *settings {
	return &settings{Waits: []time.Duration{time.Second}, Labels: map[string]string{"a": "b"}, DB: database{Pool: 4}}
}

func TestTagsBecomeHCLTypes(t *testing.T) {
	described, err := Describe(defaults())
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range described {
		got = append(got, strings.TrimSpace(fmt.Sprintln(s.Name, s.Type, s.Required, s.Default)))
		expression, diagnostics := hclsyntax.ParseExpression([]byte(s.Type), "", hcl.InitialPos)
		if _, _, more := typeexpr.TypeConstraintWithDefaults(expression); diagnostics.HasErrors() || more.HasErrors() {
			t.Errorf("%s: %v %v", s.Type, diagnostics, more)
		}
	}
	want := []string{
		"debug bool false", "name string true", "ratio number false",
		`waits list(string) false ["1s"]`, `labels map(string) false {"a":"b"}`,
		`db object({url = string, pool = optional(number)}) false {"url":"","pool":4}`,
		"address string false", "extra any false",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSettingsReplaceOnlyTheDefaultsThatTheyName(t *testing.T) {
	got := defaults()
	problems, err := Apply(got, []byte(`{"name": "n", "debug": true, "ratio": 0.5, "waits": null, "labels": {"c": "d"},
		"db": {"url": "u", "pool": null}, "address": "::1", "extra": [1.0]}`))
	want := &settings{
		Debug: true, Name: "n", Ratio: new(0.5), Waits: []time.Duration{time.Second}, Labels: map[string]string{"c": "d"},
		DB: database{URL: "u", Pool: 4}, Address: netip.IPv6Loopback(), Extra: []byte("[1.0]"),
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}), cmp.AllowUnexported(settings{})); diff != "" || err != nil || problems != nil {
		t.Error(diff, err, problems)
	}
}

func TestEveryProblemNamesItsPlaceAndNoValue(t *testing.T) {
	problems, err := Apply(defaults(), []byte(`{"naame": "n", "waits": ["1d", "secret"], "labels": {"k": null}, "db": {"pool": 256}}`))
	var got []string
	for _, problem := range problems {
		got = append(got, problem.Setting+": "+problem.Message)
	}
	want := []string{
		"name: name is required",
		`waits: waits[1] must be a duration, such as "90s" or "1h30m"`,
		`labels: labels["k"] must be a string`,
		"db: db.url is required\ndb.pool must be a whole number, not negative, that fits in 8 bits",
		`naame: unknown setting "naame"; did you mean "name"?`,
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestBadDeclarationsAreExplained(t *testing.T) {
	type recursive struct {
		Next *recursive `hcl:"next"`
	}
	for want, executor := range map[string]any{
		"needs a pointer":  database{},
		"nested more than": &recursive{},
		"cannot be a chan": &struct {
			C chan int `hcl:"c"`
		}{},
		`write "NAME"`: &struct {
			D database `hcl:"d,block"`
		}{},
		"must be exported": &struct {
			hidden int `hcl:"hidden"`
		}{},
	} {
		if _, err := Describe(executor); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
