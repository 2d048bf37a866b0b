package store

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"edged/stream"
)

// MaxRead is the most results in one Batch.
const MaxRead = 5000

const (
	readBytes  = 1 << 20   // of results, before compression, after which a Read stops
	readStored = 256 << 10 // of batches, after which a Read stops
)

// A Queue is one sink's part of the outbox.
type Queue struct {
	store *Store
	sink  string
	wake  chan struct{}
	peak  int64 // the most bytes that have waited since the last backlog drained

	attended atomic.Bool  // it has been read since the store was opened
	tries    atomic.Int64 // Reads that gave results since the last Done
}

// flowingAge is how long a sink that has not failed may take over a result before it counts as behind.
const flowingAge = time.Minute

// flowing reports a queue whose sink is about to take all of it. The ladder leaves such a queue alone, and counts on its space.
func (s *Store) flowing(a account) bool {
	q := s.Queue(a.sink)
	return s.configured(q.sink) && q.attended.Load() && q.tries.Load() <= 1 && time.Since(time.Unix(a.oldest, 0)).Abs() < flowingAge
}

// Queue returns the named sink's queue, the same each time.
func (s *Store) Queue(sink string) *Queue {
	value, known := s.queues.Load(sink)
	if !known {
		value, _ = s.queues.LoadOrStore(sink, &Queue{store: s, sink: sink, wake: make(chan struct{}, 1)})
	}
	q, _ := value.(*Queue)
	return q
}

// Wake receives after results have been published. Read until the queue is empty, then wait here.
func (q *Queue) Wake() <-chan struct{} { return q.wake }

// Read returns up to limit results (and about 1 MiB) from the cursor, without moving it. None: the queue is empty.
func (q *Queue) Read(limit int) (Batch, error) {
	s := q.store
	q.attended.Store(true)
	if a := s.current().view(q.sink); a.head.id >= a.tail {
		return Batch{}, s.err()
	}
	q.tries.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		a := s.current().view(q.sink)
		b, err := s.read(a, int(clamp(int64(limit), 1, MaxRead)))
		if err != nil || len(b.Results) > 0 || a.head.id >= a.tail {
			return b, err
		}
		if b.end == a.head {
			err = s.skipDamage(a)
		} else {
			err = s.skipEmpty(a.sink, b.end)
		}
		if err != nil {
			return Batch{}, err
		}
	}
}

// read stops before a batch that is missing or damaged.
func (s *Store) read(q account, limit int) (Batch, error) {
	memory, _ := slabs.Get().(*slab)
	if n := int(clamp(q.results, 0, int64(limit))); cap(memory.results) < n {
		memory.results = make([]stream.Result, 0, n)
	}
	out := Batch{end: q.head, dropped: q.dropped, slab: memory}
	var raw, stored int64
	space := borrow()
	defer giveBack(space)
	err := s.eachBatch(q, q.head.id, true, func(b batch, o op) bool {
		items, err := itemsIn(space, b, o)
		if err != nil || b.first != out.end.id || out.end.skip > b.results {
			return false
		}
		for _, encoded := range items[out.end.skip:] {
			if len(memory.results) == limit || raw >= readBytes {
				return false
			}
			memory.add(encoded)
			raw += int64(len(encoded))
			out.end.skip++
		}
		out.end, stored = position{id: b.last + 1}, stored+b.bytes
		return len(memory.results) < limit && stored < readStored
	})
	out.Results, out.count = memory.results, int64(len(memory.results))
	return out, err
}

// offered returns the first id that no Read can have reached. Before it, the sink may have received anything.
func (s *Store) offered(q account) (uint64, error) {
	id, results, stored := q.tail, -q.head.skip, int64(0)
	err := s.eachBatch(q, q.head.id, false, func(b batch, _ op) bool {
		if results, stored = results+b.results, stored+b.bytes; results < MaxRead && stored < readStored {
			return true
		}
		id = b.last + 1
		return false
	})
	return id, err
}

// skipDamage moves the cursor past the batch that is damaged, or those that are missing, and counts their results.
func (s *Store) skipDamage(was account) error {
	book := s.current().clone()
	q := book.queue(was.sink)
	to, missing := position{id: q.tail}, true
	err := s.eachBatch(was, was.head.id, false, func(b batch, _ op) bool {
		if to.id, missing = b.first, b.first > was.head.id; !missing {
			to.id = b.last + 1
		}
		return false
	})
	if err != nil {
		return err
	}
	_, spent, err := s.advance(q, to)
	if err == nil && missing {
		err = s.recount(q)
	}
	if err != nil {
		return err
	}
	if lost := was.results - q.results; lost > 0 {
		q.lost += lost
		s.reportLost(lost, q)
	}
	return s.commitAndErase(book, nil, spent)
}

// skipEmpty moves the cursor past batches that coarsening has emptied.
func (s *Store) skipEmpty(sink string, to position) error {
	book := s.current().clone()
	_, spent, err := s.advance(book.queue(sink), to)
	if err != nil {
		return err
	}
	return s.commitAndErase(book, nil, spent)
}

// recount takes a queue's backlog from its keys.
func (s *Store) recount(q *account) error {
	q.results, q.bytes = 0, 0
	return s.eachBatch(*q, q.head.id, false, func(b batch, _ op) bool {
		if q.bytes == 0 {
			q.oldest = b.published
		}
		if b.first == q.head.id {
			q.results -= q.head.skip
		}
		q.results, q.bytes = q.results+b.results, q.bytes+b.bytes
		return true
	})
}

// advance moves a cursor forward. It returns how many results it passed, and the deletions of the batches behind it.
func (s *Store) advance(q *account, to position) (passed int64, spent []op, err error) {
	if to.compare(q.head) <= 0 {
		return 0, nil, nil
	}
	passed = to.skip
	err = s.eachBatch(*q, q.head.id, false, func(b batch, o op) bool {
		if b.first == q.head.id {
			passed -= q.head.skip
		}
		if q.oldest = b.published; b.last >= to.id {
			return false
		}
		passed, q.bytes, spent = passed+b.results, q.bytes-b.bytes, append(spent, o)
		s.tree.churn += b.bytes
		return true
	})
	q.head, q.results = to, q.results-passed
	q.copied = slices.DeleteFunc(slices.Clone(q.copied), func(ids idRange) bool { return ids.to <= to.id })
	return passed, spent, err
}

// commitAndErase commits ops with as many deletions as fit. The rest follow, or are swept at the next Open.
func (s *Store) commitAndErase(book *ledger, ops, spent []op) error {
	n := s.tree.fitting(spent, append(slices.Clone(ops), book.op())...)
	if err := s.commit(book, append(ops, spent[:n]...)); err != nil {
		return err
	}
	return s.tree.write(spent[n:])
}

// Done moves the cursor past b, and in the same synced write sets aside what the sink refused for good.
func (q *Queue) Done(b Batch, refused []stream.Reject) error {
	s := q.store
	if b.count == 0 {
		return s.err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ops := s.sinkRejects(refused)
	s.indexRejects(ops)
	if len(ops) > spillCount {
		if err := s.tree.write(ops); err != nil {
			return err
		}
		ops = nil
	}
	book := s.current().clone()
	a := book.queue(q.sink)
	q.peak = max(q.peak, a.bytes)
	passed, spent, err := s.advance(a, b.end)
	if err != nil {
		return err
	}
	// The ladder may have dropped these while they were on their way.
	saved := min(b.count-passed, a.dropped-b.dropped)
	a.dropped, book.steps.Dropped = a.dropped-saved, book.steps.Dropped-saved
	a.sent += passed + saved - int64(len(refused))
	a.refused += int64(len(refused))
	if err := s.commitAndErase(book, ops, spent); err != nil {
		return err
	}
	if q.tries.Store(0); a.results == 0 {
		s.space.drained.Store(true)
	}
	if err := s.boundRejects(s.size.rejects); err != nil {
		return err
	}
	if q.peak >= s.size.valueLog/2 && a.bytes < s.size.valueLog/16 {
		q.peak = 0
		return s.tree.reclaim(0) // a backlog has drained: give back the last of its space now
	}
	return s.tree.maintain()
}

// Expire moves the cursor past the results that were published before a time, and counts them.
// It stops at any that were published under a clock that had not been set. Call it between a Done and a Read.
func (q *Queue) Expire(before time.Time) (expired int64, err error) {
	s := q.store
	old := func(published int64) bool {
		return published < before.Unix() && stream.TimeOf(time.Unix(published, 0)).Plausible()
	}
	if a := s.current().view(q.sink); a.results == 0 || !old(a.oldest) {
		return 0, s.err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		book := s.current().clone()
		a := book.queue(q.sink)
		to, batches := a.head, 0
		err := s.eachBatch(*a, a.head.id, false, func(b batch, _ op) bool {
			if !old(b.published) {
				return false
			}
			to, batches = position{id: b.last + 1}, batches+1
			return batches < s.tree.maxCount
		})
		if err != nil || batches == 0 {
			return expired, cmp.Or(err, s.tree.maintain())
		}
		passed, spent, err := s.advance(a, to)
		a.expired += passed
		if err = cmp.Or(err, s.commitAndErase(book, nil, spent)); err != nil {
			return expired, err
		}
		expired += passed
	}
}
