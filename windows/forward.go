package windows

import (
	"edged/internal/wire"
	"edged/stream"
)

// forward emits fields as a reading at t.
func forward(t stream.Time, fields stream.Fields, out *output) {
	out.emit(window{time: t, start: t, end: t, fields: fields})
}

// A row is a reading that waits to be forwarded.
type row struct {
	time   stream.Time
	fields stream.Fields
}

func saveRows(w *wire.Writer, rows *fifo[row]) {
	w.Len(rows.len())
	for _, r := range rows.all() {
		w.Time(r.time)
		w.Fields(r.fields)
	}
}

func loadRows(r *wire.Reader) fifo[row] {
	rows := make([]row, r.Len())
	for i := range rows {
		rows[i] = row{r.Time(), r.Fields(nil)}
	}
	return fifo[row]{items: rows}
}
