package windows

import (
	"time"

	"edged/internal/wire"
	"edged/stream"
)

// quietFor is how long a series must have been silent before a copy of its machine
// moves on. A sensor that sends every second is never copied.
const quietFor = 1500 * time.Millisecond

// lastSign is the time of a watchdog's last reading, as it was taken.
func (o *ordered) lastSign(d *Driver) stream.Time {
	sign := stream.Dawn
	for i := range d.series.sources.list {
		src := &d.series.sources.list[i]
		sign = max(sign, src.watermark.Add(d.series.heard-src.heard))
	}
	return sign
}

// unsettled is the time of the oldest waiting result. Silence may not take it, since it may still be revised.
func (o *ordered) unsettled(d *Driver) stream.Time {
	for i := 0; d.chained && i < o.waiting.len(); i++ {
		if item := &o.waiting.all()[i]; d.readyAt(item) != item.Time {
			return item.Time
		}
	}
	return stream.Never
}

// silentCopy returns the copy as it stood at o.copied, making it again if it is gone.
func (o *ordered) silentCopy(d *Driver) *runner {
	if o.copy == nil {
		d.writer.B = d.writer.B[:0]
		o.live.machine.save(&d.writer)
		o.copy = &runner{machine: d.spec.newMachine(), stamper: o.live.stamper}
		d.reader = wire.Reader{B: d.writer.B}
		o.copy.machine.load(&d.reader)
		if o.copied != stream.Dawn {
			o.runCopy(d, o.copied, muted)
		}
	}
	return o.copy
}

func (o *ordered) runCopy(d *Driver, to stream.Time, m mode) {
	all := o.waiting.all()
	for ; o.copy.fed < len(all) && d.readyAt(&all[o.copy.fed]) <= to; o.copy.fed++ {
		// The live machine will refuse it too, and say why.
		_ = feedMachine(o.copy.machine, &all[o.copy.fed], o.output(d, o.copy, m))
		if m != muted {
			o.changed(d, o.copy)
		}
	}
	o.copy.machine.advance(to, o.output(d, o.copy, m))
}

func (o *ordered) moveCopy(d *Driver, to stream.Time) {
	run := o.silentCopy(d)
	o.copied = max(to, o.copied, o.watermark)
	o.runCopy(d, o.copied, bySilence)
	o.copyDue, o.copyEarliest = o.nextOf(d, run), run.machine.earliest()
	if run.fed < o.waiting.len() {
		o.copyEarliest = min(o.copyEarliest, o.waiting.all()[run.fed].Time)
	}
	if o.copyDue == stream.Never {
		o.copy = nil
	}
}

// nextOf is the watermark at which a runner has something to do.
func (o *ordered) nextOf(d *Driver, run *runner) stream.Time {
	next := run.machine.due()
	if run.fed < o.waiting.len() {
		next = min(next, d.readyAt(&o.waiting.all()[run.fed]))
	}
	return next
}

func (o *ordered) due(d *Driver) time.Duration {
	s := d.series
	front, next := s.sources.front, o.nextOf(d, &o.live)
	switch {
	case next == stream.Never:
		return forever
	case d.spec.shape.watchdog:
		return later(s.heard, next.Sub(o.lastSign(d)))
	case next > o.watermark && next <= front.fastest:
		return front.when(next) // the live machine waits only for a silent source
	case o.copied != stream.Dawn:
		next = o.copyDue
	}
	if next > o.unsettled(d) {
		return forever
	}
	return max(front.when(next), later(s.heard, quietFor))
}
