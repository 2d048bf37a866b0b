package store

import (
	"slices"

	"edged/stream"
)

// Full batches go to disk, unpublished, once this many or this much is waiting.
const (
	spillCount = 16
	spillBytes = 256 << 10
)

// stage holds the engine's outputs until they are published.
type stage struct {
	lanes   []*lane
	rejects rejectDrafts
	ready   []op // full batches
	bytes   int  // of those
	filled  bool // something has been staged since the last publication
	encoded []byte
	twin    twin
}

// A lane is one sink's part of the stage.
type lane struct {
	sink  string
	draft draft
	closed
}

// closed sums up a lane's full batches.
type closed struct {
	count, revised         uint64
	results, bytes, oldest int64
}

func (g *stage) lane(sink string) *lane {
	for _, l := range g.lanes {
		if l.sink == sink {
			return l
		}
	}
	g.lanes = append(g.lanes, &lane{sink: sink})
	return g.lanes[len(g.lanes)-1]
}

// SetSinks changes the configured sinks. The queue of a sink that is gone stays, as an orphan, until that name returns.
func (s *Store) SetSinks(names []string) {
	names = slices.Clone(names)
	s.sinks.Store(&names)
}

func (s *Store) configured(sink string) bool { return slices.Contains(*s.sinks.Load(), sink) }

func (s *Store) staged() bool { return s.stage.filled }

// Stage adds a lent result to the queues of the sinks in to (nil: all that are configured).
// No sink sees it before Publish, which is also where a failure shows.
func (s *Store) Stage(r *stream.Result, to []string) {
	if to == nil {
		to = *s.sinks.Load()
	}
	if len(to) == 0 {
		return
	}
	g := &s.stage
	it := item{Result: *r, unseen: r.Revision == 0}
	g.encoded, g.filled = appendItem(g.encoded[:0], &it), true
	for _, sink := range to {
		l := g.lane(sink)
		if l.draft.add(g.encoded, &it); len(l.draft.raw) >= batchBytes {
			s.closeDraft(l)
		}
	}
	s.spillIfFull()
}

// closeDraft gives a lane's draft the next id. Only the engine's goroutine moves a queue's tail.
func (s *Store) closeDraft(l *lane) {
	p := l.draft.close(&s.stage.twin)
	p.first = s.current().view(l.sink).tail + l.count
	p.last = p.first
	if l.count++; l.count == 1 {
		l.oldest = p.published
	}
	if p.revises != stream.Never {
		l.revised = p.last + 1
	}
	l.results, l.bytes = l.results+p.results, l.bytes+p.bytes
	s.stage.hold(p.op(l.sink))
}

func (g *stage) hold(o op) { g.ready, g.bytes = append(g.ready, o), g.bytes+len(o.record) }

func (s *Store) spillIfFull() {
	if g := &s.stage; len(g.ready) >= spillCount || g.bytes >= spillBytes {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = s.spillStage() // the store is then void, and Publish says why
	}
}

// spillStage writes the full batches where no reader looks yet.
func (s *Store) spillStage() error {
	g := &s.stage
	ops := g.ready
	g.ready, g.bytes = nil, 0
	// Open sweeps only the queues that the ledger names.
	for _, l := range g.lanes {
		if _, known := s.current().search(l.sink); !known {
			book := s.current().clone()
			book.queue(l.sink)
			if err := s.commit(book, nil); err != nil {
				return err
			}
		}
	}
	if err := s.tree.write(ops); err != nil {
		return err
	}
	s.indexRejects(ops)
	return s.boundRejects(s.size.rejects)
}

// closeStage returns the last writes of a publication, and the ledger that makes it.
func (s *Store) closeStage(through uint64) (*ledger, []op, error) {
	g := &s.stage
	for _, l := range g.lanes {
		if l.draft.results > 0 {
			s.closeDraft(l)
		}
	}
	s.closeRejects()
	if len(g.ready) > spillCount {
		if err := s.spillStage(); err != nil {
			return nil, nil, err
		}
	}
	book := s.current().clone()
	book.published, book.rejects = max(book.published, through), s.rejects.next.Load()
	for _, l := range g.lanes {
		if l.count == 0 {
			continue
		}
		q := book.queue(l.sink)
		if q.results == 0 {
			q.oldest = l.oldest
		}
		q.tail, q.revised = q.tail+l.count, max(q.revised, l.revised)
		q.results, q.bytes = q.results+l.results, q.bytes+l.bytes
		l.closed = closed{}
	}
	ops := g.ready
	g.ready, g.bytes, g.filled = nil, 0, false
	s.indexRejects(ops)
	return book, ops, s.err()
}

// Publish makes what is staged durable and visible, with the mark "outputs are complete through this entry".
// That is one synced write; if nothing is staged there is none. One call may cover many entries.
func (s *Store) Publish(through uint64) error {
	if !s.staged() {
		return s.err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	book, ops, err := s.closeStage(through)
	if err != nil {
		return err
	}
	if err := s.commit(book, ops); err != nil {
		return err
	}
	return s.afterPublish()
}

func (s *Store) afterPublish() error {
	for _, q := range s.current().queues {
		if q.results > 0 {
			select {
			case s.Queue(q.sink).wake <- struct{}{}:
			default:
			}
		}
	}
	if err := s.boundRejects(s.size.rejects); err != nil {
		return err
	}
	return s.tree.maintain()
}

// Published is the entry through which a replay of the journal must stay mute.
func (s *Store) Published() uint64 { return s.current().published }
