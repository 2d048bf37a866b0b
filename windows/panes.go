package windows

import (
	"sort"

	"edged/stream"
	"edged/synopsis"
)

// A slice is the summary of the readings between two neighbouring edges of aligned windows.
type slice struct {
	interval
	summary *synopsis.Summary
	// revision adds to the revision of every window that holds the slice.
	revision uint32
	flags    sliceFlags
}

type sliceFlags uint8

const (
	sliceUnsaved  sliceFlags = 1 << iota // differs from its record in history
	sliceLate                            // changed after a window of it had closed
	sliceUnspoken                        // in no result so far
	sliceChanged                         // changed since the last partial result
	sliceStale                           // one of its members was replaced, so the summary must be made again
	sliceAhead                           // holds a reading that was ahead of the gateway's clock
)

// panes are the slices of one series under one alignment.
type panes struct {
	*alignment
	slices deque[slice] // sorted
	// closed: every window that ends by this time has been dealt with.
	closed stream.Time
	// live totals the windows as they close. Tumbling windows need none.
	live *cursor
	fill *filler
	// turns is when a tilted level's ring next moves on. It only spares the calendar, and is not saved.
	turns stream.Time
}

// A cursor slides a window over the slices, sharing the work between neighbouring windows.
type cursor struct {
	stacks stacks
	// held spans the slices in the stacks, and revision is the sum of theirs.
	held     interval
	revision uint32
}

// search returns the index of the first slice that ends after t.
func (p *panes) search(t stream.Time) int {
	all := p.slices.all()
	if n := len(all); n == 0 || all[n-1].end <= t {
		return n
	} else if all[n-1].start <= t {
		return n - 1
	}
	return sort.Search(len(all), func(i int) bool { return all[i].end > t })
}

// find returns the slice that holds t, or nil.
func (p *panes) find(t stream.Time) *slice {
	if all, i := p.slices.all(), p.search(t); i < len(all) && all[i].start <= t {
		return &all[i]
	}
	return nil
}

// insert adds a slice that is not there yet.
func (p *panes) insert(s slice) *slice {
	i := p.search(s.start)
	p.slices.insert(i, s)
	p.touch(s.interval)
	return &p.slices.all()[i]
}

// touch must be called when a slice changes.
func (p *panes) touch(s interval) {
	if p.live != nil && s.start < p.live.held.end {
		p.live.reset()
	}
}

// drop removes the oldest n slices.
func (p *panes) drop(d *Driver, n int) {
	if n > 0 && p.live != nil {
		p.live.leave(p, p.slices.all()[n-1].end)
	}
	for _, s := range p.slices.all()[:n] {
		d.summaries.put(s.summary)
	}
	p.slices.drop(n)
}

// next returns the first window that ends after t and holds a slice.
func (p *panes) next(t stream.Time) interval {
	if p.tumbles() {
		if i := p.search(t); i < p.slices.len() {
			return p.slices.all()[i].interval
		}
		return noInterval
	}
	w := p.after(t)
	i := p.search(w.start)
	switch {
	case i == p.slices.len():
		return noInterval
	case p.slices.all()[i].start < w.end:
		return w
	}
	return p.after(p.slices.all()[i].start)
}

// upcoming returns the next window to close, and whether it is only there to fill a gap.
func (p *panes) upcoming(sp *Spec, timeEnds bool) (w interval, filled bool) {
	w = p.next(p.closed)
	if !sp.fill || p.fill == nil || p.fill.count >= maxEmpty || timeEnds && w == noInterval {
		return w, false
	}
	if gap := p.after(p.closed); gap.end < w.end && gap.end <= p.fill.since.Add(sp.Lifetime()) {
		return gap, true
	}
	return w, false
}

// close returns the upcoming window as a machine would emit it, with its revision, and moves past it.
func (p *panes) close(sp *Spec, w interval, filled bool) (window, uint32) {
	p.closed = w.end
	if filled {
		p.fill.count++
		return p.filled(w), 0
	}
	if p.live == nil && !p.tumbles() {
		p.live = &cursor{held: interval{stream.Dawn, stream.Dawn}}
	}
	result, revision := p.total(sp, p.live, w)
	if sp.fill {
		p.fillFrom(sp, w.end-1).follow(w, result.summary)
	}
	return result, revision
}

// total sums up a window that holds a slice. A cursor's windows must come in order.
func (p *panes) total(sp *Spec, c *cursor, w interval) (window, uint32) {
	result := window{time: p.time(w), start: w.start, end: w.end}
	if p.tumbles() {
		s := p.find(w.start)
		result.summary = s.summary
		return result, s.revision
	}
	c.leave(p, w.start)
	all := p.slices.all()
	for i := p.search(max(w.start, c.held.end)); i < len(all) && all[i].start < w.end; i++ {
		c.enter(&all[i])
	}
	result.summary = c.stacks.total(sp.plan)
	return result, c.revision
}

func (c *cursor) reset() {
	c.stacks.reset()
	c.held, c.revision = interval{stream.Dawn, stream.Dawn}, 0
}

func (c *cursor) enter(s *slice) {
	if c.stacks.len() == 0 {
		c.held.start = s.start
	}
	c.stacks.push(s.summary)
	c.held.end = s.end
	c.revision += s.revision
}

// leave lets go of the slices that end by t.
func (c *cursor) leave(p *panes, t stream.Time) {
	if c.held.start >= t {
		return
	}
	all := p.slices.all()
	for i := p.search(c.held.start); c.stacks.len() > 0 && all[i].end <= t; i++ {
		c.stacks.pop()
		c.held.start = all[i].end
		c.revision -= all[i].revision
	}
}

// passed reports whether the oldest slice is closed and ends by t.
func (p *panes) passed(t stream.Time) bool {
	return p.slices.len() > 0 && p.slices.all()[0].end <= min(t, p.closed)
}

// done returns how many of the oldest slices no window needs, once every window that ends by t is closed.
// A tilted level also keeps its ring of slots.
func (p *panes) done(t stream.Time) int {
	switch t = min(t, p.closed); {
	case !p.passed(t):
		return 0
	case p.keep == 0:
		return p.search(p.after(t).start)
	case t < p.turns:
		return 0
	}
	p.turns = p.grid.next(t)
	return p.search(p.ringStart(t))
}

// ringStart is the start of the oldest slot that a tilted level holds once it has reached t.
func (p *panes) ringStart(t stream.Time) stream.Time {
	if t == stream.Dawn {
		return t
	}
	return p.grid.at(p.grid.index(t) - int64(p.keep))
}
