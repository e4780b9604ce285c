package postgres_test

import (
	"net/url"
	"testing"

	"github.com/hostler-dev/hostler/adapters/internal/sqltest"
)

func testSearchPath(t *testing.T, target sqltest.Target) {
	target.Exec(t, `CREATE SCHEMA app; CREATE SCHEMA "Odd's ""name"""`)
	withParameter := func(name, value string) sqltest.Target {
		modified := target
		modified.URL += "&" + name + "=" + url.QueryEscape(value)
		return modified
	}
	checkSchema := func(prefix, expected string) {
		t.Helper()
		var schemas string
		sqltest.Check(t, target.DB.QueryRow("SELECT string_agg(DISTINCT schemaname, ',') FROM pg_tables WHERE starts_with(tablename, $1)", prefix+"_").Scan(&schemas))
		if schemas != expected {
			t.Errorf("the tables are in %q, expected %q", schemas, expected)
		}
	}
	for _, test := range []struct{ name, value, expected string }{
		{"search_path", "App", "app"},
		{"search_path", "missing, app, public", "app"},
		{"options", "-c search_path=app", "app"},
		{"schema", `Odd's "name"`, `Odd's "name"`},
		{"currentSchema", "$user,public", "public"},
	} {
		prefix := sqltest.Prefix()
		b := withParameter(test.name, test.value).Open(t, prefix)
		sqltest.Exercise(t, b)
		// The caller's search path need not include the schema.
		tx, err := target.DB.BeginTx(t.Context(), nil)
		sqltest.Check(t, err)
		_, err = target.Tx(tx).Push(t.Context(), sqltest.Queue(t, b), sqltest.Jobs(1))
		sqltest.Check(t, err)
		sqltest.Check(t, tx.Commit())
		checkSchema(prefix, test.expected)
	}

	// A printed script names the schema, and existing tables are found anywhere on the path.
	target.Exec(t, withParameter("search_path", "app").Open(t, "printed").Schema())
	sqltest.Exercise(t, withParameter("search_path", "public,app").Open(t, "printed"))
	checkSchema("printed", "app")
	withParameter("search_path", "missing").ExpectPingError(t, `"missing"`)
}
