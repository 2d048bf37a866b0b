package windows

import (
	"time"

	"edged/stream"
)

// longestWait is how long a series waits for its slowest source.
const longestWait = day

// aligned is the body of windows that are aligned to the clock and whose aggregates
// do not depend on order. A reading goes straight into its slice. One that comes after
// a window has closed, whether by progress or by silence, revises that window.
type aligned struct {
	panes []panes
	// shelved: slices that end by this time may be in history and not in memory.
	shelved stream.Time
	// unkept: slices that end by this time may have been let go while no history was kept.
	unkept stream.Time
	// alerted: under `partial: once`, windows that end by this time have had theirs. One for each level.
	alerted  []stream.Time
	gathered *gathered
	era      *era
	// recalled is the start of the shelf that was last recalled, while all of it is in memory. It is not saved.
	recalled stream.Time
	// closes is what nextClose last returned, or Dawn if a slice has come or a window has closed since. It is not saved.
	closes stream.Time
}

func newAligned(sp *Spec, spoken stream.Time) *aligned {
	a := &aligned{panes: make([]panes, len(sp.shape.aligned))}
	for i, level := range sp.shape.aligned {
		a.panes[i].alignment = level
	}
	a.reset(spoken)
	return a
}

// reset empties the body and keeps its memory.
func (a *aligned) reset(spoken stream.Time) {
	*a = aligned{panes: a.panes, shelved: stream.Dawn, unkept: stream.Dawn, recalled: stream.Dawn, closes: stream.Dawn}
	for i := range a.panes {
		p := &a.panes[i]
		p.slices.drop(p.slices.len())
		*p = panes{alignment: p.alignment, slices: p.slices, closed: spoken}
	}
}

func (a *aligned) take(d *Driver, src *source, r *stream.Reading, replaces bool) {
	horizon := stream.Dawn
	if slowest := d.series.sources.front.slowest; r.Time < slowest && slowest != stream.Never && !d.timeless {
		progress := slowest.Add(src.newest.Sub(src.watermark))
		horizon = min(progress.Add(-d.spec.revise), slowest+1)
	}
	if r.Time < a.panes[0].closed || replaces {
		if reason := a.obstacle(d, r.Time, horizon, replaces); reason != "" {
			d.refuse(r, Late, reason)
			return
		}
	}
	d.host.Count(Counted, 1)
	inside := false
	for i := range a.panes {
		p := &a.panes[i]
		s := p.find(r.Time)
		if s == nil {
			if s = a.openSlice(d, p, r.Time); s == nil {
				continue
			}
		}
		inside = true
		p.touch(s.interval)
		if s.flags |= sliceUnsaved | sliceChanged; replaces {
			// It is made again with the next revisions, while its members are sure to be in history.
			s.flags |= sliceStale
			a.gathering(d)
		} else {
			s.summary.Add(r)
		}
		if r.Time > d.now.Wall.Add(clockTolerance) {
			s.flags |= sliceAhead
		}
		if s.start < p.closed && p.after(s.start).end <= p.closed {
			a.gather(d, s, horizon)
		}
	}
	if !inside {
		d.host.Count(Outside, 1)
		return
	}
	if d.chained {
		a.keepMember(d, src, r, replaces)
	}
	if d.spec.once {
		a.peek(d, peeking)
	}
	d.changed()
}

// holds reports whether a slot is within the ring of a tilted level.
func (a *aligned) holds(d *Driver, p *panes, slot interval) bool {
	return slot.end > p.closed || p.find(slot.start) != nil ||
		slot.start >= max(p.ringStart(min(p.closed, d.series.sources.front.fastest)), d.host.Whole())
}

// openSlice recalls or makes the slice for a reading of time t. It returns nil if no window that is still held has that time.
func (a *aligned) openSlice(d *Driver, p *panes, t stream.Time) *slice {
	edges, inside := p.slice(t)
	if !inside || p.keep > 0 && !a.holds(d, p, edges) {
		return nil
	}
	if a.recall(d, p, edges); p.find(t) == nil {
		s := slice{interval: edges, summary: d.newSummary()}
		if p.tumbles() && (!d.spec.fill || p.fill == nil || edges.end <= p.fill.from) {
			s.flags = sliceUnspoken
		}
		p.insert(s)
		a.closes = stream.Dawn
	}
	return p.find(t)
}

func (a *aligned) move(d *Driver, silence bool) {
	front := d.series.sources.front
	if front.slowest == stream.Never {
		return
	}
	if g := a.gathered; g != nil && (g.slices >= maxGathered || silence && g.due <= d.now.Clock) {
		a.revise(d)
	}
	to := front.firm(d.now.Clock)
	if silence {
		to = front.silent(d.now.Clock)
	}
	if len(d.series.sources.list) > 1 {
		to = max(to, a.overdue(d, front))
	}
	if to >= a.closes {
		a.closeTo(d, to)
	}
	for i := range a.panes {
		p := &a.panes[i]
		if p.closed = max(p.closed, front.slowest); a.gathered == nil && p.passed(front.fastest) {
			a.shelve(d, p, front.fastest)
		}
	}
}

// overdue is how far windows close without waiting for the slowest source, whose readings then revise them.
// Otherwise one wrong clock would hold the series back for good, and its open slices would grow without bound.
func (a *aligned) overdue(d *Driver, front front) stream.Time {
	t := min(front.fastest, d.now.Wall).Add(-longestWait)
	p := &a.panes[0]
	if excess := p.slices.len() - d.spec.shape.summaries - maxHeld; excess > 0 && excess > p.search(p.closed) {
		t = max(t, min(front.fastest, p.slices.all()[excess].start))
	}
	return t
}

// closeTo emits the windows that end by t.
func (a *aligned) closeTo(d *Driver, t stream.Time) {
	a.closes = stream.Dawn
	for level := range a.panes {
		p := &a.panes[level]
		for {
			w, filled := p.upcoming(d.spec, t == stream.Never)
			if w.end > t || w == noInterval {
				break
			}
			a.refresh(d, p, w)
			result, revision := p.close(d.spec, w, filled)
			a.send(d, level, result, revision, stream.Final, false)
			if !filled && p.tumbles() {
				p.find(w.start).flags &^= sliceUnspoken | sliceChanged
			}
			if a.gathered != nil {
				a.gathered.slices++ // it stays in memory until the revisions are out
			}
		}
	}
}

func (a *aligned) send(d *Driver, level int, w window, revision uint32, status stream.Status, replaces bool) bool {
	r := d.compose(w, level)
	r.Status, r.Revision = status, revision
	return d.send(r, replaces)
}

// nextClose is the end of the next window to close, of any level.
func (a *aligned) nextClose(sp *Spec) stream.Time {
	end := stream.Never
	for i := range a.panes {
		w, _ := a.panes[i].upcoming(sp, false)
		end = min(end, w.end)
	}
	return end
}

func (a *aligned) due(d *Driver) time.Duration {
	if a.closes == stream.Dawn {
		a.closes = a.nextClose(d.spec)
	}
	due := d.series.sources.front.when(a.closes)
	if a.gathered != nil {
		return min(due, a.gathered.due)
	}
	return due
}

func (a *aligned) stop(d *Driver, timeEnds bool) {
	if a.gathered != nil {
		a.revise(d)
	}
	if timeEnds {
		a.closeTo(d, stream.Never)
	}
}

func (a *aligned) progress(d *Driver, level int) Progress {
	p, front := &a.panes[level], d.series.sources.front
	// What an earlier silence has closed does not count: a source that is heard again may yet revise it.
	pending := stream.Never
	if w, _ := p.upcoming(d.spec, false); w != noInterval {
		pending = p.time(w)
	}
	if a.gathered != nil {
		pending = min(pending, p.timeAfter(a.gathered.oldest))
	}
	progress := Progress{
		Settled: min(pending, p.timeAfter(min(p.closed, front.firm(d.now.Clock)))),
		Spoken:  min(pending, p.timeAfter(front.silent(d.now.Clock))),
		Lag:     p.lag(),
	}
	if pending == stream.Never {
		d.runOn(&progress)
	}
	return progress
}

func (a *aligned) idle() bool {
	return a.panes[0].keep == 0 && a.panes[0].next(a.panes[0].closed) == noInterval
}

func (a *aligned) levels() []panes { return a.panes }
