package engine

import (
	"edged/internal/wire"
	"edged/stream"
)

// A window that is cut short is emitted as partial. Its later readings make a second result,
// which would overwrite the first in a database, and so is dated some nanoseconds later.

// maxRetired caps the names of removed pipelines that are remembered.
const maxRetired = 1000

// fresh keeps a pipeline that started afresh from overwriting what it emitted under its old settings.
type fresh struct {
	// A window that starts by until has its time moved on by nudge.
	until, nudge stream.Time
	// at is when it started afresh.
	at stream.Time
}

// A rebirth is fresh for the series that the disk limit has ended. Their names are not kept,
// so every series takes its pipeline's rebirth as it starts, and keeps that for life.
type rebirth struct {
	// A result that is dated by until has its time moved on by nudge.
	until, nudge stream.Time
}

func (b *rebirth) save(w *wire.Writer) {
	if w.Int(int64(b.nudge)); b.nudge != 0 {
		w.Time(b.until)
	}
}

func (b *rebirth) load(r *wire.Reader) {
	if b.nudge = stream.Time(r.Int()); b.nudge != 0 {
		b.until = r.Time()
	}
}

// nudged returns the time under which a result of the series at work goes out.
func (p *pipeline) nudged(r *stream.Result) stream.Time {
	t, own := r.Time, p.at.open.rebirth
	if r.Start <= p.fresh.until {
		t += p.fresh.nudge
	}
	if r.Time <= own.until {
		t += own.nudge
	}
	if p.engine.cutting && r.Status == stream.Partial {
		if p.rebirth.nudge == 0 {
			p.rebirth.until = r.Time
		}
		p.rebirth = rebirth{until: max(p.rebirth.until, r.Time), nudge: max(p.rebirth.nudge, own.nudge+1)}
	}
	return t
}
