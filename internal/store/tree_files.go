package store

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"edged/internal/durable"
)

func memFile(id int) string   { return fmt.Sprintf("%s/%05d.mem", treeDir, id) }
func logFile(id int) string   { return fmt.Sprintf("%s/%06d.vlog", treeDir, id) }
func tableFile(id int) string { return fmt.Sprintf("%s/%06d.sst", treeDir, id) }

// noteLogs does for Badger's newest logs what it omits: it syncs their names, and spares the device.
func (t *tree) noteLogs() error {
	files, err := t.list()
	if err != nil {
		return err
	}
	t.memID, t.logID = newest(files.mems), newest(files.logs)
	if !t.durable {
		return nil
	}
	adviseRandom(t.path(memFile(t.memID)), t.path(logFile(t.logID)))
	t.handBack()
	return durable.SyncFolder(t.path(treeDir))
}

// badgerLog notices the failures of Badger's own goroutines, which only log them, and makes them take turns.
type badgerLog struct {
	*folder
	turns *turns
}

func (l badgerLog) Errorf(format string, args ...any) {
	for _, failure := range [...]string{"flush", "sync", "deleting"} {
		if strings.Contains(format, failure) {
			_ = l.fail(fmt.Errorf("writing to %s: %s", l.dir, strings.TrimSpace(fmt.Sprintf(format, args...))))
			return
		}
	}
}

func (l badgerLog) Warningf(format string, args ...any) {
	if strings.HasPrefix(format, "While running doCompact") {
		_ = l.fail(fmt.Errorf("compacting %s: %s", l.dir, strings.TrimSpace(fmt.Sprintf(format, args...))))
	}
}

func (badgerLog) Infof(string, ...any) {}

func (l badgerLog) Debugf(format string, args ...any) {
	if format == builtTable && args[1] != uint64(0) { // a table without keys is not written
		l.turns.take(l.folder)
	}
}

// treeFiles are the numbers of Badger's files, ascending.
type treeFiles struct{ mems, logs, tables []int }

func (f *folder) list() (files treeFiles, err error) {
	entries, err := os.ReadDir(f.path(treeDir))
	kinds := map[string]*[]int{"mem": &files.mems, "vlog": &files.logs, "sst": &files.tables}
	for _, entry := range entries {
		number, kind, _ := strings.Cut(entry.Name(), ".")
		if id, bad := strconv.Atoi(number); bad == nil && kinds[kind] != nil {
			*kinds[kind] = append(*kinds[kind], id)
		}
	}
	for _, ids := range kinds {
		slices.Sort(*ids)
	}
	return files, err
}

func newest(ids []int) int {
	if len(ids) == 0 {
		return 0
	}
	return ids[len(ids)-1]
}
