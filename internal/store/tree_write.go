package store

import (
	"bytes"
	"errors"
	"runtime/debug"

	"github.com/dgraph-io/badger/v4"
)

// An op sets a key to a record, or deletes it if the record is nil.
type op struct{ key, record []byte }

// cost is a little more than Badger counts against a transaction.
func (o op) cost() int {
	if len(o.record) > pieceBytes {
		return (1+pieces(o.record))*(len(o.key)+48) + largeValue // the last piece may be small
	}
	if len(o.record) >= largeValue {
		return len(o.key) + 32
	}
	return len(o.key) + len(o.record) + 20
}

// fitting is how many of ops fit one commit beside the others.
func (t *tree) fitting(ops []op, others ...op) int {
	left, count := t.maxBytes, t.maxCount
	for _, o := range others {
		left, count = left-o.cost(), count-1-len(o.record)/pieceBytes*2
	}
	for i, o := range ops {
		if left, count = left-o.cost(), count-1-len(o.record)/pieceBytes*2; left < 0 || count < 0 {
			return i
		}
	}
	return len(ops)
}

// commit applies all of ops or none.
func (t *tree) commit(ops []op) error {
	var inMem, inLog int64 = 128, 0 // a little more than Badger writes to each log
	for _, o := range ops {
		if inMem += int64(o.cost()); len(o.record) >= largeValue {
			inLog += int64(len(o.record) + pieces(o.record)*(len(o.key)+40))
		} else if o.record == nil {
			t.deleted++
		}
	}
	if err := t.makeRoom(t.floor() + inMem + inLog); err != nil {
		return t.fail(err)
	}
	if err := errors.Join(t.mem.extend(t.path(memFile(t.memID)), inMem), t.vlog.extend(t.path(logFile(t.logID)), inLog)); err != nil {
		return t.fail(err)
	}
	if err := t.apply(ops); err != nil {
		return t.fail(err)
	}
	t.written.Add(inMem + inLog)
	t.churn += inLog
	// A fault here is a commit that landed although it was reported as failed. It is also
	// where a failed sync of the value log shows, which Badger only logs.
	if err := t.before("commit sync"); err != nil {
		return err
	}
	newMem, newLog := t.has(memFile(t.memID+1)), t.has(logFile(t.logID+1))
	if newMem { // it began before this commit
		t.mem = claim{used: inMem}
		t.announce()
	}
	if newLog { // it began after
		t.vlog = claim{}
	}
	if newMem || newLog {
		t.rotated = true
		return t.fail(t.noteLogs())
	}
	return nil
}

func (t *tree) apply(ops []op) (err error) {
	t.gate.RLock()
	defer t.gate.RUnlock()
	if err := t.before("commit"); err != nil {
		return err
	}
	defer survive(debug.SetPanicOnFault(true), &err)
	version := t.version.Load() + 1
	txn := t.db.NewTransactionAt(version, true)
	defer txn.Discard()
	for _, o := range ops {
		if err := set(txn, o, version); err != nil {
			return err
		}
	}
	if err := txn.CommitAt(version, nil); err != nil {
		return err
	}
	t.version.Store(version)
	return nil
}

func set(txn *badger.Txn, o op, version uint64) error {
	switch {
	case o.record == nil:
		return txn.Delete(o.key)
	case len(o.record) > pieceBytes:
		return setInPieces(txn, o, version)
	case len(o.record) >= largeValue:
		return txn.SetEntry(badger.NewEntry(o.key, o.record).WithMeta(inValueLog))
	}
	return txn.Set(o.key, o.record)
}

// write applies ops in order, in as many commits as they need.
func (t *tree) write(ops []op) error {
	for len(ops) > 0 {
		n := max(1, t.fitting(ops))
		if err := t.commit(ops[:n]); err != nil {
			return err
		}
		if err := t.tidy(); err != nil {
			return err
		}
		ops = ops[n:]
	}
	return nil
}

// erase deletes the keys of a span that doomed picks, up to the first that is not below limit (nil: none).
func (t *tree) erase(s span, limit []byte, doomed func(key []byte) bool) error {
	var ops []op
	var failure error
	s.keysOnly = true
	err := t.scan(s, func(o op) bool {
		if limit != nil && bytes.Compare(o.key, limit) >= 0 {
			return false
		}
		if doomed == nil || doomed(o.key) {
			ops = append(ops, o)
		}
		if len(ops) >= t.maxCount {
			failure, ops = t.write(ops), ops[:0]
		}
		return failure == nil
	})
	if err != nil || failure != nil {
		return t.err()
	}
	return t.write(ops)
}
