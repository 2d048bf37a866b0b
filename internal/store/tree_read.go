package store

import (
	"bytes"
	"errors"
	"runtime/debug"

	"github.com/dgraph-io/badger/v4"
)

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
