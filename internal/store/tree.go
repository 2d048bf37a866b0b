package store

import (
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
	ledgerSpace = 'z'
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
	turns              turns
	upkeep
}

func newTree(f *folder, durable bool) *tree {
	budget := int(f.size.memtable * 15 / 100)
	return &tree{folder: f, durable: durable, maxBytes: budget - 4096, maxCount: budget/100 - 32}
}

func (t *tree) options() badger.Options {
	o := badger.DefaultOptions(t.path(treeDir))
	o.Logger, o.MetricsEnabled, o.BypassLockGuard = badgerLog{t.folder, &t.turns}, false, true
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
