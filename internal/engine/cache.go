package engine

import (
	"strings"
	"time"

	"edged/internal/wire"
	"edged/stream"
	"edged/windows"
)

// A series is in one of three forms. Those in use are open. When memory runs short
// the coldest are packed into their stored form, which takes a fraction of the room,
// and when it runs shorter they are paged out to the state.
type series struct {
	tags     stream.Tags
	pipeline *pipeline
	open     *opened // nil while it is packed
	packed   []byte

	newer, older *series // in the list of its form
	due          time.Duration
	timer        int32 // its place among the pipeline's timers, or −1
	bytes        int32 // the memory it takes, estimated
	// idle says that it had nothing left to emit when it was packed.
	idle bool
	// paged says that the state holds a copy, which may be out of date.
	paged bool
}

// opened is a series that is ready for work.
type opened struct {
	windows *windows.Series
	shelved shelved
	rebirth rebirth
	// untilMeasured counts down the uses until its size is measured again.
	untilMeasured int32
}

const (
	// seriesBytes is what a series takes in any form: itself, its timer and its place in the map.
	seriesBytes = 150
	// An open series takes about openFactor times its stored form, plus openBytes.
	openFactor, openBytes = 4, 500
	// packedFactor is about how much a packed series grows when it is opened.
	packedFactor = 4
)

// cache holds the series that are in memory, in two lists with the most recently used first.
type cache struct {
	open, packed           series // the ends of the lists
	openBytes, packedBytes int64
	count                  int
	scratch                []byte
	spare                  spare
}

func (c *cache) init() {
	for _, end := range []*series{&c.open, &c.packed} {
		end.newer, end.older = end, end
	}
}

func (c *cache) link(s *series, bytes int) {
	end, total := &c.packed, &c.packedBytes
	if s.open != nil {
		end, total = &c.open, &c.openBytes
	}
	s.newer, s.older, s.bytes = end, end.older, int32(seriesBytes+len(s.tags)+bytes)
	end.older.newer, end.older = s, s
	*total += int64(s.bytes)
	c.count++
}

func (c *cache) unlink(s *series) {
	s.newer.older, s.older.newer = s.older, s.newer
	if c.count--; s.open != nil {
		c.openBytes -= int64(s.bytes)
	} else {
		c.packedBytes -= int64(s.bytes)
	}
}

// used moves an open series to the front. Now and then it measures it, at a cost of a few bytes for each use.
func (c *cache) used(s *series) {
	c.unlink(s)
	bytes := int(s.bytes) - seriesBytes - len(s.tags)
	if s.open.untilMeasured--; s.open.untilMeasured <= 0 {
		stored := len(c.stored(s))
		bytes, s.open.untilMeasured = openBytes+openFactor*stored, int32(stored/8)
	}
	c.link(s, bytes)
}

// stored returns a series' stored form, which is lent.
func (c *cache) stored(s *series) []byte {
	if s.open == nil {
		return s.packed
	}
	w := wire.Writer{B: c.scratch[:0]}
	s.open.shelved.save(&w)
	s.open.rebirth.save(&w)
	c.scratch = s.pipeline.driver.Save(w.B, s.open.windows)
	return c.scratch
}

// seriesOf returns the open series that a reading with these tags belongs to. Without create it may return nil.
func (p *pipeline) seriesOf(tags stream.Tags, create bool) *series {
	tags = p.seriesTags(tags)
	s := p.series[tags]
	if s == nil && p.cold.series > 0 {
		s = p.pageIn(tags)
	}
	switch {
	case s == nil && !create:
		return nil
	case s == nil:
		s = p.admit(tags, nil, forever)
		p.account.Series++
	}
	p.unpack(s)
	return s
}

// admit puts a packed series into the cache. With no stored form it is a new one.
func (p *pipeline) admit(tags stream.Tags, stored []byte, due time.Duration) *series {
	s := &series{tags: stream.Tags(strings.Clone(string(tags))), pipeline: p, packed: stored, due: forever, timer: -1}
	p.series[s.tags] = s
	p.engine.cache.link(s, cap(stored))
	p.setTimer(s, due)
	return s
}

func (p *pipeline) unpack(s *series) {
	if s.open != nil {
		return
	}
	c := &p.engine.cache
	c.unlink(s)
	s.open = p.load(s.tags, s.packed)
	c.link(s, openBytes+openFactor*len(s.packed))
	c.spare.put(s.packed)
	s.packed = nil
}

// load opens a stored series. In place of a missing or damaged one it starts a new one.
func (p *pipeline) load(tags stream.Tags, stored []byte) *opened {
	o := p.engine.cache.spare.opened
	if p.engine.cache.spare.opened = nil; o == nil {
		o = new(opened)
	}
	*o = opened{shelved: shelved{spans: o.shelved.spans[:0]}, untilMeasured: int32(len(stored) / 8)}
	if stored != nil {
		r := wire.Reader{B: stored}
		o.shelved.load(&r)
		o.rebirth.load(&r)
		var err error
		if o.windows, err = p.driver.Load(tags, r.B); err == nil && r.Err() == nil {
			return o
		}
		p.engine.damaged++
		p.floors.lost = p.engine.clock.Wall
	}
	spoken := p.floors.of(tags, p.engine.clock.Wall)
	o.windows, o.shelved, o.rebirth = p.driver.New(tags, spoken), shelved{floor: max(spoken, p.floors.lost)}, p.rebirth
	return o
}

// trim brings the cache within its bounds. It is called only between pieces of work, when no series is in use.
func (e *Engine) trim() {
	c, o := &e.cache, &e.options
	// Series that take turns and cannot all be open gain nothing from many being open, so then only the busiest are.
	for c.openBytes > o.Memory/16 && c.openBytes+packedFactor*c.packedBytes > o.Memory && c.open.newer != c.open.older {
		c.open.newer.pipeline.pack(c.open.newer)
	}
	for c.openBytes+c.packedBytes > o.Memory || o.Series > 0 && c.count > o.Series {
		switch coldest := c.packed.newer; {
		case coldest != &c.packed:
			coldest.pipeline.pageOut(coldest)
		case c.open.newer != c.open.older:
			c.open.newer.pipeline.pack(c.open.newer)
		default:
			return // the series in use stays, however large
		}
	}
}

func (p *pipeline) pack(s *series) {
	c := &p.engine.cache
	s.idle = p.enter(s).Idle()
	s.packed = c.spare.copyOf(c.stored(s))
	c.unlink(s)
	p.driver.Recycle(s.open.windows)
	s.open, c.spare.opened = nil, s.open
	c.link(s, cap(s.packed))
}

// remove takes a series out of the cache.
func (p *pipeline) remove(s *series) {
	p.timers.remove(s)
	p.engine.cache.unlink(s)
	delete(p.series, s.tags)
}
