package windows

import (
	"slices"

	"edged/internal/wire"
	"edged/stream"
)

// An era is the time since a series' clock was last put back.
type era struct {
	number uint64
	// from is where the series started again, and ahead is how far the wrong clock had run.
	from, ahead stream.Time
}

// voids reports whether a slice from before this era was made under the wrong clock, and gives way to new readings.
func (e *era) voids(s *slice) bool {
	return s.start > e.from || s.flags&sliceAhead != 0 && s.end <= e.ahead
}

func (a *aligned) eraNumber() uint64 {
	if a.era == nil {
		return 0
	}
	return a.era.number
}

// keepsHistory reports whether a closed slice may be needed again.
func (d *Driver) keepsHistory() bool {
	return d.spec.revise > 0 || d.spec.gathers || d.chained || d.timeless
}

// whole is the time from which every slice is in memory or in history.
func (a *aligned) whole(d *Driver) stream.Time {
	return max(a.unkept, d.host.Whole())
}

// shelve moves to history the slices that no window needs once progress has reached t.
func (a *aligned) shelve(d *Driver, p *panes, t stream.Time) {
	n := p.done(t)
	if n > 0 && p.keep == 0 {
		a.keep(d, p, p.slices.all()[:n])
	}
	p.drop(d, n)
}

func (a *aligned) keep(d *Driver, p *panes, done []slice) {
	for i := range done {
		s := &done[i]
		a.shelved, a.recalled = max(a.shelved, s.end), stream.Dawn
		if s.flags&sliceUnsaved == 0 {
			continue
		} else if !d.keepsHistory() {
			a.unkept = max(a.unkept, s.end)
			continue
		}
		s.flags &= sliceAhead
		shelf := p.shelf(s.start, false)
		d.writer.B = d.writer.B[:0]
		d.writer.Uint(a.eraNumber())
		s.save(&d.writer, shelf.Start)
		d.host.Keep(shelf, s.start, s.end, d.writer.B)
	}
}

// recall brings the slices within span back from history, with their neighbours on the same shelves.
func (a *aligned) recall(d *Driver, p *panes, span interval) {
	if p.keep > 0 {
		return
	}
	for t := span.start; t < min(span.end, a.shelved); {
		shelf := p.shelf(t, false)
		if t = shelf.End; shelf.Start == a.recalled {
			continue
		}
		a.recalled, a.closes = shelf.Start, stream.Dawn
		var found []slice
		d.host.Recall(shelf, func(record []byte) {
			r := wire.Reader{B: record}
			current := r.Uint() == a.eraNumber()
			if s := loadSlice(&r, shelf.Start, d.newSummary()); r.Err() == nil && (current || a.era == nil || !a.era.voids(&s)) {
				found = append(found, s)
			}
		})
		// A later record replaces an earlier one, and what is in memory replaces both.
		for _, s := range slices.Backward(found) {
			if p.find(s.start) == nil {
				p.insert(s)
			}
		}
	}
}

func (a *aligned) restart(d *Driver, t, ahead stream.Time) {
	a.stop(d, true)
	next := &era{number: a.eraNumber() + 1, from: t, ahead: ahead}
	for i := range a.panes {
		p := &a.panes[i]
		if p.keep == 0 {
			a.keep(d, p, p.slices.all())
		}
		kept := slices.DeleteFunc(p.slices.all(), func(s slice) bool { return next.voids(&s) })
		*p = panes{alignment: p.alignment, slices: deque[slice]{items: kept}, closed: t}
	}
	a.era, a.alerted, a.unkept = next, nil, min(a.unkept, a.panes[0].after(t).start)
	a.recall(d, &a.panes[0], interval{a.panes[0].after(t).start, t + 1})
}

// A member is one reading of a slice, kept so that a pipeline's revised result can replace the one before.
type member struct {
	sourceKey
	time stream.Time
}

func (a *aligned) keepMember(d *Driver, src *source, r *stream.Reading, replaces bool) {
	w := &d.writer
	w.B = w.B[:0]
	w.Uint(a.eraNumber())
	w.Uint(uint64(src.feed)<<1 | bit(replaces))
	w.Reading(r)
	d.host.Keep(a.panes[0].shelf(r.Time, true), r.Time, r.Time+1, w.B)
}

// refresh makes the stale slices within span again from their members. Nothing can be subtracted from a summary.
func (a *aligned) refresh(d *Driver, p *panes, span interval) {
	if !d.chained {
		return
	}
	all := p.slices.all()
	// The slices in the live cursor are fresh, so only those that are new to it are looked at.
	if p.live != nil {
		span.start = max(span.start, p.live.held.end)
	}
	for i := p.search(span.start); i < len(all) && all[i].start < span.end; i++ {
		s := &all[i]
		if s.flags&sliceStale == 0 {
			continue
		}
		if s.flags &^= sliceStale; s.start < d.host.Whole() {
			d.host.Count(Capped, 1) // its members went in the last second, so the revision is lost and not they
			continue
		}
		s.summary.Reset()
		for t := s.start; t < s.end; {
			shelf := a.panes[0].shelf(t, true)
			a.addMembers(d, s, shelf)
			t = shelf.End
		}
	}
}

// addMembers adds to a slice its members on one shelf. It reads the shelf twice, so as to hold only the replacements.
func (a *aligned) addMembers(d *Driver, s *slice, shelf Shelf) {
	each := func(visit func(m member, number int, replaces bool)) {
		number := 0
		d.host.Recall(shelf, func(record []byte) {
			r := wire.Reader{B: record}
			current, flags := r.Uint() == a.eraNumber(), r.Uint()
			d.reading = stream.Reading{Time: r.Time(), Tags: stream.Tags(r.Name()), Fields: r.Fields(d.reading.Fields[:0])}
			t := d.reading.Time
			if number++; r.Err() == nil && t >= s.start && t < s.end && (current || a.era == nil || t < a.era.from) {
				visit(member{sourceKey{int(flags >> 1), d.reading.Tags}, t}, number, flags&1 != 0)
			}
		})
	}
	newest := map[member]int{}
	each(func(m member, number int, replaces bool) {
		if replaces {
			newest[m] = number
		}
	})
	each(func(m member, number int, _ bool) {
		if number >= newest[m] && len(d.reading.Fields) > 0 {
			s.summary.Add(&d.reading)
		}
	})
}
