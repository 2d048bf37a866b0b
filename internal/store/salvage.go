package store

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"edged/stream"
)

// salvage rebuilds the outbox after damage to the tables. Most of it is in the value logs,
// which hold keys too. If the ledger is guessed, batches beyond its tails count as published.
func (s *Store) salvage(guessed bool) error {
	book := s.current().clone()
	for _, sink := range *s.sinks.Load() {
		book.queue(sink)
	}
	queues := map[string]*account{}
	for i := range book.queues {
		q := &book.queues[i]
		if queues[string(queuePrefix(q.sink))] = q; guessed {
			q.tail = math.MaxUint64
		}
	}
	if guessed {
		book.rejects += math.MaxUint32 // whatever is found counts as published
	}
	files, err := s.list()
	if err != nil {
		return err
	}
	// Newest first, since a coarse batch stands for the older ones that it replaced.
	for _, id := range slices.Backward(files.logs) {
		if err := s.salvageLog(id, queues); err != nil {
			return err
		}
	}
	for _, q := range queues {
		if err := s.reconcile(q, s.current().view(q.sink)); err != nil {
			return err
		}
	}
	if err := s.commit(book, nil); err != nil {
		return err
	}
	return s.unflag(repairFile)
}

// salvageLog puts back the batches of one value log whose ids no batch in the tree has.
func (s *Store) salvageLog(id int, queues map[string]*account) error {
	data, err := readLog(s.path(logFile(id)), 0)
	if err != nil {
		return err
	}
	var found []op
	for at, e := nextEntry(data, logHeader); at < len(data); at, e = nextEntry(data, at+len(e.whole)) {
		if e.key[0] == queueSpace && intact(e.key, e.value) {
			found = append(found, op{e.key, e.value})
		}
	}
	var ops []op
	var taken []op
	for _, o := range slices.Backward(found) {
		b, ok := parseBatch(o.key)
		if !ok {
			continue
		}
		q := queues[string(o.key[:queuePrefixLen])]
		if q == nil || b.first < q.head.id || b.last >= q.tail {
			continue
		}
		overlaps := func(other op) bool {
			c, _ := parseBatch(other.key)
			return bytes.Equal(other.key[:queuePrefixLen], o.key[:queuePrefixLen]) && c.first <= b.last && b.first <= c.last
		}
		held := slices.ContainsFunc(taken, overlaps)
		if err := s.eachBatch(*q, b.first, false, func(_ batch, other op) bool { held = held || overlaps(other); return false }); err != nil {
			return err
		}
		if !held {
			ops, taken = append(ops, o), append(taken, op{key: o.key})
		}
	}
	return s.tree.write(ops)
}

// reconcile deletes batches that a coarser one has replaced, and sets a queue's accounts by what is left.
func (s *Store) reconcile(q *account, was account) error {
	var kept []batch // the last few: a coarse batch follows those that it replaced
	var spent []op
	tail := was.tail
	err := s.eachBatch(*q, q.head.id, false, func(b batch, o op) bool {
		for len(kept) > 0 && kept[len(kept)-1].last >= b.first {
			other := kept[len(kept)-1]
			if other.level > b.level {
				spent = append(spent, o)
				return true
			}
			kept, spent = kept[:len(kept)-1], append(spent, op{key: other.key(q.sink)})
		}
		kept, tail = append(kept[max(0, len(kept)-s.tree.maxCount):], b), max(tail, b.last+1)
		if b.revises != stream.Never {
			q.revised = max(q.revised, b.last+1)
		}
		return true
	})
	if err != nil {
		return err
	}
	if err := s.tree.write(spent); err != nil {
		return err
	}
	q.tail = tail
	if err := s.recount(q); err != nil {
		return err
	}
	if lost := was.results - q.results; lost > 0 {
		q.lost += lost
		s.reportLost(lost, q)
	}
	return nil
}

func (s *Store) reportLost(results int64, q *account) {
	s.report(fmt.Sprintf("%d results that waited for the sink %q were damaged and are lost (%d in all).", results, q.sink, q.lost))
}
