package store

import (
	"errors"
	"runtime/debug"
)

// upkeep is what a tree remembers so as to give space back.
type upkeep struct {
	rotated bool  // a log has filled up since the last tidy
	churn   int64 // bytes of value log written or freed since the last reclaim
	patient int64 // the churn that pays for a reclaim
	deleted int64 // keys since the last flatten
	// moved is the version at or below which a key's version says nothing of when it last changed.
	moved uint64
	// closing is called before value logs are removed.
	closing func() error
	busy    func() // see Options.Busy
}

// announce is called around the building of tables. With its own compactors Badger builds them all the time.
func (t *tree) announce() {
	if t.busy != nil && !t.background.Load() {
		t.busy()
	}
}

// shape describes the tables.
func (t *tree) shape() (levelZero int, size, keys int64) {
	for _, table := range t.db.Tables() {
		if table.Level == 0 {
			levelZero++
		}
		size, keys = size+int64(table.OnDiskSize), keys+int64(table.KeyCount)
	}
	return levelZero, size, keys
}

// large reports tables too large to rewrite whole every few memtables.
func (t *tree) large(size int64) bool {
	if t.background.Load() {
		return size > 2*t.size.memtable
	}
	return size > 8*t.size.memtable
}

// tidy keeps level zero short. It is cheap unless a log has just filled up.
func (t *tree) tidy() error {
	if err := t.err(); err != nil || !t.rotated {
		return err
	}
	t.rotated = false
	t.forgetVersions()
	if t.background.Load() {
		return nil
	}
	switch levelZero, size, _ := t.shape(); {
	case t.large(size):
		return t.reopen(true, nil)
	case levelZero < 3:
		return nil
	case levelZero < stallAt-3 && t.room(t.floor()+size) != nil:
		return nil // it can wait for room
	}
	return t.flatten()
}

// forgetVersions lets compactions drop all but the newest version of each key.
func (t *tree) forgetVersions() {
	t.gate.Lock() // no reader is left on an older one
	defer t.gate.Unlock()
	t.db.SetDiscardTs(t.version.Load())
}

// flatten merges all tables into one level, which is the only way to be rid of deleted keys.
func (t *tree) flatten() (err error) {
	defer func() { err = t.fail(err) }()
	_, size, _ := t.shape()
	if err := errors.Join(t.before("compact"), t.makeRoom(t.floor()+min(size, 12*t.size.memtable))); err != nil {
		return err
	}
	// A compaction panics on a damaged table in a goroutine of its own, or copies the damage under a new checksum.
	if !t.background.Load() {
		if err := t.checkTables(); err != nil {
			return err
		}
	}
	t.announce()
	defer t.announce()
	defer survive(debug.SetPanicOnFault(true), &err)
	t.forgetVersions()
	t.deleted = 0
	t.written.Add(size)
	if err := t.db.Flatten(1); err != nil || t.background.Load() || size <= t.size.memtable {
		return err
	}
	return t.reopen(false, nil) // Badger would keep a buffer for each table for many seconds
}

// reopen closes Badger, which turns its memtable into a table, removes the given value logs and opens it again.
func (t *tree) reopen(background bool, dead []int) error {
	if err := errors.Join(t.before("reopen"), t.makeRoom(t.floor())); err != nil {
		return t.fail(err)
	}
	if t.closing != nil {
		if err := t.closing(); err != nil {
			return t.fail(err)
		}
	}
	t.announce()
	defer t.announce()
	t.gate.Lock()
	defer t.gate.Unlock()
	if err := t.close(); err != nil {
		return t.fail(err)
	}
	if err := t.beginValueLog(t.logID + 1); err != nil {
		return t.fail(err)
	}
	for _, id := range dead {
		if err := removeFile(t.path(logFile(id))); err != nil {
			return t.fail(err)
		}
	}
	t.background.Store(background)
	t.rotated = true
	t.written.Add(t.size.disk) // have it measured again
	return t.fail(t.open(t.options()))
}
