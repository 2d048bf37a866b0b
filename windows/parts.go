package windows

import (
	"errors"
	"strings"
	"time"

	"edged/internal/wire"
	"edged/stream"
)

// numberIn returns what the named field of r counts as.
func numberIn(r *stream.Reading, field string) (float64, bool) { return r.Fields.Get(field).Float() }

// valueIn returns the named field of r or else its tag. A tag's text is lent: see owned.
func valueIn(r *stream.Reading, name string) stream.Value {
	if v := r.Fields.Get(name); v.Kind != stream.None {
		return v
	}
	if text := r.Tags.Get(name); text != "" {
		return stream.TextValue(text)
	}
	return stream.Value{}
}

// owned returns v in a form that may be kept.
func owned(v stream.Value) stream.Value {
	v.Text = strings.Clone(v.Text)
	return v
}

// satisfies tests a condition, which may be nil. A reading that lacks one of its fields does not satisfy it.
func satisfies(r *stream.Reading, condition stream.Expr) (bool, error) {
	if condition == nil {
		return false, nil
	}
	ok, err := condition.Test(r)
	if errors.Is(err, stream.ErrMissing) {
		return false, nil
	}
	return ok, err
}

// expiry is t + d, or stream.Never if there is no d.
func expiry(t stream.Time, d time.Duration) stream.Time {
	if d == 0 {
		return stream.Never
	}
	return t.Add(d)
}

// reached reports whether time, at to, has come to a deadline. Not even the end of input reaches stream.Never.
func reached(deadline, to stream.Time) bool { return deadline <= to && deadline != stream.Never }

// peekEnd dates a partial result of a window whose time is its end: at its edge, or at its last
// reading if no clock will close it. Such a window has a new time with each reading, so
// `partial: once` could not keep to once, and shows nothing. fresh says that there is news.
func peekEnd(edge, last stream.Time, fresh bool, out *output) (end stream.Time, ok bool) {
	if edge != stream.Never {
		return edge, fresh
	}
	return last, fresh && (out.mode != peeking || !out.driver.spec.once)
}

// nextEnd is the earliest time that such a window may carry, partial results included.
func (sp *Spec) nextEnd(edge, last stream.Time, fresh bool) stream.Time {
	if edge == stream.Never && fresh && sp.partial > 0 {
		return last
	}
	return edge
}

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
