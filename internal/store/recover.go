package store

import (
	"fmt"
	"slices"

	"edged/internal/wire"
)

// mostQueues bounds the ledger: beyond it, the empty queues of former sinks are forgotten.
const mostQueues = 64

// recover brings the journal, the ledger and the tree into agreement.
func (s *Store) recover(old spare) error {
	if err := s.losses.load(s.tree); err != nil {
		return err
	}
	guessed, err := s.loadLedger(old)
	if err != nil {
		return err
	}
	if err := s.resumeJournal(old); err != nil {
		return err
	}
	if s.has(repairFile) {
		if err := s.salvage(guessed); err != nil {
			return err
		}
	}
	s.tree.closing = s.saveSpare
	if err := s.recoverState(); err != nil {
		return err
	}
	if err := s.sweepQueues(); err != nil {
		return err
	}
	if err := s.loadRejects(); err != nil {
		return err
	}
	if err := s.tree.write(s.losses.ops()); err != nil {
		return err
	}
	s.tree.rotated, s.tree.churn = true, s.bytesIn(treeDir)/8 // how much of it is dead is not known
	return s.tree.tidy()
}

// loadLedger takes the tree's ledger, or the spare if that is lost. It reports whether it may be out of date.
func (s *Store) loadLedger(old spare) (guessed bool, err error) {
	record, err := s.tree.get(ledgerKey)
	if err != nil {
		return false, err
	}
	book := &ledger{}
	raw, damage := unseal(ledgerKey, record)
	if damage == nil {
		book = readLedger(&wire.Reader{B: raw})
	}
	s.ledger.Store(book)
	if book.serial >= old.ledger.serial && (record == nil || damage == nil) {
		return record == nil, nil
	}
	if err := s.flagRepair(true); err != nil {
		return false, err
	}
	s.report("The store has lost its latest writes.")
	book = old.ledger
	s.ledger.Store(book)
	return true, nil
}

// resumeJournal finds what the journal lacks, and a next number that no mark has ever covered.
func (s *Store) resumeJournal(old spare) error {
	book := s.current()
	held, err := s.journal.survey(book.checkpoint)
	if err != nil {
		return err
	}
	next := max(held.last+1, book.published+1, book.checkpoint+1, old.next, s.journal.begun()+1)
	s.journal.next.Store(next)
	missing := next - 1 - book.checkpoint - held.after
	switch {
	case missing > 0:
		s.report(fmt.Sprintf("The journal lacks %d of its entries since number %d. Their messages are missing from the windows that were still open.", missing, book.checkpoint))
	case held.torn:
		s.report(fmt.Sprintf("The journal is torn after entry %d. If the power failed as it was written, the rest "+
			"had not been acknowledged, and a broker sends it again; otherwise those messages are lost.", held.last))
	}
	if held.published <= book.published || s.has(forgetFile) {
		return nil
	}
	if missing == 0 {
		s.report("The store has lost its latest writes. They are made again from the journal, so sinks may get some results twice.")
		return nil
	}
	// A replay with gaps would replace results that were delivered whole.
	s.report("The store has lost its latest writes, and with them any of their results that had not been delivered.")
	book = book.clone()
	book.published = held.published
	return s.commit(book, nil)
}

func (s *Store) recoverState() error {
	if !s.has(forgetFile) {
		if err := s.rollBack(); err != nil {
			return err
		}
	}
	if s.has(forgetFile) {
		return s.forget()
	}
	if err := s.dropOldUndo(); err != nil {
		return err
	}
	if err := s.tree.finishDrops(); err != nil {
		return err
	}
	s.undo.since = s.tree.version.Load()
	return nil
}

// sweepQueues deletes batches that were sent or never published.
func (s *Store) sweepQueues() error {
	book := s.current()
	for _, q := range book.queues {
		if err := s.tree.erase(batchesFrom(q.sink, 0), batchesFrom(q.sink, q.head.id).from, nil); err != nil {
			return err
		}
		if err := s.tree.erase(batchesFrom(q.sink, q.tail), nil, nil); err != nil {
			return err
		}
	}
	if len(book.queues) <= mostQueues {
		return nil
	}
	book = book.clone()
	book.queues = slices.DeleteFunc(book.queues, func(q account) bool { return q.head.id == q.tail && !s.configured(q.sink) })
	return s.commit(book, nil)
}
