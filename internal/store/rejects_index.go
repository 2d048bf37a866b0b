package store

import (
	"cmp"
	"sync/atomic"
)

// rejectIndex lists the stored batches of each kind.
type rejectIndex struct {
	kinds        map[kind]*kindIndex
	next         atomic.Uint64
	bytes, count atomic.Int64
}

type kindIndex struct {
	batches []rejectBatch // oldest first
	bytes   int64
}

// indexRejects notes those of ops that are rejects.
func (s *Store) indexRejects(ops []op) {
	x := &s.rejects
	for _, o := range ops {
		b, ok := parseRejectKey(o.key)
		if !ok {
			continue
		}
		if x.kinds[b.kind] == nil {
			x.kinds[b.kind] = &kindIndex{}
		}
		k := x.kinds[b.kind]
		k.batches, k.bytes = append(k.batches, b), k.bytes+int64(b.bytes)
		x.bytes.Add(int64(b.bytes))
		x.count.Add(int64(b.count))
	}
}

// loadRejects builds the index, and deletes what was never published.
func (s *Store) loadRejects() error {
	book := s.current()
	s.rejects.kinds = map[kind]*kindIndex{}
	s.rejects.next.Store(book.rejects)
	return s.tree.erase(span{prefix: []byte{rejectSpace}}, nil, func(key []byte) bool {
		b, ok := parseRejectKey(key)
		if !ok || !b.visible(book) {
			return true
		}
		s.indexRejects([]op{{key: key}})
		s.rejects.next.Store(max(book.rejects, b.seq+1))
		return false
	})
}

// boundRejects gives up old rejects, if they take more than limit, until they are well within it.
func (s *Store) boundRejects(limit int64) error {
	x := &s.rejects
	if x.bytes.Load() <= limit {
		return nil
	}
	book := s.current().clone()
	var spent []op
	for x.bytes.Load() > limit-limit/8 {
		var largest *kindIndex
		for _, k := range x.kinds {
			if largest == nil || cmp.Or(cmp.Compare(k.bytes, largest.bytes), cmp.Compare(largest.batches[0].seq, k.batches[0].seq)) > 0 {
				largest = k
			}
		}
		b := largest.batches[0]
		if largest.batches, largest.bytes = largest.batches[1:], largest.bytes-int64(b.bytes); len(largest.batches) == 0 {
			delete(x.kinds, b.kind)
		}
		x.bytes.Add(-int64(b.bytes))
		x.count.Add(-int64(b.count))
		book.steps.Rejects += int64(b.count)
		spent = append(spent, op{key: b.key()})
	}
	return s.commitAndErase(book, nil, spent)
}
