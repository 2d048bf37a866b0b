package store

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// space is the latest measurement of the folder.
type space struct {
	mu            sync.Mutex
	taken         time.Time
	journal, free int64
	used, limit   atomic.Int64
	stuck         atomic.Int64 // what the last climb left, if it could not free enough
	over          atomic.Bool  // and that was about the whole limit
	drained       atomic.Bool  // a queue has emptied since that climb
	climbed       time.Time    // belongs to the engine's goroutine
}

// measure returns the bytes in use, and settles the limit.
func (s *Store) measure() int64 {
	p := &s.space
	p.mu.Lock()
	defer p.mu.Unlock()
	s.written.Store(0)
	p.taken, p.journal = time.Now(), s.bytesIn(journalDir)
	used, limit := s.bytesIn(ownEntries[:]...), s.size.disk
	if d, err := probeDisk(s.dir); err == nil && d.capacity > 0 {
		p.free = d.free
		available := used + d.free - s.tree.floor() - 2*s.size.reserve()
		// Another program that fills the disk stops intake. It does not make the store give up what it holds.
		held := min(cmp.Or(p.limit.Load(), s.current().limit), max(used/2*3, used+3<<20))
		limit = min(limit, max(available, held, MinDisk))
	}
	p.used.Store(used)
	p.limit.Store(limit)
	return used
}

// Usage is the store against its limits.
type Usage struct {
	Bytes, Limit             int64 // Limit is limits.disk, or less if the file system has less to give
	Free                     int64 // on the file system
	Room                     int64 // bytes left before the ladder starts
	Journal, Outbox, Rejects int64 // parts of Bytes
	RejectsKept              int64
	Steps                    Steps
}

// Steps are durable totals of what the disk limit has cost.
type Steps struct {
	History            int64 // times that ShedHistory freed something
	Series             int64 // given up by ShedSeries and ShedOpen
	Rejects            int64 // old rejects given up, also at their own bound
	Coarsened, Dropped int64 // results, over all sinks
}

// Usage is cheap, and at most a second old.
func (s *Store) Usage() Usage {
	p := &s.space
	p.mu.Lock()
	stale := time.Since(p.taken) > time.Second
	p.mu.Unlock()
	if stale || s.written.Load() > 64<<10 {
		s.measure()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	book := s.current()
	u := Usage{
		Bytes: p.used.Load(), Limit: p.limit.Load(), Free: p.free, Journal: p.journal,
		Rejects: s.rejects.bytes.Load(), RejectsKept: s.rejects.count.Load(), Steps: book.steps,
	}
	u.Room = max(0, highWater(u.Limit)-u.Bytes)
	for _, q := range book.queues {
		u.Outbox += q.bytes
	}
	return u
}
