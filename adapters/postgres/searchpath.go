package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// A pooler rejects or drops a search_path among the startup parameters. It is therefore
// never sent, and statements name the schema instead.

var (
	searchPathOption = regexp.MustCompile(`(?i)(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)`)
	escapedCharacter = regexp.MustCompile(`\\(.)`)
	schemaName       = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^",\s]+))\s*(?:,|$)`)
)

// extractSearchPath removes search_path from the startup parameters, where it may be part
// of options, and returns its schemas.
func extractSearchPath(startup map[string]string) (schemas []string, err error) {
	var fromOptions string
	for _, match := range searchPathOption.FindAllStringSubmatch(startup["options"], -1) {
		fromOptions = escapedCharacter.ReplaceAllString(match[1], "$1")
	}
	if startup["options"] = strings.TrimSpace(searchPathOption.ReplaceAllString(startup["options"], "")); startup["options"] == "" {
		delete(startup, "options")
	}
	path := cmp.Or(startup["search_path"], fromOptions)
	delete(startup, "search_path")
	for path != "" {
		match := schemaName.FindStringSubmatch(path)
		// A "?" would be taken for an argument of a statement.
		if match == nil || strings.Contains(match[0], "?") {
			return nil, errors.New(`url parameter search_path must be schema names, without "?", separated by commas`)
		}
		if name := cmp.Or(strings.ReplaceAll(match[1], `""`, `"`), foldIdentifier(match[2])); name != "" {
			schemas = append(schemas, name)
		}
		path = path[len(match[0]):]
	}
	return schemas, nil
}

// foldIdentifier lowers only ASCII letters, as a server does in UTF-8.
func foldIdentifier(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// GetDefaultSchema implements [sqlstore.SchemaResolver].
func (d *database) GetDefaultSchema() string {
	if len(d.searchPath) == 1 && d.searchPath[0] != "$user" {
		return d.searchPath[0]
	}
	return ""
}

// ResolveSchema implements [sqlstore.SchemaResolver], as the server would apply the path.
func (d *database) ResolveSchema(ctx context.Context, r sqlstore.Runner, table string) (schema string, err error) {
	// r comes from the pool, whose configuration includes what a service file sets.
	path := d.poolConfig.searchPath
	if len(path) == 0 {
		return "", nil
	}
	err = r.Run(ctx, []sqlstore.Statement{{
		SQL: `SELECT n.nspname::text FROM unnest(?::text[]) WITH ORDINALITY AS p (name, ordinal)
  JOIN pg_namespace AS n ON n.nspname = CASE p.name WHEN '$user' THEN current_user ELSE p.name::name END
  WHERE has_schema_privilege(n.oid, 'USAGE')
  ORDER BY EXISTS (SELECT 1 FROM pg_class WHERE relnamespace = n.oid AND relname = ?::name) DESC, p.ordinal LIMIT 1`,
		Args: []any{path, table}, Row: sqlstore.Into(&schema),
	}})
	if err == nil && schema == "" {
		err = fmt.Errorf("no schema of the search_path %q exists with the USAGE privilege; create one, or grant it", path)
	}
	return schema, err
}
