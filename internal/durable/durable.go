// Package durable makes changes to a folder survive a power cut.
package durable

import (
	"errors"
	"os"
	"runtime"
)

// SyncFolder makes the names in dir, new or removed, survive a power cut.
func SyncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder, and NTFS logs such changes
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
