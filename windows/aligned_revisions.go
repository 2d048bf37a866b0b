package windows

import (
	"fmt"
	"time"

	"edged/stream"
)

const (
	// gatherFor is how long late readings are gathered before their windows are revised.
	gatherFor = time.Second
	// maxGathered is how many slices may change meanwhile.
	maxGathered = 1024
)

// gathered describes the revisions that are waiting to be emitted.
type gathered struct {
	due    time.Duration
	slices int
	// oldest is the oldest time that changed. Windows that end before horizon are too old to revise.
	oldest, horizon stream.Time
}

// obstacle says why a reading of time t can no longer be counted, or returns "".
func (a *aligned) obstacle(d *Driver, t, horizon stream.Time, replaces bool) string {
	reason := ""
	for i := range a.panes {
		p := &a.panes[i]
		if t >= p.closed && !replaces {
			return ""
		}
		edges, inside := p.slice(t)
		last := p.last(t)
		switch {
		case !inside:
			return ""
		case last.end < horizon:
			reason = fmt.Sprintf("its window ended at %s, more than %s before its source's progress: raise revise",
				last.end, stream.Span{N: int64(d.spec.revise)})
		case replaces && edges.start < d.host.Whole():
			return "the results that made up its window are no longer kept: raise revise or limits.disk"
		case p.keep > 0 && !a.holds(d, p, edges):
			reason = "no slot that covers its time is still held: give the tilted window more levels or slots"
		case p.keep == 0 && last.end <= p.closed && last.start < a.whole(d) && (!p.tumbles() || p.find(t) == nil):
			reason = fmt.Sprintf("the history of its series is whole only from %s, and a lone reading must not overwrite a full result: "+
				"raise revise, expire or limits.disk", a.whole(d))
		default:
			return ""
		}
	}
	return reason
}

func (a *aligned) gathering(d *Driver) *gathered {
	if a.gathered == nil {
		a.gathered = &gathered{due: later(d.now.Clock, gatherFor), oldest: stream.Never, horizon: stream.Never}
	}
	return a.gathered
}

func (a *aligned) gather(d *Driver, s *slice, horizon stream.Time) {
	g := a.gathering(d)
	g.oldest, g.horizon = min(g.oldest, s.start), min(g.horizon, horizon)
	if s.flags&sliceLate == 0 {
		s.flags |= sliceLate
		g.slices++
	}
}

// revise emits again every closed window that holds a late slice.
func (a *aligned) revise(d *Driver) {
	g := a.gathered
	a.gathered, a.closes = nil, stream.Dawn
	for level := range a.panes {
		p := &a.panes[level]
		late := p.flagged(sliceLate)
		for _, s := range late {
			if !p.tumbles() {
				a.recall(d, p, interval{p.after(s.start).start, p.last(s.start).end})
			}
			if held := p.find(s.start); held.flags&sliceUnspoken == 0 {
				p.touch(s)
				held.revision++
			}
		}
		whole := a.whole(d)
		a.sweep(d, p, late, stream.Dawn, p.closed, func(w window, revision uint32) {
			replaces := true
			if p.tumbles() {
				s := p.find(w.start)
				replaces = s.flags&sliceUnspoken == 0
				s.flags &^= sliceUnspoken | sliceChanged
			} else if w.end < g.horizon || w.start < whole {
				return
			}
			a.send(d, level, w, revision, stream.Final, replaces)
		})
		if d.spec.fill && len(late) > 0 {
			p.fillBack(d.spec, late, func(w window) { a.send(d, level, w, 0, stream.Final, false) })
		}
	}
}

// flagged returns the slices that have a flag, and clears it.
func (p *panes) flagged(flag sliceFlags) []interval {
	var found []interval
	for i := range p.slices.all() {
		if s := &p.slices.all()[i]; s.flags&flag != 0 {
			s.flags &^= flag
			found = append(found, s.interval)
		}
	}
	return found
}

// sweep visits, once each, the windows that hold one of the slices and end after from and by to.
func (a *aligned) sweep(d *Driver, p *panes, slices []interval, from, to stream.Time, visit func(window, uint32)) {
	a.refresh(d, p, interval{stream.Dawn, stream.Never})
	d.sweep.reset()
	for _, s := range slices {
		for w := p.after(max(from, s.start)); w.start < s.end && w.end <= to; w = p.after(from) {
			visit(p.total(d.spec, &d.sweep, w))
			from = w.end
		}
	}
	d.sweep.reset()
}

func (a *aligned) peek(d *Driver, how mode) {
	for len(a.alerted) < len(a.panes) && d.spec.once {
		a.alerted = append(a.alerted, stream.Dawn)
	}
	for level := range a.panes {
		p := &a.panes[level]
		from, once := p.closed, d.spec.once && how == peeking
		if once {
			from = max(from, a.alerted[level])
		}
		for i := 0; how == cutting && i < p.slices.len(); i++ {
			p.slices.all()[i].flags |= sliceChanged
		}
		changed, sent := p.flagged(sliceChanged), false
		a.sweep(d, p, changed, from, stream.Never, func(w window, revision uint32) {
			if a.send(d, level, w, revision, stream.Partial, false) {
				if sent = true; once {
					a.alerted[level] = w.end
				}
			}
		})
		for _, edges := range changed {
			switch s := p.find(edges.start); {
			case sent && p.last(s.start).end > p.closed:
				p.touch(edges)
				s.revision++
			case once:
				s.flags |= sliceChanged // still news if the series is stopped
			}
		}
	}
}
