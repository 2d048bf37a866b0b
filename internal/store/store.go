// Package store keeps all that must outlive the process: the journal of messages,
// the engine's state, the outbox of results and the rejects. It holds them
// within a disk limit, and heals what a power cut or a failing card has damaged.
//
// Append belongs to the intake goroutine. Journal, Forget, Get, Put, Delete, Drop, Scan, Stage, Refuse,
// Publish, Checkpoint, WantsCheckpoint, SetSinks and Relieve belong to the engine's. Each Queue
// belongs to its sink's. The rest is safe anywhere.
//
// After any error but stream.ErrDamaged, or ErrFull from Append, the store is void: Close it and Open it again.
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
	marks   atomic.Pointer[marks]
	sinks   atomic.Pointer[[]string]
	queues  sync.Map // *Queue by sink
	losses  losses
	space   space
	closed  atomic.Bool

	mu      sync.Mutex // held to write to the tree, and so to change the marks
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
		if err := errors.Join(replaceFile(s.path(formatFile), []byte(formatLine(format))), durable.SyncFolder(filepath.Dir(s.dir))); err != nil && !s.has(formatFile) {
			return err
		}
	}
	return s.writeSpare(old)
}

func (s *Store) current() *marks { return s.marks.Load() }

// commit writes ops and the marks that describe them, all or none. The caller holds mu.
func (s *Store) commit(m *marks, ops []op) error {
	if err := s.tree.write(s.losses.ops()); err != nil {
		return err
	}
	if limit := s.space.limit.Load(); limit > 0 {
		m.limit = limit
	}
	if err := s.tree.commit(append(ops, m.op())); err != nil {
		return err
	}
	s.marks.Store(m)
	return nil
}

func (s *Store) saveSpare() error {
	return s.writeSpare(spare{marks: s.current(), next: s.journal.next.Load(), version: s.tree.version.Load()})
}

// Err is the failure that made the store void, or nil.
func (s *Store) Err() error { return s.err() }

// Close never checkpoints. Stop the goroutines that write first; any that still read get ErrClosed.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.err() == nil {
		err = s.tree.write(s.losses.ops())
	}
	_ = s.fail(ErrClosed)
	if s.journal != nil {
		err = errors.Join(err, s.journal.close())
	}
	if s.canClose() != nil {
		parked.Store(s.dir, s)
		return err
	}
	return errors.Join(err, s.release())
}

// parked holds, by folder, closed stores whose Badger is still open. Badger writes as it closes, which on
// a full disk kills the process and on a read-only one never ends. All that it holds is synced already.
var parked sync.Map

func (s *Store) canClose() error {
	if s.tree == nil || s.tree.db == nil {
		return nil
	}
	if err := s.makeRoom(s.tree.floor()); err != nil {
		return err
	}
	if s.tree.closing == nil { // Open did not get far enough to know the marks
		return errors.Join(s.flag(marksFile+".probe"), removeFile(s.path(marksFile+".probe")))
	}
	return s.saveSpare()
}

func (s *Store) release() (err error) {
	if s.tree != nil {
		s.tree.gate.Lock()
		defer s.tree.gate.Unlock()
		err = s.tree.close()
		s.handBack()
	}
	return errors.Join(err, unlockDir(s.lock))
}

// unpark finishes an earlier Close of this folder, if the disk now allows it.
func unpark(dir string) error {
	value, _ := parked.LoadAndDelete(dir)
	s, ok := value.(*Store)
	if !ok {
		return nil
	}
	if err := s.canClose(); err != nil {
		parked.Store(dir, s)
		return (&folder{dir: dir}).fail(err)
	}
	_ = s.release() // Open finds whatever this leaves wrong
	return nil
}
