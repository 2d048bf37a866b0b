package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const noFollow = 0

// lockDir opens a file that no other process may share.
func lockDir(dir string) (*os.File, error) {
	path := filepath.Join(dir, "LOCK")
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, ErrLocked
	}
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

func unlockDir(file *os.File) error { return file.Close() }

func probeDisk(dir string) (disk, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return disk{}, err
	}
	var free, capacity uint64
	if err := windows.GetDiskFreeSpaceEx(name, &free, &capacity, nil); err != nil {
		return disk{}, &fs.PathError{Op: "measure", Path: dir, Err: err}
	}
	return disk{free: int64(free), capacity: int64(capacity)}, nil
}

func allocated(info fs.FileInfo) int64 { return info.Size() }

func owner(fs.FileInfo) (user, group int) { return 0, 0 }

func links(fs.FileInfo) int64 { return 1 }
