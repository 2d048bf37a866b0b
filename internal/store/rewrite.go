package store

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"maps"
	"slices"

	"edged/stream"
)

// A rewrite replaces a stretch of one queue with coarser results, in one commit.
//
// A window is merged only if it is settled, the stretch holds its first revision (so the
// sink has seen none), and its last is known. Later revisions are hoisted out of later batches.
type rewrite struct {
	*sweep
	stretch []batch

	merger  merger
	draft   draft
	parcels []parcel
	bytes   int64
	hoisted map[batch]map[int]bool // the places, in later batches, of revisions that have been taken

	failed         bool // a batch could not be read, or the outcome is too large
	series, looked int  // series with a window to merge, and their windows
}

// A slot is a result of the stretch. It is empty once a revision or a merger has replaced it.
type slot struct {
	encoded []byte
	item    item // without fields
	pinned  bool // a revision of it stays in a later batch
}

// A share is the results of some of the series, in order.
type share struct {
	slots   []slot
	series  map[string]*seriesSlots
	horizon stream.Time // the latest end of a window that may be merged
}

type seriesSlots struct {
	settled stream.Time
	windows map[stream.Time]int // the slot of each window that may be merged
}

func (r *rewrite) sparse() bool { return r.looked < 6*r.series }

func (r *rewrite) plan() error {
	r.merger.derived, r.hoisted = r.ladder.Derived, map[batch]map[int]bool{}
	for n := 0; n < r.shares && !r.failed; n++ {
		h := r.gather(n)
		if err := r.hoist(h); err != nil {
			return err
		}
		for _, series := range h.series {
			r.mergeSeries(h, series)
		}
		for i := range h.slots {
			if s := &h.slots[i]; s.encoded != nil {
				r.emit(s.encoded, &s.item)
			}
		}
	}
	if r.draft.results > 0 {
		r.closeDraft()
	}
	return r.store.err()
}

func (r *rewrite) emit(encoded []byte, it *item) {
	// There are only as many ids as the stretch had.
	ids := r.stretch[len(r.stretch)-1].last - r.stretch[0].first + 1
	if r.draft.add(encoded, it); len(r.draft.raw) >= batchBytes && uint64(len(r.parcels)+1) < ids {
		r.closeDraft()
	}
}

func (r *rewrite) closeDraft() {
	p := r.draft.close(nil)
	r.parcels, r.bytes = append(r.parcels, p), r.bytes+p.bytes
	r.failed = r.failed || r.bytes > outputBytes
}

// gather loads the nth share of the stretch.
func (r *rewrite) gather(n int) *share {
	h := &share{series: map[string]*seriesSlots{}, horizon: stream.Dawn}
	for _, b := range r.stretch {
		items, ok := r.load(b, b.key(r.sink))
		if !ok {
			r.failed = true
			break
		}
		for _, encoded := range items {
			if r.shares == 1 {
				r.place(h, encoded)
			} else if int(crc32.Checksum(seriesOf(encoded), castagnoli)%uint32(r.shares)) == n {
				r.place(h, bytes.Clone(encoded))
			}
		}
	}
	return h
}

func (r *rewrite) place(h *share, encoded []byte) {
	it, _ := readHead(encoded)
	series := h.series[string(seriesOf(encoded))]
	if series == nil {
		series = &seriesSlots{settled: r.ladder.Settled(it.Pipeline, it.Tags), windows: map[stream.Time]int{}}
		h.series[string(seriesOf(encoded))] = series
	}
	i, known := series.windows[it.Time]
	switch {
	case known && !it.unseen:
		h.slots[i].revise(encoded)
		return
	case known && it.level == 0:
		// The window was begun again, as after a wrong clock, and this overwrites the first. Both stay as they are.
		h.slots[i].pinned = true
	case !known && it.unseen && it.End <= series.settled && r.fits(&it):
		series.windows[it.Time], h.horizon = len(h.slots), max(h.horizon, it.End)
	}
	h.slots = append(h.slots, slot{encoded: encoded, item: it})
}

// revise replaces a slot's result with a later revision, which the sink will now see first.
func (s *slot) revise(encoded []byte) {
	it := readItem(encoded)
	it.unseen = true
	s.encoded = appendItem(nil, &it)
	it.Fields = nil
	s.item = it
}

// hoist brings the later revisions of a share's windows into it, or pins the window if there are too many batches to rewrite.
func (r *rewrite) hoist(h *share) error {
	q := r.store.current().view(r.sink)
	q.tail = min(q.tail, q.revised)
	return r.store.eachBatch(q, r.stretch[len(r.stretch)-1].last+1, false, func(b batch, o op) bool {
		if b.revises > h.horizon {
			return true
		}
		items, _ := r.load(b, o.key) // a damaged revision will never be sent
		for place, encoded := range items {
			series := h.series[string(seriesOf(encoded))]
			if series == nil {
				continue
			}
			it, _ := readHead(encoded)
			i, known := series.windows[it.Time]
			if !known || it.unseen || h.slots[i].pinned {
				continue
			}
			if r.hoisted[b] == nil && len(r.hoisted) < mostHoisted {
				r.hoisted[b] = map[int]bool{}
			}
			if h.slots[i].pinned = r.hoisted[b] == nil; !h.slots[i].pinned {
				h.slots[i].revise(encoded)
				r.hoisted[b][place] = true
			}
		}
		return true
	})
}

// mergeSeries merges the windows of a series that start in one period of the level.
func (r *rewrite) mergeSeries(h *share, series *seriesSlots) {
	if len(series.windows) == 0 {
		return
	}
	r.series, r.looked = r.series+1, r.looked+len(series.windows)
	length := stream.Time(levels[r.level-1].Duration())
	var group []item
	var places []int
	flush := func() {
		if len(group) > 1 {
			merged := r.merger.merge(group, r.level)
			for _, i := range places {
				h.slots[i].encoded = nil
			}
			h.slots[places[0]] = slot{encoded: appendItem(nil, &merged), item: merged}
		}
		group, places = group[:0], places[:0]
	}
	reach := stream.Dawn
	for _, t := range slices.Sorted(maps.Keys(series.windows)) {
		s := &h.slots[series.windows[t]]
		it := readItem(s.encoded)
		// Windows that overlap were not tumbling when they were made, and their sums must not be added.
		overlaps := it.level == 0 && it.Start < reach
		if it.level == 0 {
			reach = max(reach, it.End)
		}
		if s.pinned || overlaps || it.Status != stream.Final || !r.merger.keepsAny(&it) {
			continue
		}
		if len(group) > 0 && group[0].Start/length != it.Start/length {
			flush()
		}
		group, places = append(group, it), append(places, series.windows[t])
	}
	flush()
}

// commit makes the change, unless the sink has meanwhile come near the stretch.
func (r *rewrite) commit() error {
	old, fresh := slices.Clone(r.stretch), r.numbered()
	for _, b := range slices.SortedFunc(maps.Keys(r.hoisted), func(a, b batch) int { return cmp.Compare(a.last, b.last) }) {
		p, ok := r.without(b)
		if !ok {
			return r.store.err()
		}
		old, fresh = append(old, b), append(fresh, p)
	}
	s := r.store
	s.mu.Lock()
	defer s.mu.Unlock()
	book := s.current().clone()
	q := book.queue(r.sink)
	ids := idRange{r.stretch[0].first, r.stretch[len(r.stretch)-1].last + 1}
	if safe, err := s.offered(*q); err != nil || ids.from < safe || q.wasCopied(ids) {
		return err
	}
	var ops []op
	var fewer, freed, written int64
	for _, b := range old {
		ops, fewer, freed = append(ops, op{key: b.key(r.sink)}), fewer+b.results, freed+b.bytes
	}
	for _, p := range fresh {
		ops, fewer, written = append(ops, p.op(r.sink)), fewer-p.results, written+p.bytes
	}
	if s.tree.fitting(ops, book.op()) < len(ops) {
		return nil
	}
	q.results, q.bytes = q.results-fewer, q.bytes-freed+written
	q.coarsened, book.steps.Coarsened = q.coarsened+fewer, book.steps.Coarsened+fewer
	if err := s.commit(book, ops); err != nil {
		return err
	}
	r.freed, r.written = r.freed+freed-written, r.written+written
	if fewer > 0 {
		s.log.Warn("the disk limit is near: merging old results into coarser ones", "sink", r.sink, "level", levels[r.level-1].String())
	}
	return s.tree.tidy()
}

// numbered shares out the stretch's ids among the new batches.
func (r *rewrite) numbered() []parcel {
	for i := range r.parcels {
		p := &r.parcels[i]
		p.first = r.stretch[0].first + uint64(i)
		p.last, p.level, p.published = p.first, r.level, r.stretch[0].published
	}
	r.parcels[len(r.parcels)-1].last = r.stretch[len(r.stretch)-1].last
	return r.parcels
}

// without returns a later batch less what has been hoisted. It may be empty, and still holds its ids.
func (r *rewrite) without(b batch) (parcel, bool) {
	items, ok := r.load(b, b.key(r.sink))
	d := draft{revises: stream.Never}
	for place, encoded := range items {
		if !r.hoisted[b][place] {
			it, _ := readHead(encoded)
			d.add(encoded, &it)
		}
	}
	p := d.close(nil)
	p.first, p.last, p.level, p.published = b.first, b.last, b.level, b.published
	return p, ok
}
