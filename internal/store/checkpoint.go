package store

import "slices"

// Checkpoint makes the state "as of entry through" and publishes what is staged, both or neither.
// It then trims the journal. The same number may be given again.
func (s *Store) Checkpoint(through uint64) error {
	if err := s.checkpoint(through); err != nil {
		return err
	}
	if err := s.journal.trim(through); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.dropOldUndo(); err != nil {
		return err
	}
	if err := s.tree.finishDrops(); err != nil {
		return err
	}
	return s.afterPublish()
}

func (s *Store) checkpoint(through uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ops := s.buffer.take()
	if len(ops) == 0 && s.undo.records == 0 && !s.staged() && through == s.Checkpointed() {
		return s.err()
	}
	book, outputs, err := s.closeStage(through)
	if err != nil {
		return err
	}
	book.checkpoint = through
	book.epoch++
	beside := append(slices.Clone(outputs), book.op())
	for len(ops) > 0 && s.tree.fitting(ops, beside...) < len(ops) {
		n, err := s.commitWithUndo(ops)
		if err != nil {
			return err
		}
		ops = ops[n:]
	}
	if err := s.commit(book, append(ops, outputs...)); err != nil {
		return err
	}
	s.tree.churn += s.undo.bytes
	s.undo = undoLog{since: s.tree.version.Load()}
	return nil
}

// Checkpointed is the entry that the state reflects when the store is opened.
func (s *Store) Checkpointed() uint64 { return s.current().checkpoint }

// WantsCheckpoint reports a journal or undo log long enough to slow a restart. It is cheap: ask after each entry.
func (s *Store) WantsCheckpoint() bool {
	return s.journal.long() || s.undo.keys >= rollbackKeys || s.undo.bytes >= s.size.journal
}

// Forget empties the state, for a caller that cannot load it, and reports the loss. The outbox stays.
// Checkpointed moves back to before the first entry of the journal, which can so rebuild a part of it.
// Call it before the first Append.
func (s *Store) Forget() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.flag(forgetFile); err != nil {
		return s.fail(err)
	}
	return s.fail(s.forget())
}

func (s *Store) forget() error {
	s.buffer.take()
	for _, space := range [...]byte{undoSpace, stateSpace, dropSpace} {
		if err := s.tree.erase(span{prefix: []byte{space}}, nil, nil); err != nil {
			return err
		}
	}
	held, err := s.journal.survey(0)
	if err != nil {
		return err
	}
	book := s.current().clone()
	// The replay begins in the middle of windows that have been delivered whole. It must not send them again.
	book.published = max(book.published, book.checkpoint, held.published)
	book.checkpoint = s.journal.next.Load() - 1
	if held.first > 0 {
		book.checkpoint = held.first - 1
	}
	book.epoch++
	s.report("The saved state of the series was damaged and has been discarded. Windows that were open lack the readings that the journal no longer holds.")
	if err := s.commit(book, nil); err != nil {
		return err
	}
	s.undo = undoLog{since: s.tree.version.Load()}
	return s.unflag(forgetFile)
}
