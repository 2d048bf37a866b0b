package store

import (
	"encoding/binary"
	"errors"

	"github.com/dgraph-io/badger/v4"

	"edged/internal/wire"
	"edged/stream"
)

const (
	undoRecordBytes = 512 << 10
	rollbackKeys    = 50_000 // are restored in about a quarter of a second
)

// undoLog counts what has been written to the state since the checkpoint.
type undoLog struct {
	records     uint64
	keys, bytes int64
	since       uint64 // the checkpoint's version
}

// undoKey names a record of the undo log. Each checkpoint starts an epoch, which voids the records before it.
func undoKey(epoch, n uint64) []byte {
	return binary.BigEndian.AppendUint64(undoPrefix(epoch), n)
}

func undoPrefix(epoch uint64) []byte { return binary.BigEndian.AppendUint64([]byte{undoSpace}, epoch) }

// flush empties the write buffer before a checkpoint.
func (s *Store) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ops := s.buffer.take(); len(ops) > 0; {
		n, err := s.commitWithUndo(ops)
		if err != nil {
			return err
		}
		ops = ops[n:]
	}
	return s.tree.maintain()
}

// commitWithUndo commits the first n of ops, which ascend, together with a record of what they replace.
func (s *Store) commitWithUndo(ops []op) (n int, err error) {
	key := undoKey(s.current().epoch, s.undo.records)
	ops = ops[:max(1, s.tree.fitting(ops, op{key, make([]byte, largeValue-1)}))]
	changes := make([]op, 0, len(ops)+1)
	space := borrow()
	old := wire.Writer{B: (*space)[:0]}
	defer func() {
		*space = old.B
		giveBack(space)
	}()
	err = s.tree.view(func(txn *badger.Txn) error {
		stored := newFinder(txn)
		defer stored.close()
		for ; n < len(ops) && len(old.B) < undoRecordBytes; n++ {
			item, err := stored.find(ops[n].key)
			if err != nil {
				return err
			}
			if item == nil && ops[n].record == nil {
				continue // put and deleted within the buffer
			}
			changes = append(changes, ops[n])
			if item != nil && item.Version() > max(s.undo.since, s.tree.moved) {
				continue // an earlier record of this epoch restores it
			}
			old.Bytes(ops[n].key)
			if s.undo.keys++; item == nil {
				old.Bytes(nil)
			} else {
				old.Bytes(recordOf(txn, item))
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if len(old.B) > 0 {
		record := seal(key, old.B, quick)
		changes = append(changes, op{key, record})
		s.undo.records++
		s.undo.bytes += int64(len(record))
	}
	if len(changes) == 0 {
		return n, nil
	}
	if err := s.tree.commit(changes); err != nil {
		return 0, err
	}
	return n, s.tree.tidy()
}

func (s *Store) dropOldUndo() error {
	return s.tree.erase(span{prefix: []byte{undoSpace}}, undoPrefix(s.current().epoch), nil)
}

// rollBack returns the state to the checkpoint, newest record first. A record goes
// only after all that it restores, so a crash on the way just repeats some work.
func (s *Store) rollBack() error {
	epoch := s.current().epoch
	var failure error
	var expected uint64 // one more than the number of the next record; 0 before the first
	seen := false
	err := s.tree.scan(span{prefix: undoPrefix(epoch), from: undoKey(epoch, 1<<63), backward: true}, func(o op) bool {
		raw, err := unseal(o.key, o.record)
		if err != nil || seen && binary.BigEndian.Uint64(o.key[9:])+1 != expected {
			failure = stream.ErrDamaged
			return false
		}
		seen, expected = true, binary.BigEndian.Uint64(o.key[9:])
		var ops []op
		for r := (wire.Reader{B: raw}); len(r.B) > 0; {
			restored := op{key: r.Bytes(), record: r.Bytes()}
			if len(restored.record) == 0 {
				restored.record = nil
			}
			ops = append(ops, restored)
		}
		failure = s.tree.write(append(ops, op{key: o.key}))
		return failure == nil
	})
	if err == nil && (errors.Is(failure, stream.ErrDamaged) || failure == nil && expected != 0) {
		s.report("The record of changes since the last checkpoint is damaged.")
		return s.flag(forgetFile)
	}
	return errors.Join(err, failure)
}
