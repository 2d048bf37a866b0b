package store

import (
	"errors"
	"sync"
)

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
	if s.tree.closing == nil { // Open did not get far enough to know the ledger
		return errors.Join(s.flag(ledgerFile+".probe"), removeFile(s.path(ledgerFile+".probe")))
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
