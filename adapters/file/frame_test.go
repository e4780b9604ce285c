//go:build unix

package file

import (
	"testing"

	"github.com/hostler-dev/hostler/adapters/internal/table"
)

func FuzzApplyRecords(f *testing.F) {
	seed := newFrame(logStart, 7)
	seed.addRow(&table.Row{ID: "a", Unique: "k", Phase: table.Waiting, Body: table.Blob{Data: []byte("x"), Size: 1}})
	seed.addRow(&table.Row{ID: "b", Phase: table.Entry, Until: 5})
	seed.addRemoval("b")
	f.Add(seed.records)
	f.Fuzz(func(t *testing.T, records []byte) {
		const end = 1000
		rows := table.New()
		_ = applyRecords(rows, records, end) // what it applied must be sound either way
		for row := range rows.Rows() {
			for _, b := range []table.Blob{row.Body, row.Status} {
				if b.Size < 0 || b.Offset < 0 || b.Offset+int64(b.Size) > end {
					t.Fatalf("blob %+v is outside the log", b)
				}
			}
		}
	})
}
