package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// The first byte of a key. The state sorts first, so that a table that loses its end loses other things before it.
const (
	dropSpace   = 'd' // prefixes of the state that are to be deleted
	stateSpace  = 'e'
	undoSpace   = 'f'
	lossSpace   = 'l'
	pieceSpace  = 'p'
	queueSpace  = 'q'
	rejectSpace = 'r'
	marksSpace  = 'z'
)

const (
	largeValue = 1024 // and up go to a value log, and the tree holds a pointer
	inValueLog = 1    // the user byte of such a key
	inPieces   = 2    // the user byte of a key whose record is in pieces
	stallAt    = 12   // tables in level zero at which writes wait for a compaction
)

// A tree is Badger, behind the few calls that the store makes. Any goroutine may read; writers take turns.
type tree struct {
	*folder
	durable bool // sync every commit

	gate       sync.RWMutex // readers and commits hold it against reopening
	db         *badger.DB
	version    atomic.Uint64 // of the last commit
	background atomic.Bool   // Badger's own compactors run

	maxBytes, maxCount int   // of one commit
	memID, logID       int   // the newest write-ahead log and value log
	mem, vlog          claim // in those two
	unflushed          int64 // room for the largest write-ahead log found at Open
	upkeep
}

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

func newTree(f *folder, durable bool) *tree {
	budget := int(f.size.memtable * 15 / 100)
	return &tree{folder: f, durable: durable, maxBytes: budget - 4096, maxCount: budget/100 - 32}
}

func (t *tree) options() badger.Options {
	o := badger.DefaultOptions(t.path(treeDir))
	o.Logger, o.MetricsEnabled, o.BypassLockGuard = badgerLog{t.folder}, false, true
	o.SyncWrites, o.DetectConflicts = t.durable, false
	o.Compression, o.BlockCacheSize = options.None, 0
	o.MemTableSize, o.NumMemtables = t.size.memtable, 1
	// Writing a table allocates 3 MiB whatever its size, and keeps a buffer of twice BaseTableSize, which a memtable just fits.
	o.BaseTableSize, o.TableSizeMultiplier, o.BaseLevelSize = t.size.memtable/2, 1, 2*t.size.memtable
	o.LevelSizeMultiplier = 5 // a compaction takes a goroutine, and that memory, for every three tables that it replaces
	o.ValueThreshold, o.ValueLogFileSize = largeValue, t.size.valueLog
	// Without this, a damaged length makes Badger return with a lock held, and Close hangs.
	o.VerifyValueChecksum = true
	// Its compactors wake 40 times a second. While the tree is small, tidy does their work.
	// Badger must then never wait for them, or opening it after a crash could take for ever.
	o.NumCompactors, o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 0, 1, math.MaxInt32
	if t.background.Load() {
		o.NumCompactors, o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 2, 4, stallAt
	}
	return o
}

// open needs the gate, or a tree that nobody else knows yet.
func (t *tree) open(o badger.Options) (err error) {
	if err := t.before("open"); err != nil {
		return err
	}
	defer t.handBack()
	defer survive(debug.SetPanicOnFault(true), &err)
	if t.db, err = badger.OpenManaged(o); err != nil {
		t.db = nil
		return err
	}
	t.version.Store(max(t.version.Load(), t.db.MaxVersion()))
	t.db.SetDiscardTs(t.version.Load())
	t.mem, t.vlog = claim{}, claim{}
	return t.noteLogs()
}

func (t *tree) close() (err error) {
	if t.db == nil {
		return nil
	}
	defer survive(debug.SetPanicOnFault(true), &err)
	db := t.db
	t.db = nil
	return db.Close()
}

// survive, deferred, turns a panic or a memory fault inside Badger into an error.
func survive(faultsPanicked bool, err *error) {
	debug.SetPanicOnFault(faultsPanicked)
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("a file of the store cannot be used: %v", cause)
	}
}

// floor is the free space without which Badger must not be asked to write.
func (t *tree) floor() int64 {
	if t.background.Load() {
		return 11 * t.size.memtable // a compaction of level zero into the base level may start at any time
	}
	return 3 * t.size.memtable
}

// view runs read on the last commit. It must not call back into the tree.
func (t *tree) view(read func(*badger.Txn) error) (err error) {
	t.gate.RLock()
	defer t.gate.RUnlock()
	if err := t.before("read"); err != nil {
		return err
	}
	defer func() { err = t.fail(err) }()
	defer survive(debug.SetPanicOnFault(true), &err)
	txn := t.db.NewTransactionAt(t.version.Load(), false)
	defer txn.Discard()
	return read(txn)
}

// recordOf copies an item's record. Badger gives nothing, and no error, for one that it cannot read.
func recordOf(txn *badger.Txn, item *badger.Item) []byte {
	record, err := item.ValueCopy(nil)
	if item.UserMeta() == inPieces {
		record = joinPieces(txn, item)
	}
	if err != nil || len(record) == 0 {
		return unreadable
	}
	return record
}

// lookUp returns nil for a key that is absent.
func lookUp(txn *badger.Txn, key []byte) (*badger.Item, error) {
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		err = nil
	}
	return item, err
}

// get returns a key's record, or nil.
func (t *tree) get(key []byte) (record []byte, err error) {
	err = t.view(func(txn *badger.Txn) error {
		item, err := lookUp(txn, key)
		if item != nil {
			record = recordOf(txn, item)
		}
		return err
	})
	return record, err
}

// A span is the keys with a prefix, from a key on.
type span struct {
	prefix, from []byte
	keysOnly     bool
	backward     bool // from must be given, and be no key itself
}

// scan visits copies, and holds no lock meanwhile, so visit may use the tree.
func (t *tree) scan(s span, visit func(op) bool) error {
	var after []byte
	for size := 16; ; size = min(4*size, 1024) {
		page, more, err := t.page(s, after, size)
		if err != nil {
			return err
		}
		for _, o := range page {
			if !visit(o) {
				return nil
			}
		}
		if !more {
			return nil
		}
		after = page[len(page)-1].key
	}
}

func (t *tree) page(s span, after []byte, size int) (page []op, more bool, err error) {
	from := s.from
	if after != nil {
		from = after
	} else if !s.backward && bytes.Compare(from, s.prefix) < 0 {
		from = s.prefix
	}
	err = t.view(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: s.prefix, Reverse: s.backward})
		defer it.Close()
		held := 0
		for it.Seek(from); it.Valid() && !more; it.Next() {
			item := it.Item()
			if after != nil && bytes.Equal(item.Key(), after) {
				continue
			}
			o := op{key: item.KeyCopy(nil)}
			if !s.keysOnly {
				o.record = recordOf(txn, item)
			}
			page, held = append(page, o), held+len(o.record)
			more = len(page) == size || held >= 128<<10
		}
		return nil
	})
	return page, more, err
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
