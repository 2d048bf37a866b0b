package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"edged/internal/durable"
)

// The store's own entries in its folder. It leaves any others alone.
const (
	formatFile  = "FORMAT"
	ledgerFile  = "ledger"  // a spare copy, in case the tree loses its own
	ballastFile = "ballast" // space to give back when the disk is full
	repairFile  = "REPAIR"  // present while a repair of the tree is unfinished
	forgetFile  = "FORGET"  // present while the state is being emptied
	journalDir  = "journal"
	treeDir     = "badger"
	asideDir    = "damaged"
)

var ownEntries = [...]string{formatFile, ledgerFile, ballastFile, repairFile, forgetFile, journalDir, treeDir, asideDir}

// A folder is a data directory, with what all parts of the store share.
type folder struct {
	dir       string
	size      sizes
	log       *slog.Logger
	fault     func(call string) error
	failure   atomic.Pointer[error]
	written   atomic.Int64 // bytes since the folder was last measured
	ballasted atomic.Bool
}

func (f *folder) path(names ...string) string {
	return filepath.Join(f.dir, filepath.Join(names...))
}

// err is the failure that made the store void, or nil.
func (f *folder) err() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail makes the store void, and returns the first failure. It passes nil through.
func (f *folder) fail(err error) error {
	if err == nil {
		return nil
	}
	switch {
	case errors.Is(err, syscall.ENOSPC) && !errors.Is(err, ErrFull):
		err = fmt.Errorf("%w: %w; free some space there", ErrFull, err)
	case errors.Is(err, syscall.EROFS):
		err = fmt.Errorf("%w; check the disk and mount it for writing, or move data_dir", err)
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w; give %s to the user that runs edged, or move data_dir", err, f.dir)
	}
	f.failure.CompareAndSwap(nil, &err)
	return f.err()
}

// before comes before each storage call.
func (f *folder) before(call string) error {
	if err := f.err(); err != nil || f.fault == nil {
		return err
	}
	return f.fail(f.fault(call))
}

// readFile returns what can be read: nothing of a missing file, and the start of one with a bad sector.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) {
		return data, nil
	}
	return data, err
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// flag leaves an empty file that reminds the next Open of unfinished work.
func (f *folder) flag(name string) error { return durable.Replace(f.path(name), nil) }

func (f *folder) unflag(name string) error {
	return errors.Join(removeFile(f.path(name)), durable.SyncFolder(f.dir))
}

// walk visits the named entries and all below them. Files may vanish meanwhile.
func (f *folder) walk(visit func(path string, info fs.FileInfo), names ...string) {
	for _, name := range names {
		_ = filepath.Walk(f.path(name), func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				visit(path, info)
			}
			return nil
		})
	}
}

// bytesIn is the disk space that the named entries take.
func (f *folder) bytesIn(names ...string) (total int64) {
	f.walk(func(_ string, info fs.FileInfo) { total += allocated(info) }, names...)
	return total
}

// handBack gives what root has created to the folder's owner, who could not open it otherwise.
func (f *folder) handBack() {
	info, err := os.Stat(f.dir)
	if err != nil || os.Geteuid() != 0 {
		return
	}
	if user, group := owner(info); user != 0 {
		f.walk(func(path string, info fs.FileInfo) {
			if creator, _ := owner(info); creator == 0 && links(info) == 1 {
				_ = os.Lchown(path, user, group) // if this fails, the owner's Open names the file
			}
		}, ownEntries[:]...)
	}
}

// setAside moves a damaged file out of the way, and keeps it for inspection if there is room.
func (f *folder) setAside(path string) error {
	relative, _ := filepath.Rel(f.dir, path)
	kept := f.path(asideDir, filepath.Base(path))
	if f.bytesIn(asideDir)+f.bytesIn(relative) <= f.size.aside && os.MkdirAll(f.path(asideDir), 0o700) == nil &&
		os.RemoveAll(kept) == nil && os.Rename(path, kept) == nil {
		return nil
	}
	return os.RemoveAll(path)
}

// keepCopy keeps a damaged file's bytes for inspection if there is room.
func (f *folder) keepCopy(name string, data []byte) {
	if f.bytesIn(asideDir)+int64(len(data)) <= f.size.aside && os.MkdirAll(f.path(asideDir), 0o700) == nil {
		_ = durable.Replace(f.path(asideDir, name), data) // the repair does not depend on it
	}
}
