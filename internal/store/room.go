package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"edged/internal/durable"
)

// Badger writes through memory maps, where a full disk is not an error but a
// fatal signal. So nothing is written without a look at the free space first.

// disk describes the file system under the store.
type disk struct {
	free, capacity int64
	readOnly       bool
}

// room fails unless need bytes can be written.
func (f *folder) room(need int64) error {
	d, err := probeDisk(f.dir)
	switch {
	case err != nil:
		return err
	case d.readOnly:
		return &fs.PathError{Op: "write", Path: f.dir, Err: syscall.EROFS}
	case d.capacity > 0 && d.free < need: // some file systems report no sizes at all
		return fmt.Errorf("%w: the file system of %s is full (%s free, %s needed); free some space there and edged carries on by itself",
			ErrFull, f.dir, mebibytes(d.free), mebibytes(need))
	}
	return nil
}

// makeRoom is room for work that must go on, such as delivery. It gives up the ballast if that helps.
func (f *folder) makeRoom(need int64) error {
	err := f.room(need)
	if errors.Is(err, ErrFull) && f.has(ballastFile) && f.room(need-f.size.reserve()) == nil {
		if err = removeFile(f.path(ballastFile)); err == nil {
			f.ballasted.Store(false)
			// Freed blocks may count as free only once the removal is committed.
			err = errors.Join(durable.SyncFolder(f.dir), f.room(need))
		}
	}
	return err
}

// intakeRoom is room for new messages, which stop first: they need the ballast in place and a reserve beyond need.
func (f *folder) intakeRoom(need int64) error {
	reserve := f.size.reserve()
	if f.ballasted.Load() {
		return f.room(need + reserve)
	}
	if info, err := os.Stat(f.path(ballastFile)); err != nil || info.Size() != reserve {
		if err := f.room(need + 2*reserve); err != nil {
			return err
		}
		if err := f.layBallast(reserve); err != nil {
			return err
		}
	}
	f.ballasted.Store(true)
	return f.room(need + reserve)
}

func (f *folder) layBallast(size int64) error {
	file, err := os.OpenFile(f.path(ballastFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|noFollow, 0o600)
	if err != nil {
		return err
	}
	f.written.Add(size)
	if err = errors.Join(occupy(file, size), file.Close()); errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w: %w; free some space there", ErrFull, errors.Join(err, removeFile(file.Name())))
	}
	return err
}

// A claim is the disk space taken ahead of Badger's writes to one log. With it, another program
// that fills the disk between the look and the write does no harm.
type claim struct{ used, taken int64 }

func (c *claim) extend(path string, n int64) error {
	if c.used += n; n == 0 || c.used+logHeader <= c.taken {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|noFollow, 0)
	if err != nil {
		return err
	}
	c.taken = c.used + 64<<10
	return errors.Join(preallocate(file, c.taken), file.Close())
}

// writeNoise fills a file with bytes that a compressing file system cannot shrink.
func writeNoise(file *os.File, size int64) error {
	_, err := io.CopyN(file, rand.Reader, size)
	return err
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
