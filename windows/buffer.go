package windows

import (
	"strings"

	"edged/internal/wire"
	"edged/stream"
	"edged/synopsis"
)

// batchSize is how many consecutive readings of a buffer share a cached summary.
const batchSize = 32

// A kept reading is one in a buffer.
type kept struct {
	stream.Reading
	serial int64 // its place among all the readings that the buffer has taken
	// note is the owner's to use.
	note int64
	// batch summarises the batch that this reading starts, once that has been needed.
	batch *synopsis.Summary
}

// A buffer is the mechanism of every type that must hold readings, because any of them
// may leave before the others. Its owner keeps it within maxHeld.
type buffer struct {
	fifo[kept]
	plan   *synopsis.Plan
	serial int64 // of the next reading
	total  *synopsis.Summary
	spares pile[*synopsis.Summary]
}

func (b *buffer) keep(r *stream.Reading, note int64) {
	k := b.push()
	if k.Tags != r.Tags {
		k.Tags = stream.Tags(strings.Clone(string(r.Tags)))
	}
	k.Time, k.Fields = r.Time, append(k.Fields[:0], r.Fields...)
	k.serial, k.note = b.serial, note
	b.serial++
}

// drop removes the n oldest readings.
func (b *buffer) drop(n int) {
	for i := range n {
		if k := &b.all()[i]; k.batch != nil {
			b.spares.put(k.batch)
			k.batch = nil
		}
	}
	b.fifo.drop(n)
}

// remove takes out reading i, at a cost that grows with i.
func (b *buffer) remove(i int) {
	all := b.all()
	gone := all[i]
	copy(all[1:], all[:i])
	all[0] = gone
	b.drop(1)
}

// sift removes the readings that leave reports. It asks about each once, newest first.
func (b *buffer) sift(leaves func(k *kept) bool) {
	all := b.all()
	free := len(all) - 1
	for i := free; i >= 0; i-- {
		if leaves(&all[i]) {
			continue
		}
		if i != free {
			all[i], all[free] = all[free], all[i]
		}
		free--
	}
	b.drop(free + 1)
}

// summary summarises the oldest n readings, and is good until the next call. Whole batches
// are summarised only once. They go by serial, so the cache makes no difference to any bit.
func (b *buffer) summary(n int) *synopsis.Summary {
	emptied(&b.total, b.plan)
	for rest := b.all()[:n]; len(rest) > 0; {
		first := &rest[0]
		if first.serial%batchSize != 0 || len(rest) < batchSize || rest[batchSize-1].serial != first.serial+batchSize-1 {
			b.total.Add(&first.Reading)
			rest = rest[1:]
			continue
		}
		if first.batch == nil {
			first.batch = emptySummary(&b.spares, b.plan)
			for i := range batchSize {
				first.batch.Add(&rest[i].Reading)
			}
		}
		b.total.Merge(first.batch)
		rest = rest[batchSize:]
	}
	return b.total
}

func (b *buffer) save(w *wire.Writer) {
	w.Int(b.serial)
	w.Len(b.len())
	for i := range b.all() {
		k := &b.all()[i]
		w.Reading(&k.Reading)
		w.Int(b.serial - k.serial)
		w.Int(k.note)
	}
}

func (b *buffer) load(r *wire.Reader) {
	b.serial = r.Int()
	b.fifo = fifo[kept]{items: make([]kept, r.Len())}
	for i := range b.items {
		b.items[i] = kept{Reading: r.Reading(), serial: b.serial - r.Int(), note: r.Int()}
	}
}
