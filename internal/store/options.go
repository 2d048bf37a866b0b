package store

import (
	"errors"
	"log/slog"
	"strconv"
)

// MinDisk is the smallest disk limit that the store can keep. A lower one is raised to it.
const MinDisk = 8 << 20

// DefaultDisk is the limit when none is given: 1 GiB, or half that where
// addresses have 32 bits, since Badger maps all its files.
const DefaultDisk = 512 << 20 * (strconv.IntSize / 32)

// mappable is the most that a 32-bit process can map beside its heap.
const mappable = 1 << 30

// Options configure a store. The zero Options are the defaults, with no sink.
type Options struct {
	Disk   int64    // limits.disk
	Memory int64    // limits.memory, of the whole process; the store takes a small share
	Sinks  []string // the configured sinks
	Logger *slog.Logger
	// Busy, if set, hears that Badger is about to take several MiB for a moment, and again when it may be done.
	Busy func()
	// Fault, for tests, is asked before each storage call. Its error makes that call fail.
	Fault func(call string) error
}

// Errors that callers tell apart with errors.Is. Each comes wrapped in the cause and the fix.
var (
	// ErrLocked and ErrNewer come from Open, which has then changed nothing. Retrying will not help.
	ErrLocked = errors.New("the store is open in another process")
	ErrNewer  = errors.New("the store was written by a newer version of edged")
	// ErrFull reports too little room. From Append it leaves the store sound:
	// sinks can go on draining it, and Append can be tried again.
	ErrFull = errors.New("no room on the disk")
	// ErrClosed reports a call after Close.
	ErrClosed = errors.New("the store is closed")
)

// sizes are the dimensions that follow from the limits.
type sizes struct {
	disk     int64 // the limit
	memtable int64
	valueLog int64 // one file of large values
	buffer   int   // state writes held in memory
	segment  int64 // one file of the journal
	journal  int64 // journal and undo log on disk, each, before a checkpoint is wanted
	rejects  int64
	aside    int64 // damaged files kept for inspection
}

// sizesFor scales the store to its limits, and to a file system of the given capacity (0: unknown).
func sizesFor(disk, memory, capacity int64) sizes {
	if disk <= 0 {
		disk = DefaultDisk
	}
	if strconv.IntSize == 32 {
		disk = min(disk, mappable)
	}
	if memory <= 0 {
		memory = 64 << 20
	}
	disk = max(disk, MinDisk)
	scale := disk
	if capacity > 0 {
		scale = min(disk, capacity)
	}
	return sizes{
		disk:     disk,
		memtable: clamp(min(scale/64, memory/32), 256<<10, 8<<20),
		valueLog: clamp(scale/256, clamp(scale/32, 1<<20, 8<<20), 256<<20),
		buffer:   int(clamp(min(scale/32, memory/32), 256<<10, 8<<20)),
		segment:  clamp(scale/64, 128<<10, 2<<20),
		journal:  clamp(scale/16, 512<<10, 32<<20),
		rejects:  clamp(scale/32, 256<<10, 8<<20),
		aside:    scale / 16,
	}
}

// reserve is the free space that Badger needs for its next few files.
func (z sizes) reserve() int64 { return 4 * z.memtable }

func clamp(n, lowest, highest int64) int64 { return max(lowest, min(n, highest)) }
