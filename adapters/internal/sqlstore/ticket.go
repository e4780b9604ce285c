package sqlstore

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"

	"github.com/hostler-dev/hostler/adapters"
)

// ticket is what a receipt holds.
type ticket struct {
	id         []byte
	seq, token int64
	// simple marks a running job with nothing in other tables.
	simple bool
}

// row has just what finds the ticket's row.
func (k ticket) row() *row { return &row{position: position{seq: k.seq}, id: k.id} }

// rowKey identifies a row within a queue. A seq alone does not: PostgreSQL repeats them
// after a logical replication that did not copy the sequence.
type rowKey struct {
	id  string
	seq int64
}

func (k ticket) getRowKey() rowKey { return rowKey{string(k.id), k.seq} }

// A token is the hex of seq, token, the simple flag, and a checksum that ties
// these to a queue and an id.
const ticketSize = 8 + 8 + 1 + 4

func (q *queue) receipt(r *row) adapters.Receipt {
	var b [ticketSize]byte
	binary.BigEndian.PutUint64(b[0:], uint64(r.seq))
	binary.BigEndian.PutUint64(b[8:], uint64(r.token))
	if r.state == running && !r.large() && !r.holdsKey() {
		b[16] = 1
	}
	binary.BigEndian.PutUint32(b[17:], crc32.Update(q.seed, crc32.IEEETable, r.id))
	return adapters.Receipt{ID: string(r.id), Token: hex.EncodeToString(b[:])}
}

// ticket returns the zero ticket, which matches no row, for a receipt that this
// queue did not issue.
func (q *queue) ticket(receipt adapters.Receipt) ticket {
	id := []byte(receipt.ID)
	b, err := hex.DecodeString(receipt.Token)
	if err != nil || len(b) != ticketSize || binary.BigEndian.Uint32(b[17:]) != crc32.Update(q.seed, crc32.IEEETable, id) {
		return ticket{}
	}
	return ticket{id: id, seq: int64(binary.BigEndian.Uint64(b[0:])), token: int64(binary.BigEndian.Uint64(b[8:])), simple: b[16] == 1}
}

// lockRows reads the bare rows that the tickets name, and the time.
func (q *queue) lockRows(t *tx, tickets []ticket) (map[rowKey]*row, error) {
	rows := make(map[rowKey]*row, len(tickets))
	if len(tickets) > 0 {
		t.query(func(from Row) error {
			r := new(row)
			err := r.scan(from, true)
			rows[rowKey{string(r.id), r.seq}] = r
			return err
		}, "SELECT "+bareColumns+" FROM {jobs}{by_primary} WHERE {in_jobs}{lock}", q.named(collect(tickets, ticket.row))...)
	}
	return rows, t.readTime()
}
