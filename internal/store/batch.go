package store

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"math"
	"time"

	"edged/internal/wire"
	"edged/stream"
)

// batchBytes is the size, before compression, at which a batch is full.
const batchBytes = 64 << 10

// A batch describes some stored results. All of this is in its key, so that the
// outbox can be surveyed, and a damaged batch accounted for, without reading a value.
type batch struct {
	first, last uint64 // its ids: more than one once it has replaced others
	results     int64
	bytes       int64
	published   int64       // Unix seconds
	level       int         // the last of the levels at which it was coarsened, from 1
	revises     stream.Time // the earliest end of a window that an earlier batch may hold too, or Never
}

const queuePrefixLen = 9

// queuePrefix holds a hash, since a sink's name may be of any length.
func queuePrefix(sink string) []byte {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(sink)) // never fails
	return hash.Sum(append(make([]byte, 0, 48), queueSpace))
}

// batchesFrom spans the batch that has an id, and all after it.
func batchesFrom(sink string, id uint64) span {
	from := binary.BigEndian.AppendUint64(queuePrefix(sink), id)
	return span{prefix: from[:queuePrefixLen:queuePrefixLen], from: from}
}

func (b batch) key(sink string) []byte {
	w := wire.Writer{B: batchesFrom(sink, b.last).from}
	w.Uint(b.last - b.first)
	w.Int(b.results)
	w.Int(b.bytes)
	w.Int(b.published)
	w.Int(int64(b.level))
	if b.revises != stream.Never {
		w.Time(b.revises)
	}
	return w.B
}

func parseBatch(key []byte) (b batch, ok bool) {
	if len(key) < queuePrefixLen+8 {
		return b, false
	}
	b.last = binary.BigEndian.Uint64(key[queuePrefixLen:])
	r := wire.Reader{B: key[queuePrefixLen+8:]}
	b.first = b.last - r.Uint()
	b.results, b.bytes, b.published, b.level, b.revises = r.Int(), r.Int(), r.Int(), int(r.Int()), stream.Never
	if len(r.B) > 0 {
		b.revises = r.Time()
	}
	return b, r.Err() == nil && b.first <= b.last
}

// eachBatch visits a queue's published batches from an id on. With values false, the op holds only the key.
func (s *Store) eachBatch(q account, from uint64, values bool, visit func(batch, op) bool) error {
	if from >= q.tail {
		return s.err()
	}
	keys := batchesFrom(q.sink, from)
	keys.keysOnly = !values
	return s.tree.scan(keys, func(o op) bool {
		b, ok := parseBatch(o.key)
		return !ok || b.last < q.tail && visit(b, o)
	})
}

// A draft is a batch being filled.
type draft struct {
	raw     []byte
	results int64
	revises stream.Time
}

func (d *draft) add(encoded []byte, it *item) {
	if d.results == 0 {
		d.revises = stream.Never
	}
	if !it.unseen {
		d.revises = min(d.revises, it.End, math.MaxInt64-1)
	}
	d.raw, d.results = append(d.raw, encoded...), d.results+1
}

// A parcel is a compressed batch that lacks its ids and checksum.
type parcel struct {
	batch
	record []byte
}

// close empties the draft. Sinks mostly get the same results, so twin saves compressing them again.
func (d *draft) close(twin *twin) parcel {
	p := parcel{batch: batch{results: d.results, revises: d.revises, published: time.Now().Unix()}}
	switch {
	case twin == nil:
		p.record = pack(d.raw, tight)
	case !bytes.Equal(twin.raw, d.raw):
		twin.raw, twin.record = append(twin.raw[:0], d.raw...), pack(d.raw, tight)
		fallthrough
	default:
		p.record = bytes.Clone(twin.record)
	}
	p.bytes = int64(len(p.record)) + 64 // with its key and Badger's framing
	if d.raw, d.results = d.raw[:0], 0; cap(d.raw) > 2*batchBytes {
		d.raw = nil
	}
	return p
}

// A twin is the batch that was compressed last.
type twin struct{ raw, record []byte }

func (p parcel) op(sink string) op {
	key := p.key(sink)
	return op{key, stamp(key, p.record)}
}
