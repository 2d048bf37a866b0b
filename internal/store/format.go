package store

import (
	"fmt"
	"hash/crc32"
)

// format is the version of everything in the folder.
const format = 1

func formatLine(version int) string {
	text := fmt.Sprintf("edged store format %d", version)
	return fmt.Sprintf("%s (%08x)\n", text, crc32.Checksum([]byte(text), castagnoli))
}

// checkFormat refuses a newer store. The checksum tells a newer number from a damaged one.
func (f *folder) checkFormat() (current bool, err error) {
	text, err := readFile(f.path(formatFile))
	if err != nil {
		return false, err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), "edged store format %d", &version); err == nil && string(text) == formatLine(version) {
		return version == format, f.refuseNewer(uint64(version))
	}
	return false, nil
}

func (f *folder) refuseNewer(version uint64) error {
	if version <= format {
		return nil
	}
	return fmt.Errorf("%w: %s has format %d and this version reads %d; install the newer edged, or move data_dir", ErrNewer, f.dir, version, format)
}
