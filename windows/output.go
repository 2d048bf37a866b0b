package windows

import (
	"time"

	"edged/stream"
)

// An output is where a machine emits. It gives each window its own time,
// and a revision that fits what was said of that window before.
type output struct {
	// feed is the index in `from` of the reading being added.
	feed int
	// level is the index of the alignment that is emitting.
	level int

	driver  *Driver
	body    *ordered
	stamper *stamper
	mode    mode
}

// mode is the sense in which a machine is emitting.
type mode uint8

const (
	forGood   mode = iota // the machine itself
	bySilence             // a copy of it, moved on by silence
	muted                 // a copy that catches up with what an earlier copy has said
	alerting              // open windows that have not been emitted yet
	peeking               // open windows that have changed
	stopping              // open windows that have news, for the last time
	cutting               // all open windows, since they will never be final
)

// outside counts readings that end up in no window.
func (o *output) outside(n int) {
	if o.mode == forGood {
		o.driver.host.Count(Outside, n)
	}
}

// capped counts readings that were released or evicted early.
func (o *output) capped(n int) {
	if o.mode == forGood {
		o.driver.host.Count(Capped, n)
	}
}

func (o *output) emit(w window) {
	d := o.driver
	if d.spec.shape.aligned == nil {
		w.time = o.stamper.stamp(w.time)
	}
	if o.mode == muted {
		return
	}
	r := d.compose(w, o.level)
	if o.mode >= alerting {
		r.Status = stream.Partial
	}
	if o.mode == forGood && o.body.logbooks == nil {
		d.send(r, false)
		return
	}
	logbook := o.body.logbook(d.spec, o.level)
	now := said{digest: digest(r), final: r.Status == stream.Final}
	before, known := logbook.find(r.Time)
	if o.mode == forGood {
		logbook.remove(r.Time)
	}
	switch {
	case known && o.repeats(before, now):
		return
	case known:
		now.revision = before.revision + 1
	case r.Time <= logbook.forgotten:
		now.revision, before.final = d.series.revision+1, true
	}
	r.Revision = now.revision
	if kept := d.send(r, before.final); o.mode != forGood && (kept || now.final) {
		logbook.put(r.Time, now)
	}
}

// repeats reports whether a result would add nothing to the one before it.
func (o *output) repeats(before, now said) bool {
	if o.mode == cutting && !before.final {
		return false
	}
	if o.mode == alerting || o.mode == peeking && before.final {
		return true
	}
	return before.digest == now.digest && (before.final || !now.final)
}

// A stamper moves a window on by a nanosecond if the one before has taken its time.
type stamper struct{ asked, given stream.Time }

var freshStamper = stamper{stream.Dawn, stream.Dawn}

func (s *stamper) stamp(t stream.Time) stream.Time {
	if t >= s.asked && t <= s.given {
		s.given++
	} else {
		s.asked, s.given = t, t
	}
	return s.given
}

// compose makes a window's result, which is the driver's until the next call.
func (d *Driver) compose(w window, level int) *stream.Result {
	fields := d.result.Fields[:0]
	if w.summary != nil {
		fields = w.summary.Append(fields, w.start, w.end)
	}
	if len(fields) == 0 {
		fields = append(fields, w.fields...)
	} else {
		for _, f := range w.fields {
			fields = fields.Set(f.Name, f.Value)
		}
	}
	if d.spec.shape.varies {
		fields = fields.Set("duration", stream.NumberValue(float64(w.end.Sub(w.start))/float64(time.Second)))
	}
	d.result = stream.Result{Tags: d.spec.addedTags(level), Time: w.time, Start: w.start, End: w.end, Fields: fields}
	return &d.result
}

// send hands a result to the host, and reports whether it was kept.
func (d *Driver) send(r *stream.Result, replaces bool) bool {
	s := d.series
	if s.rewound != nil && r.Start <= s.rewound.until {
		r.Revision += s.rewound.revision
		replaces = true
	}
	s.revision, s.emitted = max(s.revision, r.Revision), max(s.emitted, r.End)
	return d.host.Emit(r, replaces)
}

func (sp *Spec) addedTags(level int) stream.Tags {
	if sp.shape.aligned == nil {
		return ""
	}
	return sp.shape.aligned[level].tags
}
