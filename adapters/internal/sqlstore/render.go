package sqlstore

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// renderer turns templates into the SQL of one dialect, prefix and schema.
type renderer struct {
	replacer *strings.Replacer
	// cache holds statements by template, of which there is a fixed number.
	cache sync.Map
}

// newRenderer qualifies table names with schema, unless it is empty.
func (s *Store) newRenderer(schema string) *renderer {
	var qualifier string
	if schema != "" {
		qualifier = s.dialect.Quote(schema) + "."
	}
	names := []string{"{schema}", qualifier}
	for _, m := range s.migrations {
		indexes := m.Indexes
		for _, t := range m.Tables {
			names = append(names, t.Name, qualifier+s.quoteName(t.Name))
			indexes = slices.Concat(indexes, t.Indexes)
		}
		for _, i := range indexes {
			names = append(names, i.Name, s.quoteName(i.Name))
		}
	}
	nameReplacer := strings.NewReplacer(names...)
	words := []string{"{in_jobs}", cmp.Or(s.dialect.ByID, "seq "+s.dialect.Words["in_ints"])}
	for word := range strings.FieldsSeq("by_primary by_place by_id by_expiry in_ints in_bytes lock skip_locked delete " +
		"serial name blob clustered options") {
		words = append(words, "{"+word+"}", nameReplacer.Replace(s.dialect.Words[word]))
	}
	return &renderer{replacer: strings.NewReplacer(append(words, names...)...)}
}

// quoteName returns the unqualified identifier for a word, with or without its braces.
func (s *Store) quoteName(word string) string {
	return s.dialect.Quote(s.prefix + "_" + strings.Trim(word, "{}"))
}

func (s *Store) renderSQL(template string) string {
	r := s.renderer.Load()
	statement, ok := r.cache.Load(template)
	if !ok {
		statement = r.replacer.Replace(template)
		r.cache.Store(template, statement)
	}
	return statement.(string)
}

func (s *Store) getDefaultSchema() string {
	if resolver, ok := s.db.(SchemaResolver); ok {
		return resolver.GetDefaultSchema()
	}
	return ""
}

// resolveSchema makes later statements name the schema that has, or will have, the tables.
func (t *tx) resolveSchema() error {
	resolver, ok := t.store.db.(SchemaResolver)
	if !ok {
		return nil
	}
	schema, err := resolver.ResolveSchema(t.ctx, t.runner, t.store.prefix+"_format")
	if err == nil && schema != "" {
		t.store.renderer.Store(t.store.newRenderer(schema))
	}
	return err
}
