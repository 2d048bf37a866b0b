package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"edged/internal/durable"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"
)

// openTree checks Badger's files and opens it. If it refuses them all the same, they are set aside.
func (s *Store) openTree(old spare) error {
	t := s.tree
	t.version.Store(old.version)
	var err error
	for attempt := range 3 {
		if attempt == 2 {
			if err := s.abandonTables(err); err != nil {
				return err
			}
		}
		if err := s.heal(attempt > 0); err != nil {
			return err
		}
		if err = s.openHealed(); err == nil || s.err() != nil || passing(err) || t.db != nil {
			return err
		}
		s.log.Error("the store cannot be opened as it is", "error", err)
	}
	return err
}

// passing reports a lack of resources, which says nothing against the files. Badger keeps only the text of such errors.
func passing(err error) bool {
	return errors.Is(err, ErrFull) || slices.ContainsFunc([]syscall.Errno{
		syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EACCES, syscall.EPERM, syscall.EMFILE,
		syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN, syscall.EIO, syscall.ENODEV, syscall.EFBIG, syscall.EINVAL,
	}, func(errno syscall.Errno) bool { return strings.Contains(err.Error(), errno.Error()) })
}

func (s *Store) openHealed() error {
	t := s.tree
	// Badger exits if a log does not fit its memtable, as one written under higher limits may not.
	o := t.options()
	o.MemTableSize = max(o.MemTableSize, t.unflushed)
	if err := t.open(o); err != nil {
		return err
	}
	if !s.has(repairFile) {
		if o.MemTableSize > t.size.memtable {
			return t.reopen(false, nil)
		}
		return nil
	}
	// Tables of unknown level are all in level zero. Merged a few at a time, they would bring deleted keys
	// back; only DropPrefix merges them all at once.
	bait := []byte{ledgerSpace, 0}
	var size int64
	for _, table := range t.db.Tables() {
		if table.Level == 0 {
			size += int64(table.OnDiskSize)
		}
	}
	if err := errors.Join(t.makeRoom(t.floor()+size), t.commit([]op{{bait, seal(bait, nil, plain)}})); err != nil {
		return err
	}
	if err := t.db.DropPrefix(bait); err != nil {
		return err
	}
	return t.reopen(false, nil)
}

// flagRepair comes before any file is changed, so that a crash during the repair cannot hide the need for it.
func (s *Store) flagRepair(stateInDoubt bool) error {
	if stateInDoubt {
		if err := s.flag(forgetFile); err != nil {
			return err
		}
	}
	return s.flag(repairFile)
}

// abandonTables keeps only the value logs, from which the outbox can be salvaged.
func (s *Store) abandonTables(cause error) error {
	s.report(fmt.Sprintf("The store's tables cannot be opened (%v) and have been set aside.", cause))
	entries, err := os.ReadDir(s.path(treeDir))
	if err = errors.Join(err, s.flagRepair(true)); err != nil {
		return err
	}
	for _, entry := range entries {
		var id int
		if _, bad := fmt.Sscanf(entry.Name(), "%d.vlog", &id); bad != nil || filepath.Base(logFile(id)) != entry.Name() {
			err = errors.Join(err, s.setAside(s.path(treeDir, entry.Name())))
		}
	}
	return err
}

// heal leaves only files that Badger can read without dying. With distrust, it ignores the manifest.
func (s *Store) heal(distrust bool) error {
	files, err := s.list()
	if err = errors.Join(err, s.before("heal")); err != nil {
		return err
	}
	tabled, err := s.healTables(files.tables, distrust)
	if err != nil {
		return err
	}
	if err := s.healWALs(files.mems, tabled); err != nil {
		return err
	}
	for _, id := range files.logs {
		if err := healValueLog(s.path(logFile(id)), id == newest(files.logs)); err != nil {
			return err
		}
	}
	return s.beginValueLog(newest(files.logs) + 1)
}

// healWALs heals the write-ahead logs. Their versions follow on from the tables' and from each other's.
func (s *Store) healWALs(ids []int, reached uint64) error {
	reached = max(reached, s.tree.version.Load())
	for _, id := range ids {
		path := s.path(memFile(id))
		data, err := readLog(path, 0)
		if err != nil {
			return err
		}
		c := checkWAL(data)
		s.tree.unflushed = max(s.tree.unflushed, int64(len(c.kept))+64*c.entries)
		if c.holed || c.first > reached+1 {
			s.report("Part of the store's log of recent writes is damaged.")
			if err := s.flagRepair(true); err != nil {
				return err
			}
			s.keepCopy(filepath.Base(path), data)
		}
		if c.mended {
			s.log.Warn("corrected a wrong byte; the disk may be failing", "file", path)
		}
		switch reached = max(reached, c.last); {
		case c.last == 0:
			err = removeFile(path)
		case !bytes.Equal(trimZeros(c.kept), trimZeros(data)) || c.mended:
			err = durable.Replace(path, c.kept)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// healTables makes tables and manifest agree, and returns the highest version in them.
func (s *Store) healTables(ids []int, distrust bool) (uint64, error) {
	listed, known, err := s.readManifest()
	if err != nil {
		return 0, err
	}
	strays := slices.DeleteFunc(slices.Clone(ids), func(id int) bool { _, ok := listed[id]; return ok })
	missing := len(listed) - (len(ids) - len(strays))
	// A manifest that names tables that are gone, while there are others, has lost its end.
	if known = known && !distrust && (missing == 0 || len(strays) == 0); !known && len(ids) > 0 {
		s.log.Warn("the store's list of tables is damaged, and is made again from the tables", "data_dir", s.dir)
		if err := s.flagRepair(false); err != nil {
			return 0, err
		}
	}
	if known && missing > 0 {
		s.report("A table of the store is missing.")
		if err := s.flagRepair(true); err != nil {
			return 0, err
		}
	}
	versions := map[int]uint64{}
	var highest uint64
	for _, id := range ids {
		_, isListed := listed[id]
		if versions[id], err = s.healTable(id, isListed || !known); err != nil {
			return 0, err
		}
		if isListed || !known {
			highest = max(highest, versions[id])
		}
	}
	levels := map[int]uint8{}
	for _, id := range ids {
		// Badger deletes a table that is not listed. But one with newer versions may be all that is left of a memtable.
		if level, isListed := listed[id]; known && isListed && versions[id] > 0 {
			levels[id] = level
		} else if versions[id] > highest || !known && versions[id] > 0 {
			levels[id] = 0
		}
	}
	for id := range levels {
		highest = max(highest, versions[id])
	}
	if known && maps.Equal(levels, listed) {
		return highest, nil
	}
	return highest, s.writeManifest(levels)
}

// healTable returns the table's highest version, or 0 if nothing is left of it. A table that is not needed was cut short by a crash.
func (s *Store) healTable(id int, needed bool) (uint64, error) {
	path := s.path(tableFile(id))
	data, err := readFile(path)
	if err != nil {
		return 0, err
	}
	c := tableCheck{data: data}
	switch sound := c.sound(); {
	case sound && c.mended:
		s.log.Warn("corrected a wrong byte; the disk may be failing", "file", path)
		return c.maxVersion, durable.Replace(path, data)
	case sound:
		return c.maxVersion, nil
	case !needed:
		return 0, removeFile(path)
	}
	s.report(fmt.Sprintf("The store's table %s is damaged. What was intact has been kept.", filepath.Base(path)))
	rebuilt, wholeUpTo := rebuildTable(data)
	// An older value of a lost key would pass for the present one, so the state stands or falls as a whole.
	if err := s.flagRepair(len(wholeUpTo) == 0 || wholeUpTo[0] <= undoSpace); err != nil {
		return 0, err
	}
	if c = (tableCheck{data: rebuilt}); !c.sound() {
		return 0, s.setAside(path)
	}
	s.keepCopy(filepath.Base(path), data)
	return c.maxVersion, durable.Replace(path, rebuilt)
}

// readManifest returns the level of each listed table, and whether the list could be read.
func (s *Store) readManifest() (levels map[int]uint8, known bool, err error) {
	file, err := os.Open(s.path(treeDir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	manifest, _, damage := badger.ReplayManifestFile(file, 0, s.tree.options())
	levels = map[int]uint8{}
	for id, table := range manifest.Tables {
		levels[int(id)] = table.Level
	}
	return levels, damage == nil, file.Close()
}

// manifestMagic is Badger's name and format version.
const manifestMagic = "Bdgr\x00\x00\x00\x08"

func (s *Store) writeManifest(levels map[int]uint8) error {
	var set pb.ManifestChangeSet
	for _, id := range slices.Sorted(maps.Keys(levels)) {
		set.Changes = append(set.Changes, &pb.ManifestChange{Id: uint64(id), Op: pb.ManifestChange_CREATE, Level: uint32(levels[id])})
	}
	changes, err := proto.Marshal(&set)
	if err != nil {
		return err
	}
	data := binary.BigEndian.AppendUint32([]byte(manifestMagic), uint32(len(changes)))
	data = binary.BigEndian.AppendUint32(data, crc32.Checksum(changes, castagnoli))
	return durable.Replace(s.path(treeDir, badger.ManifestFilename), append(data, changes...))
}
