package store

import (
	"os"
	"sync"
	"time"
)

// A compaction of Badger builds tables faster than a disk takes them, and lets up to thirteen wait, each with
// 4 or 5 MiB of memory. No option limits that. But it logs each table just before it writes it, and so can be held there.
const builtTable = "[%d] LOG Compact. Added %d keys. Skipped %d keys. Iteration took: %v"

// longestTurn ends the wait for a table that never comes, because writing it failed or it is gone again.
const longestTurn = time.Second

// turns lets compactions write one table at a time.
type turns struct {
	mu     sync.Mutex
	given  time.Time // when the last table was let through
	before int       // the newest table at that moment
}

// take returns when the table before has reached the disk.
func (u *turns) take(f *folder) {
	u.mu.Lock()
	defer u.mu.Unlock()
	files, _ := f.list() // a failure only makes for a longer wait
	for time.Since(u.given) < longestTurn {
		if id := newest(files.tables); id > u.before && f.syncIfWhole(id) {
			break
		}
		time.Sleep(time.Millisecond)
		files, _ = f.list()
	}
	u.given, u.before = time.Now(), newest(files.tables)
}

// syncIfWhole waits for the disk if a table's file has been filled to its end.
func (f *folder) syncIfWhole(table int) bool {
	file, err := os.OpenFile(f.path(tableFile(table)), os.O_RDWR|noFollow, 0)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	var end [longestTrailer]byte
	if _, err := file.ReadAt(end[:], info.Size()-longestTrailer); err != nil || len(trimZeros(end[:])) == 0 {
		return false
	}
	_ = f.fail(syncData(file)) // the next call of the store reports it
	return true
}
