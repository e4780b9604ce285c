package sqlstore

import (
	"maps"

	"github.com/hostler-dev/hostler/adapters"
)

// takeKeys removes again the jobs whose keys are held.
func (p *pushRound) takeKeys(token int64) error {
	var losers [][]byte
	// A holder can end between the insert and the look at who it is. Its key is then tried again.
	for keyed := filter(p.rows, (*row).holdsKey); len(keyed) > 0; {
		all, err := p.tx.insertNew("{keys}", p.queue.keyColumns(keyed)...)
		if err != nil {
			return err
		}
		if all {
			break
		}
		holders, err := p.latestHolders(keyed)
		if err != nil {
			return err
		}
		for _, r := range keyed {
			if h, held := holders[string(r.unique)]; held && h != (holder{string(r.id), token}) {
				p.refused[r] = &adapters.UniqueError{Holder: h.id}
				losers = append(losers, r.id)
			}
		}
		keyed = unheld(keyed, holders)
	}
	if losers != nil {
		p.tx.exec("{delete} FROM {jobs} AS t{by_id} WHERE queue = ? AND id {in_bytes} AND token = ?", p.queue.key, losers, token)
		p.dropRefused()
	}
	return nil
}

// latestHolders also finds those that the snapshot of a caller's transaction hides.
func (p *pushRound) latestHolders(rows []*row) (map[string]holder, error) {
	holders, err := p.queue.holders(p.tx, rows)
	hidden := unheld(rows, holders)
	if err != nil || hidden == nil || !p.tx.borrowed {
		return holders, err
	}
	err = p.queue.store.read(p.tx.ctx, func(t *tx) error {
		newer, err := p.queue.holders(t, hidden)
		maps.Copy(holders, newer)
		return err
	})
	return holders, err
}

func unheld(rows []*row, holders map[string]holder) []*row {
	return filter(rows, func(r *row) bool {
		_, held := holders[string(r.unique)]
		return !held
	})
}

// holder is a row of {keys}.
type holder struct {
	id    string
	token int64
}

func (q *queue) keyColumns(rows []*row) []Column {
	return []Column{
		bytesColumn("name", rows, rowUnique), q.nameColumn(rows), bytesColumn("holder", rows, rowID),
		intColumn("token", rows, func(r *row) int64 { return r.token }),
	}
}

// holders returns who holds the keys of rows.
func (q *queue) holders(t *tx, rows []*row) (map[string]holder, error) {
	holders := map[string]holder{}
	if len(rows) == 0 {
		return holders, nil
	}
	t.query(func(from Row) error {
		var name, id []byte
		var token int64
		err := from.Scan(&name, &id, &token)
		holders[string(name)] = holder{string(id), token}
		return err
	}, "SELECT name, holder, token FROM {keys}{by_primary} WHERE queue = ? AND name {in_bytes}", q.key, collect(rows, rowUnique))
	return holders, t.flush()
}
