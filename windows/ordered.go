package windows

import (
	"fmt"

	"edged/stream"
)

// ordered is the body of windows that depend on the order of readings. It sorts
// readings within the slack and feeds them to a machine. Only readings move that
// machine; silence moves a copy, and the logbooks keep the two from saying a thing twice.
type ordered struct {
	live    runner
	waiting deque[waiting] // sorted by time
	// watermark is how far live has moved: an older reading is late.
	watermark stream.Time

	// copied is how far silence has moved the copy, or Dawn if a reading has come since.
	copied stream.Time
	// copyDue and copyEarliest are the copy's due and earliest.
	copyDue, copyEarliest stream.Time
	// copy is not saved: it can be made again from the rest.
	copy *runner

	logbooks []logbook // one for each level; nil while there is nothing to remember
}

// A runner is a machine with its place in the stream.
type runner struct {
	machine machine
	stamper stamper
	fed     int // how many of the waiting readings a copy has taken
}

// A waiting reading is within the slack, so an older one may still come.
type waiting struct {
	stream.Reading
	feed int
}

func newOrdered(sp *Spec, spoken stream.Time) *ordered {
	o := &ordered{live: runner{machine: sp.newMachine(), stamper: freshStamper}, watermark: spoken, copied: stream.Dawn}
	if m, ok := o.live.machine.(resumer); ok && spoken != stream.Dawn {
		m.resume()
	}
	return o
}

func (sp *Spec) newMachine() machine {
	if sp.shape.aligned != nil {
		return newTimeWeighted(sp)
	}
	return sp.shape.open()
}

// output is where a runner emits next. A look at its open windows does not use up their times.
func (o *ordered) output(d *Driver, run *runner, m mode) *output {
	d.out = output{driver: d, body: o, stamper: &run.stamper, mode: m}
	if m >= alerting {
		d.stamper, d.out.stamper = run.stamper, &d.stamper
	}
	return &d.out
}

func (o *ordered) logbook(sp *Spec, level int) *logbook {
	for len(o.logbooks) < max(1, len(sp.shape.aligned)) {
		o.logbooks = append(o.logbooks, logbook{forgotten: stream.Dawn})
	}
	return &o.logbooks[level]
}

func (o *ordered) take(d *Driver, src *source, r *stream.Reading, replaces bool) {
	o.copied, o.copy = stream.Dawn, nil
	item := waiting{Reading: stream.Reading{Time: r.Time, Tags: src.tags}, feed: src.feed}
	if d.spec.shape.watchdog {
		// Any reading is a sign of life, whatever its time.
		item.Time = max(r.Time, o.watermark)
		src.watermark = max(src.watermark, item.Time)
		d.series.sources.changed(d.series.sources.find(src.sourceKey))
	}
	if item.Time < o.watermark {
		o.takeLate(d, src, r, replaces)
		return
	}
	all := o.waiting.all()
	at := len(all)
	for at > 0 && all[at-1].Time > item.Time {
		at--
	}
	d.host.Count(Counted, 1)
	for i := at - 1; replaces && i >= 0 && all[i].Time == item.Time; i-- {
		if all[i].feed == item.feed && all[i].Tags == item.Tags {
			all[i].Fields = append(all[i].Fields[:0], r.Fields...)
			return
		}
	}
	item.Fields, _ = d.fields.take()
	item.Fields = append(item.Fields, r.Fields...)
	o.waiting.insert(at, item)
	if o.waiting.len() > maxHeld {
		d.host.Count(Capped, 1)
		o.watermark = o.waiting.all()[0].Time
		o.release(d)
	}
}

func (o *ordered) takeLate(d *Driver, src *source, r *stream.Reading, replaces bool) {
	out := o.output(d, &o.live, forGood)
	out.feed = src.feed
	if m, ok := o.live.machine.(forgiving); ok && !replaces && m.addLate(r, out) {
		d.host.Count(Counted, 1)
		o.changed(d, &o.live)
		return
	}
	behind := roughly(o.watermark.Sub(r.Time))
	switch {
	case d.spec.context.Feeds[src.feed].Chained:
		d.refuse(r, Late, fmt.Sprintf("%s emitted or revised this result after %s had moved on, and these windows depend on order: raise slack on %[1]s",
			d.spec.from[src.feed], d.spec.kind))
	case r.Time >= src.watermark && len(d.series.sources.list) == 1:
		d.refuse(r, Late, fmt.Sprintf("late by %s: a series sorts at most %d readings at a time, and cannot go back before one that expired: send them in order",
			behind, maxHeld))
	case r.Time >= src.watermark:
		d.refuse(r, Late, fmt.Sprintf("late by %s: the series had moved on without this source, and these windows depend on order: raise slack", behind))
	default:
		d.refuse(r, Late, fmt.Sprintf("late by %s beyond the slack, and the window that it belongs to cannot be revised: raise slack", behind))
	}
}

// release feeds the oldest waiting reading to the live machine.
func (o *ordered) release(d *Driver) {
	item := &o.waiting.all()[0]
	if err := feedMachine(o.live.machine, item, o.output(d, &o.live, forGood)); err != nil {
		d.host.Count(Counted, -1)
		d.refuse(&item.Reading, Refused, err.Error())
	}
	d.fields.put(item.Fields[:0])
	o.waiting.drop(1)
	o.copy = nil
	o.changed(d, &o.live)
}

// changed follows every reading that a runner takes.
func (o *ordered) changed(d *Driver, run *runner) {
	if sp := d.spec; sp.once || sp.shape.alerts && sp.partial > 0 {
		run.machine.peek(o.output(d, run, alerting))
	}
	d.changed()
}

func feedMachine(m machine, item *waiting, out *output) error {
	if len(item.Fields) == 0 {
		return nil // a result that was withdrawn
	}
	m.advance(item.Time, out)
	out.feed = item.feed
	return m.add(&item.Reading, out)
}

// readyAt is the watermark at which a waiting reading may be fed. A result at the watermark itself is not settled yet.
func (d *Driver) readyAt(item *waiting) stream.Time {
	if d.spec.context.Feeds[item.feed].Chained {
		return item.Time + 1
	}
	return item.Time
}

func (o *ordered) move(d *Driver, silence bool) {
	front, clock := d.series.sources.front, d.now.Clock
	if d.spec.shape.watchdog {
		// An alarm that was raised must be called off, so silence moves the machine itself.
		o.moveLive(d, o.lastSign(d).Add(clock-d.series.heard))
		return
	}
	o.moveLive(d, front.firm(clock))
	if silence && o.due(d) <= clock {
		o.moveCopy(d, min(front.silent(clock), o.unsettled(d)))
	}
}

func (o *ordered) moveLive(d *Driver, to stream.Time) {
	to = max(to, o.watermark)
	for o.waiting.len() > 0 && d.readyAt(&o.waiting.all()[0]) <= to {
		o.release(d)
	}
	if to > o.watermark {
		o.watermark, o.copy = to, nil
		o.live.machine.advance(to, o.output(d, &o.live, forGood))
	}
	if to >= o.copied {
		o.copied = stream.Dawn
	}
	empty := true
	for i := range o.logbooks {
		empty = o.logbooks[i].prune(o.settled(d, i)) && empty
	}
	if empty {
		o.logbooks = nil
	}
}

// settled is the earliest time of any result that the live machine has yet to emit at a level.
func (o *ordered) settled(d *Driver, level int) stream.Time {
	next := o.watermark
	if levels := d.spec.shape.aligned; levels != nil {
		next = levels[level].timeAfter(o.watermark)
	}
	return min(next, o.live.machine.earliest())
}

func (o *ordered) peek(d *Driver, how mode) {
	run := &o.live
	if o.copied != stream.Dawn && how == peeking {
		run = o.silentCopy(d)
	}
	run.machine.peek(o.output(d, run, how))
}

func (o *ordered) stop(d *Driver, timeEnds bool) {
	for o.waiting.len() > 0 {
		o.release(d)
	}
	if timeEnds && o.logbooks != nil && d.series.rewound == nil {
		// What silence has said must be put right, however far it had gone.
		o.live.machine.advance(max(o.watermark, d.series.emitted), o.output(d, &o.live, forGood))
	}
	if timeEnds {
		o.live.machine.advance(stream.Never, o.output(d, &o.live, forGood))
	}
}

func (o *ordered) restart(d *Driver, _, _ stream.Time) {
	if !d.spec.shape.watchdog {
		o.stop(d, true)
		// What time cannot close, such as a frame, ends here as it stands.
		o.live.machine.peek(o.output(d, &o.live, forGood))
	}
	*o = *newOrdered(d.spec, stream.Dawn)
}

func (o *ordered) progress(d *Driver, level int) Progress {
	settled := o.settled(d, level)
	open := o.live.machine.earliest() != stream.Never || o.waiting.len() > 0
	p := Progress{Settled: settled, Spoken: settled}
	if o.copied != stream.Dawn {
		p.Spoken, open = max(settled, min(o.copied, o.copyEarliest)), o.copyEarliest != stream.Never
	}
	if d.spec.shape.aligned != nil {
		p.Lag = d.spec.shape.aligned[level].lag()
	}
	if !open && o.due(d) == forever {
		d.runOn(&p)
	}
	return p
}

func (o *ordered) idle() bool {
	return o.waiting.len() == 0 && o.live.machine.earliest() == stream.Never
}

func (o *ordered) levels() []panes {
	if m, ok := o.live.machine.(*timeWeighted); ok {
		return m.levels
	}
	return nil
}
