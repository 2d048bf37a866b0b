package store

import (
	"slices"

	"edged/stream"
)

const mostCopied = 8 // runs of copied batches that a queue tells apart

// Fresh returns copies of the newest windows' first results, each once, while the cursor is more than two
// reads behind. Call it only after a write has succeeded, since what it hands out can never be coarsened,
// and only for a sink where a repeat overwrites. Send them once, before the next Read; they need no Done.
func (q *Queue) Fresh(limit int) ([]stream.Result, error) {
	s := q.store
	limit = int(clamp(int64(limit), 1, MaxRead))
	if s.current().view(q.sink).results <= 2*int64(limit) {
		return nil, s.err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	book := s.current().clone()
	a := book.queue(q.sink)
	results, from, err := s.newest(*a, limit)
	if err != nil || len(results) == 0 {
		return nil, err
	}
	a.noteCopied(idRange{from, a.tail})
	if err := s.commit(book, nil); err != nil {
		return nil, err
	}
	return results, s.tree.tidy()
}

// newest returns first results that have not been copied, oldest first, and the id from which they come.
func (s *Store) newest(q account, limit int) (results []stream.Result, from uint64, err error) {
	floor := q.head.id + 1
	if len(q.copied) > 0 {
		floor = max(floor, q.copied[len(q.copied)-1].to)
	}
	keys := batchesFrom(q.sink, q.tail)
	keys.backward = true
	seen, raw := 0, 0
	err = s.tree.scan(keys, func(o op) bool {
		b, ok := parseBatch(o.key)
		if !ok || b.first < floor || b.level > 0 {
			return false
		}
		items, _ := itemsOf(b, o) // the cursor accounts for a damaged batch
		for i := len(items) - 1; i >= 0 && seen < limit; i-- {
			// A copy of a later revision would be overwritten when the cursor reaches the first.
			if it := readItem(items[i]); it.Revision == 0 {
				results = append(results, it.result())
			}
			seen, raw = seen+1, raw+len(items[i])
		}
		from = b.first
		return seen < limit && raw < readBytes
	})
	slices.Reverse(results)
	return results, from, err
}

// noteCopied may join runs, which only makes coarsening more careful.
func (q *account) noteCopied(ids idRange) {
	q.copied = append(slices.Clone(q.copied), ids)
	gap := func(i int) uint64 { return q.copied[i].from - q.copied[i-1].to }
	nearest := len(q.copied) - 1
	for i := 1; i < len(q.copied); i++ {
		if gap(i) < gap(nearest) {
			nearest = i
		}
	}
	if nearest > 0 && (gap(nearest) == 0 || len(q.copied) > mostCopied) {
		q.copied[nearest-1].to = q.copied[nearest].to
		q.copied = slices.Delete(q.copied, nearest, nearest+1)
	}
}

func (q *account) wasCopied(ids idRange) bool {
	return slices.ContainsFunc(q.copied, func(c idRange) bool { return c.from < ids.to && ids.from < c.to })
}
