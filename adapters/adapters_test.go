package adapters_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/adapters"
)

func TestOpenPicksTheDriverAndChecksThePrefix(t *testing.T) {
	drivers := []adapters.Driver{{
		Schemes: []string{"redis", "rediss"},
		Open:    func(o adapters.Options) (adapters.Backend, error) { return nil, errors.New("opened with " + o.Prefix) },
	}}
	for _, test := range []struct{ url, prefix, want string }{
		{"rediss://host", "", "opened with hostler"},
		{"\uFEFFredis://host\r\n", "", "opened with hostler"},
		{"redis://host", "App_2", "opened with App_2"},
		{"redis://host", "a-b", "letters, digits or underscores"},
		{"redis://host", strings.Repeat("a", 33), "1 to 32"},
		{"reddis://me:SECRET@host", "", `one of redis:, rediss:; did you mean "redis"?`},
		{"SECRET@host", "", "must start with"},
		{"redis", "", "must start with"},
	} {
		_, err := adapters.Open(drivers, adapters.Options{URL: test.url, Prefix: test.prefix})
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestErrorsStayNilUntilAnItemFails(t *testing.T) {
	var errs adapters.Errors
	if errs.Set(0, 3, nil); errs != nil || errs.At(2) != nil {
		t.Fatalf("got %v", errs)
	}
	if errs.Set(1, 3, adapters.ErrStale); len(errs) != 3 || errs.At(0) != nil || !errors.Is(errs.At(1), adapters.ErrStale) {
		t.Fatalf("got %v", errs)
	}
}
