package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"edged/internal/durable"
)

// A Store is one data directory, open.
type Store struct {
	*folder
	state
	lock    *os.File
	journal *journal
	tree    *tree
	ledger  atomic.Pointer[ledger]
	sinks   atomic.Pointer[[]string]
	queues  sync.Map // *Queue by sink
	losses  losses
	space   space
	closed  atomic.Bool

	mu      sync.Mutex // held to write to the tree, and so to change the ledger
	rejects rejectIndex

	// These belong to the engine's goroutine.
	undo  undoLog
	stage stage
}

// Open heals the store, rolls its state back to the last checkpoint and drops unpublished outputs.
// Any error but ErrLocked and ErrNewer (a full or read-only disk, say) is worth a retry.
// After damage the state may be empty while the journal is not.
func Open(dir string, o Options) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := unpark(dir); err != nil {
		return nil, err
	}
	s := &Store{folder: &folder{dir: dir, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), fault: o.Fault}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, s.fail(err)
	}
	if s.lock, err = lockDir(dir); errors.Is(err, ErrLocked) {
		return nil, fmt.Errorf("%w: %s; stop the other edged, or give this one a data_dir of its own", ErrLocked, dir)
	} else if err != nil {
		return nil, s.fail(err)
	}
	if err := s.fail(s.start(o)); err != nil {
		_ = s.Close() // the first failure is the one to tell
		return nil, err
	}
	return s, nil
}

func (s *Store) start(o Options) error {
	current, err := s.checkFormat()
	if err != nil {
		return err
	}
	old, err := s.readSpare()
	if err != nil {
		return err
	}
	d, err := probeDisk(s.dir)
	if err != nil {
		return err
	}
	s.size = sizesFor(o.Disk, o.Memory, d.capacity)
	s.tree = newTree(s.folder, true)
	s.tree.busy = o.Busy
	s.state = state{base: s.tree, budget: s.size.buffer, spill: s.flush, damaged: func() {
		s.report("A record of the saved state is damaged. The series in it start afresh.")
	}}
	s.SetSinks(o.Sinks)
	if err := s.prepare(current, old); err != nil {
		return err
	}
	if s.journal, err = openJournal(s.folder); err != nil {
		return err
	}
	if err := s.openTree(old); err != nil {
		return err
	}
	if err := s.recover(old); err != nil {
		return err
	}
	s.measure()
	return nil
}

// prepare makes the folder's frame. Its writes fail plainly on a bad disk, where Badger's would be fatal.
func (s *Store) prepare(current bool, old spare) error {
	if err := errors.Join(s.before("prepare"), s.makeRoom(s.tree.floor())); err != nil {
		return err
	}
	for _, name := range [...]string{journalDir, treeDir} {
		if err := os.MkdirAll(s.path(name), 0o700); err != nil {
			return err
		}
	}
	if !current {
		if err := errors.Join(durable.Replace(s.path(formatFile), []byte(formatLine(format))), durable.SyncFolder(filepath.Dir(s.dir))); err != nil && !s.has(formatFile) {
			return err
		}
	}
	return s.writeSpare(old)
}

func (s *Store) current() *ledger { return s.ledger.Load() }

// commit writes ops and the ledger that describes them, all or none. The caller holds mu.
func (s *Store) commit(book *ledger, ops []op) error {
	if err := s.tree.write(s.losses.ops()); err != nil {
		return err
	}
	if limit := s.space.limit.Load(); limit > 0 {
		book.limit = limit
	}
	if err := s.tree.commit(append(ops, book.op())); err != nil {
		return err
	}
	s.ledger.Store(book)
	return nil
}

func (s *Store) saveSpare() error {
	return s.writeSpare(spare{ledger: s.current(), next: s.journal.next.Load(), version: s.tree.version.Load()})
}

// Err is the failure that made the store void, or nil.
func (s *Store) Err() error { return s.err() }
