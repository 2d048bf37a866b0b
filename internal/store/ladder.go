package store

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"edged/stream"
)

// The ladder starts when the store takes 80% of its limit, or sooner under a very small one.
// The rest is for what arrives meanwhile, and for the copies that freeing space needs.
func highWater(limit int64) int64 { return limit - max(limit/5, 2560<<10) }

// stride is what one climb frees. It is small, because the engine waits meanwhile.
func stride(limit int64) int64 { return min(limit/10, 8<<20) }

// A Ladder is what the store needs of the engine to make room. Any of it may be nil.
type Ladder struct {
	Checkpoint              func() error // engine.Save, then Store.Checkpoint
	ShedHistory, ShedSeries func() (freed bool)
	ShedOpen                func() (freed bool) // retires series that have open windows, and stages those
	// SeriesShed is how many series those two have given up so far. Without it each step counts as one.
	SeriesShed func() int64
	// Settled returns a time such that no window of this series which ends by then can be emitted again.
	// It returns stream.Dawn for a pipeline whose results must not be merged: all but those that tumble by time.
	Settled func(pipeline string, tags stream.Tags) stream.Time
	// Derived reports a field made by `derive`, which is no aggregate whatever its name.
	Derived func(pipeline, field string) bool
}

// Crowded is cheap: ask after each entry, and every few seconds while Append returns ErrFull. If it is true, call Relieve.
func (s *Store) Crowded() bool {
	p := &s.space
	if s.written.Load() >= p.limit.Load()/128 {
		s.measure()
	}
	used, limit := p.used.Load(), p.limit.Load()
	// A climb that failed is not tried again until something more has come, or some time has passed.
	if p.over.Load() {
		return p.drained.Load() || time.Since(p.climbed).Abs() > 5*time.Second
	}
	if used <= highWater(limit) {
		p.stuck.Store(0)
	}
	return used > max(highWater(limit), min(p.stuck.Load()+limit/32, limit))
}

// A rung frees about need bytes, or what it can. It reports whether it freed any.
type rung func(need int64) (freed bool, err error)

// Relieve gives up the least valuable things until there is room: dead space, revision history, old rejects,
// silent series, the detail of old results, the oldest results, and last open windows.
// Call it between entries, and not during recovery.
func (s *Store) Relieve(l Ladder) error {
	if l.Checkpoint == nil {
		l.Checkpoint = func() error { return nil }
	}
	if err := l.Checkpoint(); err != nil {
		return err
	}
	s.space.drained.Store(false)
	need, err := s.excess()
	if need <= stride(s.space.limit.Load())/2 {
		need = 0 // dead space was enough
	}
	for _, step := range []rung{
		s.clearAside,
		s.shedding(l.ShedHistory, nil, l.Checkpoint, func(n *Steps) *int64 { return &n.History }),
		s.trimRejects,
		s.shedding(l.ShedSeries, l.SeriesShed, l.Checkpoint, func(n *Steps) *int64 { return &n.Series }),
		func(need int64) (bool, error) { return s.coarsen(l, need) },
		s.dropOldest,
		s.shedding(s.whileStateIsTooLarge(l.ShedOpen), l.SeriesShed, l.Checkpoint, func(n *Steps) *int64 { return &n.Series }),
		s.dropOldest, // which those windows have added to
	} {
		for err == nil && need > 0 {
			var freed bool
			if freed, err = step(need); !freed || err != nil {
				break
			}
			need, err = s.excess()
		}
	}
	p := &s.space
	p.climbed = time.Now()
	used, limit := p.used.Load(), p.limit.Load()
	if p.stuck.Store(0); used > highWater(limit) {
		p.stuck.Store(used)
	}
	p.over.Store(used > limit-limit/16)
	return err
}

// whileStateIsTooLarge keeps shed for when the store would be crowded even with an empty outbox.
func (s *Store) whileStateIsTooLarge(shed func() bool) func() bool {
	return func() bool {
		s.measure()
		u := s.Usage()
		return shed != nil && u.Bytes-u.Outbox > highWater(u.Limit) && shed()
	}
}

// excess reclaims dead space and returns how much more the climb has to free.
func (s *Store) excess() (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	above := func() int64 {
		used, limit := s.measure(), s.space.limit.Load()
		return used - highWater(limit) + stride(limit)
	}
	err := s.tree.reclaim(max(above(), 1))
	need := above()
	for _, q := range s.current().queues {
		if s.flowing(q) {
			need -= q.bytes
		}
	}
	return need, err
}

func (s *Store) clearAside(int64) (bool, error) {
	had := s.has(asideDir)
	return had, s.fail(os.RemoveAll(s.path(asideDir)))
}

// shedding takes twice as many steps each time, since it cannot know what one frees, and finding out is dear.
func (s *Store) shedding(shed func() bool, tally func() int64, checkpoint func() error, counter func(*Steps) *int64) rung {
	most := int64(1)
	return func(int64) (bool, error) {
		var steps, before int64
		if tally != nil {
			before = tally()
		}
		for shed != nil && steps < most && shed() {
			steps++
		}
		if most *= 2; steps == 0 {
			return false, nil
		}
		if tally != nil {
			steps = tally() - before
		}
		if err := checkpoint(); err != nil {
			return false, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		book := s.current().clone()
		*counter(&book.steps) += steps
		return true, s.commit(book, nil)
	}
}

// trimRejects spares the last few, which cost little and tell the operator much.
func (s *Store) trimRejects(need int64) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.rejects.bytes.Load()
	err := s.boundRejects(max(before-need, 32<<10))
	return s.rejects.bytes.Load() < before, err
}

// backedUp lists the queues that are not flowing, longest first.
func (s *Store) backedUp() []account {
	queues := slices.DeleteFunc(slices.Clone(s.current().queues), s.flowing)
	slices.SortStableFunc(queues, func(a, b account) int { return cmp.Compare(b.bytes, a.bytes) })
	return queues
}

// dropOldest drops from the head of whichever queue is longest, a little at a time.
// It spares short queues: if those are all there is, the state has filled the disk and their loss would not help.
func (s *Store) dropOldest(need int64) (freed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped := map[string]int64{}
	for need = max(need, 64<<10); need > 0; {
		queues := s.backedUp()
		if len(queues) == 0 || queues[0].bytes <= s.space.limit.Load()/32 {
			break
		}
		book := s.current().clone()
		q := book.queue(queues[0].sink)
		to, bytes := q.head, int64(0)
		err = s.eachBatch(*q, q.head.id, false, func(b batch, _ op) bool {
			to, bytes = position{id: b.last + 1}, bytes+b.bytes
			return bytes < min(need, 256<<10)
		})
		if err != nil || bytes == 0 {
			break
		}
		passed, spent, failure := s.advance(q, to)
		q.dropped, book.steps.Dropped = q.dropped+passed, book.steps.Dropped+passed
		if err = errors.Join(failure, s.commitAndErase(book, nil, spent)); err != nil {
			break
		}
		need, dropped[q.sink] = need-bytes, dropped[q.sink]+passed
	}
	for sink, results := range dropped {
		s.log.Error("the disk limit is reached: dropping the oldest results", "sink", sink, "results", results, "fix", "restore the sink or raise limits.disk")
	}
	return len(dropped) > 0, err
}
