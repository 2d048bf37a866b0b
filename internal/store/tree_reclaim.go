package store

import (
	"cmp"
	"os"
	"slices"
	"sort"

	"github.com/dgraph-io/badger/v4"
)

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
