package store

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/internal/durable"
)

const (
	replayBytes   = 16 << 20 // of entries, which a restart replays in about a second
	replayEntries = 100_000
	segmentRaw    = 4 << 20
	zeroAhead     = 128 << 10
	smallFrame    = 16 << 10
	draftSegment  = "draft"
)

// The journal is plain files beside the tree. So an acknowledgement costs one
// sync and never waits for Badger, and what Badger loses can often be made again.
type journal struct {
	*folder

	mu       sync.Mutex // guards segments, which the engine trims while intake adds
	segments []segment

	next  atomic.Uint64
	since struct{ entries, raw, stored atomic.Int64 } // the last checkpoint

	// The open segment belongs to the intake goroutine.
	file        *os.File
	current     segment
	end, zeroed int64
	raw         int64
	buf         []byte
	last        time.Time
}

// A survey is what the journal holds.
type survey struct {
	first, last uint64 // 0 if it holds nothing
	published   uint64 // the highest mark that any entry has witnessed
	after       uint64 // the number of entries after the checkpoint
	torn        bool
}

func openJournal(f *folder) (*journal, error) {
	files, err := os.ReadDir(f.path(journalDir))
	if err = errors.Join(err, removeFile(f.path(journalDir, draftSegment))); err != nil {
		return nil, err
	}
	j := &journal{folder: f}
	for _, file := range files {
		if g, ok := parseSegment(file.Name()); ok {
			j.segments = append(j.segments, g)
		}
	}
	if len(j.segments) == 0 {
		return j, nil
	}
	// A killed process may have left an entry in the page cache alone. Nothing may come of it until it is safe.
	file, err := os.OpenFile(f.path(journalDir, j.segments[len(j.segments)-1].name()), os.O_WRONLY|noFollow, 0)
	if err != nil {
		return nil, err
	}
	return j, errors.Join(syncData(file), file.Close(), durable.SyncFolder(f.path(journalDir)))
}

// each visits the intact frames in order. It reports whether the last segment ends in something else.
func (j *journal) each(visit func(frame) error) (torn bool, err error) {
	j.mu.Lock()
	segments := slices.Clone(j.segments)
	j.mu.Unlock()
	var previous uint64
	for i, g := range segments {
		if err := j.before("journal read"); err != nil {
			return false, err
		}
		data, err := readFile(j.path(journalDir, g.name()))
		if err != nil {
			return false, j.fail(err)
		}
		var frames []frame
		frames, torn = g.frames(data)
		limit := uint64(math.MaxUint64)
		if i+1 < len(segments) {
			limit = segments[i+1].first
		}
		for _, f := range frames {
			if f.seq <= previous || f.seq >= limit {
				continue
			}
			previous = f.seq
			if err := visit(f); err != nil {
				return false, err
			}
		}
	}
	return torn, nil
}

// survey reads the whole journal, and counts what follows the checkpoint toward the next one.
func (j *journal) survey(checkpoint uint64) (v survey, err error) {
	j.resetCounts()
	v.torn, err = j.each(func(f frame) error {
		if v.first == 0 {
			v.first = f.seq
		}
		v.last, v.published = f.seq, max(v.published, f.published)
		if f.seq > checkpoint {
			v.after++
			j.count(f.raw, int64(frameHead+len(f.packed)))
		}
		return nil
	})
	return v, err
}

// begun is the first number of the newest segment, which has held at least that entry.
func (j *journal) begun() uint64 {
	if len(j.segments) == 0 {
		return 0
	}
	return j.segments[len(j.segments)-1].first
}

func (j *journal) count(raw, stored int64) {
	j.since.entries.Add(1)
	j.since.raw.Add(raw)
	j.since.stored.Add(stored)
}

func (j *journal) resetCounts() {
	j.since.entries.Store(0)
	j.since.raw.Store(0)
	j.since.stored.Store(0)
}

func (j *journal) long() bool {
	return j.since.raw.Load() >= replayBytes || j.since.entries.Load() >= replayEntries || j.since.stored.Load() >= j.size.journal
}

func (j *journal) append(entry []byte, published uint64) (uint64, error) {
	seq := j.next.Load()
	fresh := j.file == nil || j.end >= j.size.segment || j.raw >= segmentRaw
	if fresh {
		if err := j.begin(seq); err != nil {
			return 0, err
		}
	}
	// In a hurry processor time is dear; at leisure, wear.
	c, now := quick, time.Now()
	if now.Sub(j.last) > 50*time.Millisecond+time.Duration(len(entry))*500*time.Nanosecond {
		c = tight
	}
	j.last = now
	j.buf = j.current.appendFrame(j.buf[:0], seq, published, entry, c)
	size := int64(len(j.buf))
	err := j.write(j.buf)
	if cap(j.buf) > 1<<20 {
		j.buf = nil
	}
	if err != nil {
		_ = j.file.Truncate(j.end) // after a failed sync the page cache may show what the disk lacks
		return 0, err
	}
	if fresh {
		if err := j.adopt(); err != nil {
			return 0, err
		}
	}
	j.raw += int64(len(entry))
	j.count(int64(len(entry)), size)
	j.written.Add(size)
	j.next.Store(seq + 1)
	return seq, nil
}

func (j *journal) write(frame []byte) error {
	if err := j.before("journal write"); err != nil {
		return err
	}
	end := j.end + int64(len(frame))
	if _, err := j.file.WriteAt(frame, j.end); err != nil {
		return err
	}
	// A sync of a file that grew must write the file system's own journal too, which for a small
	// entry is most of the wear. So grow by many pages at once, but write them one by one:
	// a large write makes a large folio, which would be written whole for each entry.
	if end > j.zeroed && len(frame) < smallFrame {
		for j.zeroed = end; j.zeroed < min(end+zeroAhead, j.size.segment); {
			n, err := j.file.WriteAt(zeroPage[j.zeroed%int64(len(zeroPage)):], j.zeroed)
			if err != nil {
				return err
			}
			j.zeroed += int64(n)
		}
	}
	if err := j.before("journal sync"); err != nil {
		return err
	}
	if err := syncData(j.file); err != nil {
		return err
	}
	j.end = end
	return nil
}

// begin starts a segment. An old one is never continued, so its torn end needs no repair.
func (j *journal) begin(first uint64) (err error) {
	if err := errors.Join(j.before("journal create"), j.close()); err != nil {
		return err
	}
	j.current, j.end, j.zeroed, j.raw = segment{first: first, salt: rand.Uint32()}, 0, 0, 0
	j.file, err = os.OpenFile(j.path(journalDir, draftSegment), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return err
}

// adopt names a segment once its first entry is synced, so a segment without one is known to be damaged.
func (j *journal) adopt() (err error) {
	path := j.path(journalDir, j.current.name())
	if err := j.close(); err != nil { // Windows cannot rename an open file
		return err
	}
	if err := os.Rename(j.path(journalDir, draftSegment), path); err != nil {
		return err
	}
	j.mu.Lock()
	j.segments = append(j.segments, j.current)
	j.mu.Unlock()
	j.handBack()
	if j.file, err = os.OpenFile(path, os.O_WRONLY|noFollow, 0); err != nil {
		return err
	}
	return durable.SyncFolder(j.path(journalDir))
}

// trim removes the segments that end by the checkpoint, but never the newest.
func (j *journal) trim(checkpoint uint64) error {
	j.resetCounts()
	j.mu.Lock()
	n := 0
	for n+1 < len(j.segments) && j.segments[n+1].first <= checkpoint+1 {
		n++
	}
	old := j.segments[:n]
	j.segments = j.segments[n:]
	j.mu.Unlock()
	for _, g := range old {
		if err := j.before("journal remove"); err != nil {
			return err
		}
		if err := removeFile(j.path(journalDir, g.name())); err != nil {
			return j.fail(err)
		}
	}
	return nil
}

func (j *journal) close() error {
	if j.file == nil {
		return nil
	}
	file := j.file
	j.file = nil
	return file.Close()
}

// Append returns once entry is synced. It does not keep entry. Numbers rise
// from 1, with gaps only after damage, and are always above Published.
func (s *Store) Append(entry []byte) (seq uint64, err error) {
	if s.space.over.Load() && s.err() == nil {
		return 0, fmt.Errorf("%w: open windows and results on their way fill the store's limit of %s; raise limits.disk, or keep fewer series",
			ErrFull, mebibytes(s.space.limit.Load()))
	}
	return s.AppendClock(entry)
}

// AppendClock is Append for an entry without messages. The disk limit does not hold
// it back, since it is the passing of time that closes windows and frees their space.
func (s *Store) AppendClock(entry []byte) (seq uint64, err error) {
	if err := s.err(); err != nil {
		return 0, err
	}
	if err := s.intakeRoom(s.tree.floor() + int64(len(entry))); errors.Is(err, ErrFull) {
		return 0, err
	} else if err != nil {
		return 0, s.fail(err)
	}
	seq, err = s.journal.append(entry, s.Published())
	return seq, s.fail(err)
}

// Journal lends each kept entry in order, some from before the checkpoint included.
// It may run beside Append, and may then come to those entries too.
func (s *Store) Journal(visit func(seq uint64, entry []byte) error) error {
	var spare []byte
	_, err := s.journal.each(func(f frame) error {
		entry, err := expand(spare, f.packed)
		if err != nil {
			s.report(fmt.Sprintf("Entry %d of the journal cannot be unpacked; its messages are lost.", f.seq))
			return nil
		}
		if codec(f.packed[0]) != plain {
			spare = entry
		}
		return visit(f.seq, entry)
	})
	return err
}
