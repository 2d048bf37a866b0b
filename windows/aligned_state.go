package windows

import (
	"slices"
	"time"

	"edged/internal/wire"
	"edged/stream"
	"edged/synopsis"
)

func (a *aligned) save(w *wire.Writer, _ stream.Tags, base stream.Time) {
	for i := range a.panes {
		a.panes[i].save(w, base)
	}
	putNear(w, a.shelved, base)
	putNear(w, a.unkept, base)
	w.Uint(bit(a.alerted != nil)<<2 | bit(a.gathered != nil)<<1 | bit(a.era != nil))
	for _, t := range a.alerted {
		putNear(w, t, base)
	}
	if g := a.gathered; g != nil {
		w.Int(int64(g.due))
		w.Uint(uint64(g.slices))
		w.Time(g.oldest)
		w.Time(g.horizon)
	}
	if a.era != nil {
		w.Uint(a.era.number)
		w.Time(a.era.from)
		w.Time(a.era.ahead)
	}
}

func (a *aligned) load(d *Driver, r *wire.Reader, _ stream.Tags, base stream.Time) {
	for i := range a.panes {
		a.panes[i].load(r, base, d.newSummary)
	}
	a.shelved, a.unkept = getNear(r, base), getNear(r, base)
	flags := r.Uint()
	for flags&4 != 0 && len(a.alerted) < len(a.panes) {
		a.alerted = append(a.alerted, getNear(r, base))
	}
	if flags&2 != 0 {
		a.gathered = &gathered{due: time.Duration(r.Int()), slices: int(r.Uint()), oldest: r.Time(), horizon: r.Time()}
	}
	if flags&1 != 0 {
		a.era = &era{number: r.Uint(), from: r.Time(), ahead: r.Time()}
	}
}

func (p *panes) save(w *wire.Writer, base stream.Time) {
	putNear(w, p.closed, base)
	w.Len(p.slices.len())
	for i := range p.slices.all() {
		s := &p.slices.all()[i]
		s.save(w, base)
		base = s.end
	}
	w.Uint(bit(p.live != nil)<<1 | bit(p.fill != nil))
	if p.live != nil {
		putNear(w, p.live.held.start, base)
		w.Uint(uint64(p.live.stacks.len()))
		w.Uint(uint64(p.live.stacks.older))
	}
	if p.fill != nil {
		putSummary(w, p.fill.blank)
		putNear(w, p.fill.from, base)
		putNear(w, p.fill.since, base)
		w.Uint(uint64(p.fill.count))
	}
}

func (p *panes) load(r *wire.Reader, base stream.Time, newSummary func() *synopsis.Summary) {
	p.closed = getNear(r, base)
	n := r.Len()
	p.slices.items = slices.Grow(p.slices.items, n+1)
	for range n {
		s := loadSlice(r, base, newSummary())
		p.slices.push(s)
		base = s.end
	}
	flags := r.Uint()
	if flags&2 != 0 {
		p.live = new(cursor)
		p.live.reset()
		held := p.slices.all()[p.search(getNear(r, base)):]
		for i := range held[:min(r.Uint(), uint64(len(held)))] {
			p.live.enter(&held[i])
		}
		p.live.stacks.older = int(min(r.Uint(), uint64(p.live.stacks.len())))
	}
	if flags&1 != 0 {
		p.fill = &filler{blank: getSummary(r, newSummary()), from: getNear(r, base), since: getNear(r, base), count: int(r.Uint())}
	}
}

func (s *slice) save(w *wire.Writer, base stream.Time) {
	putNear(w, s.start, base)
	putNear(w, s.end, s.start)
	w.Uint(uint64(s.revision)<<6 | uint64(s.flags))
	putSummary(w, s.summary)
}

func loadSlice(r *wire.Reader, base stream.Time, summary *synopsis.Summary) slice {
	var s slice
	s.start = getNear(r, base)
	s.end = getNear(r, s.start)
	flags := r.Uint()
	s.revision, s.flags, s.summary = uint32(flags>>6), sliceFlags(flags&63), getSummary(r, summary)
	return s
}
