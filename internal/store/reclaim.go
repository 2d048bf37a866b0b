package store

import (
	"cmp"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"sort"

	"github.com/dgraph-io/badger/v4"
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
	return t.db.Flatten(1)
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

// A valueLog is one file of large values. It holds all those of a run of versions.
type valueLog struct {
	id         int
	first      uint64
	size, live int64
}

// valueLogs returns the files that hold anything, and the ids of those that do not.
func (t *tree) valueLogs() (logs []valueLog, blank []int, err error) {
	files, err := t.list()
	for _, id := range files.logs {
		first, err := firstVersion(t.path(logFile(id)))
		if err != nil {
			return nil, nil, err
		}
		if first == 0 {
			if id != t.logID {
				blank = append(blank, id)
			}
			continue
		}
		info, err := os.Stat(t.path(logFile(id)))
		if err != nil {
			return nil, nil, err
		}
		logs = append(logs, valueLog{id: id, first: first, size: min(info.Size(), allocated(info))})
	}
	// If lost versions were handed out again, the newer file has the ones that count.
	for i := len(logs) - 2; i >= 0; i-- {
		logs[i].first = min(logs[i].first, logs[i+1].first)
	}
	return logs, blank, err
}

// eachLarge visits every key whose value is in a value log, with that log's index.
func (t *tree) eachLarge(logs []valueLog, visit func(item *badger.Item, log int)) error {
	return t.view(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			if item := it.Item(); item.UserMeta() == inValueLog {
				if i := sort.Search(len(logs), func(i int) bool { return logs[i].first > item.Version() }); i > 0 {
					visit(item, i-1)
				}
			}
		}
		return nil
	})
}

// maintain gives space back once enough has changed to pay for the search.
func (t *tree) maintain() error {
	if err := t.tidy(); err != nil {
		return err
	}
	if t.churn+32*t.deleted < max(t.patient, 2*t.size.valueLog) {
		return nil
	}
	return t.reclaim(0)
}

// reclaim removes value logs that are mostly dead, after moving what lives in them, and for the
// sake of wanted bytes also those that are dead in a tenth. Badger's own collector is not used: it learns of dead values only by
// compacting, forgets them in a power cut, and stops at the file that is being written.
func (t *tree) reclaim(wanted int64) error {
	if err := t.sweepPieces(); err != nil {
		return err
	}
	_, size, keys := t.shape()
	stale := t.deleted > max(keys/4, 1000) || wanted > 0 && t.deleted > keys/16
	for again := true; again; {
		logs, dead, err := t.valueLogs()
		if err != nil {
			return t.fail(err)
		}
		if err := t.eachLarge(logs, func(item *badger.Item, i int) { logs[i].live += item.ValueSize() + item.KeySize() + 18 }); err != nil {
			return err
		}
		chosen, freed, more := t.choose(logs, wanted)
		if again, wanted = more && len(chosen) > 0, wanted-freed; len(chosen) == 0 && !stale {
			break
		}
		if err := t.evacuate(logs, chosen); err != nil {
			return err
		}
		if err := t.reopen(t.large(size), append(dead, chosen...)); err != nil {
			return err
		}
		if stale && t.room(t.floor()+min(size, 12*t.size.memtable)) == nil {
			if err := t.flatten(); err != nil {
				return err
			}
			_, size, _ = t.shape()
		}
		stale = false
		if err := t.tidy(); err != nil {
			return err
		}
	}
	t.churn, t.patient = 0, size+32*t.deleted
	if t.background.Load() && !t.large(size) {
		return t.reopen(false, nil)
	}
	return nil
}

// choose picks the logs to remove in one round, which copies little, and tells whether more are left.
func (t *tree) choose(logs []valueLog, wanted int64) (chosen []int, freed int64, more bool) {
	logs = slices.Clone(logs)
	slices.SortStableFunc(logs, func(a, b valueLog) int { return cmp.Compare(a.live, b.live) })
	var copied int64
	for _, log := range logs {
		dead := log.size - log.live
		crumb := log.size < 64<<10 && log.id != t.logID // each restart leaves one
		if dead < log.size/2 && !crumb && (freed >= wanted || dead < max(log.size/10, 16<<10)) {
			continue
		}
		if copied > 0 && copied+log.live > min(t.size.valueLog, t.size.disk/16) || log.live > 0 && t.room(t.floor()+copied+log.live) != nil {
			more = true
			break
		}
		chosen, copied, freed = append(chosen, log.id), copied+log.live, freed+dead
	}
	worthReopening := t.size.valueLog / 8
	if wanted > 0 {
		worthReopening = 32 << 10
	}
	if freed < worthReopening && len(chosen) < 16 {
		return nil, 0, false
	}
	return chosen, freed, more
}

// evacuate writes again what lives in the chosen logs, into a log that is not among them.
func (t *tree) evacuate(logs []valueLog, chosen []int) error {
	if !slices.ContainsFunc(logs, func(l valueLog) bool { return l.live > 0 && slices.Contains(chosen, l.id) }) {
		return nil
	}
	var keys [][]byte
	if err := t.eachLarge(logs, func(item *badger.Item, i int) {
		if slices.Contains(chosen, logs[i].id) {
			keys = append(keys, item.KeyCopy(nil))
		}
	}); err != nil {
		return err
	}
	if slices.Contains(chosen, t.logID) {
		if err := t.reopen(t.background.Load(), nil); err != nil {
			return err
		}
	}
	var ops []op
	held := 0
	for i, key := range keys {
		record, err := t.get(key)
		if err != nil {
			return err
		}
		if ops, held = append(ops, op{key, record}), held+len(record); held >= 512<<10 || i == len(keys)-1 {
			if err := t.write(ops); err != nil {
				return err
			}
			ops, held = nil, 0
		}
	}
	t.moved = t.version.Load()
	return nil
}
