package store

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"edged/internal/wire"
	"edged/stream"
)

// A kind is a hash of where something was refused and why. When room is short
// the largest kind gives way, so a flood of one leaves the others alone.
type kind uint16

// fromSink is set in the kinds of sinks, whose rejects need no publishing.
const fromSink kind = 1 << 15

// kindOf reads the reason up to where its particulars begin: a number, a quotation or a colon.
func kindOf(r *stream.Reject) kind {
	var space [128]byte
	text := append(append(space[:0], byte(r.Stage)), r.Name[:min(len(r.Name), 64)]...)
	for i := range min(len(r.Reason), 48) {
		c := r.Reason[i]
		if c >= '0' && c <= '9' || c == '"' || c == '\'' || c == '`' || c == ':' {
			break
		}
		text = append(text, c)
	}
	hash := uint32(2166136261)
	for _, c := range text {
		hash = (hash ^ uint32(c)) * 16777619
	}
	return kind(hash^hash>>16) &^ fromSink
}

// A rejectBatch describes stored rejects of one kind. It is their key.
type rejectBatch struct {
	seq          uint64
	kind         kind
	count, bytes uint32
}

const rejectKeyLen = 19

func (b rejectBatch) key() []byte {
	key := binary.BigEndian.AppendUint64([]byte{rejectSpace}, b.seq)
	key = binary.BigEndian.AppendUint16(key, uint16(b.kind))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(key, b.count), b.bytes)
}

func parseRejectKey(key []byte) (b rejectBatch, ok bool) {
	if len(key) != rejectKeyLen || key[0] != rejectSpace {
		return b, false
	}
	be := binary.BigEndian
	return rejectBatch{be.Uint64(key[1:]), kind(be.Uint16(key[9:])), be.Uint32(key[11:]), be.Uint32(key[15:])}, true
}

func (b rejectBatch) visible(book *ledger) bool { return b.kind&fromSink != 0 || b.seq < book.rejects }

// rejectDrafts are rejects by kind, not yet compressed.
type rejectDrafts struct {
	kinds map[kind]*draft
	bytes int
}

// add keeps at most longest bytes of the payload.
func (d *rejectDrafts) add(k kind, r *stream.Reject, longest int) {
	into := d.kinds[k]
	if into == nil {
		if d.kinds == nil {
			d.kinds = map[kind]*draft{}
		}
		into = &draft{}
		d.kinds[k] = into
	}
	reason, payload := r.Reason, r.Payload
	if len(payload) > longest {
		reason, payload = reason+" (only the start of the payload is kept)", payload[:longest]
	}
	w := wire.Writer{B: into.raw}
	w.Time(r.Arrival)
	w.Uint(uint64(r.Stage))
	w.String(r.Name)
	w.String(reason)
	w.String(r.Topic)
	w.Bytes(payload)
	if w.Bool(r.Reading != nil); r.Reading != nil {
		w.Reading(r.Reading)
	}
	d.bytes += len(w.B) - len(into.raw)
	into.raw, into.results = w.B, into.results+1
}

// close empties the drafts into numbered batches.
func (d *rejectDrafts) close(next *atomic.Uint64) (ops []op) {
	for _, k := range slices.Sorted(maps.Keys(d.kinds)) {
		record := pack(d.kinds[k].raw, tight)
		// Charging for the key bounds the number of batches, and so the index.
		key := rejectBatch{next.Add(1) - 1, k, uint32(d.kinds[k].results), uint32(len(record) + 256)}.key()
		ops = append(ops, op{key, stamp(key, record)})
	}
	clear(d.kinds)
	d.bytes = 0
	return ops
}

func readRejects(raw []byte) (list []stream.Reject) {
	for r := (wire.Reader{B: raw}); len(r.B) > 0; {
		reject := stream.Reject{Arrival: r.Time(), Stage: stream.Stage(r.Uint()), Name: r.Name(), Reason: r.Name(), Topic: r.Name()}
		if payload := r.Bytes(); len(payload) > 0 {
			reject.Payload = payload
		}
		if r.Bool() {
			reading := r.Reading()
			reject.Reading = &reading
		}
		list = append(list, reject)
	}
	return list
}

func (s *Store) longestPayload() int { return int(min(1<<20, s.size.rejects/4)) }

// Refuse stages a lent reject.
func (s *Store) Refuse(r *stream.Reject) {
	g := &s.stage
	g.rejects.add(kindOf(r), r, s.longestPayload())
	if g.filled = true; g.rejects.bytes >= batchBytes {
		s.closeRejects()
		s.spillIfFull()
	}
}

func (s *Store) closeRejects() {
	for _, o := range s.stage.rejects.close(&s.rejects.next) {
		s.stage.hold(o)
	}
}

func (s *Store) sinkRejects(refused []stream.Reject) (ops []op) {
	var drafts rejectDrafts
	for i := range refused {
		drafts.add(kindOf(&refused[i])|fromSink, &refused[i], s.longestPayload())
		if drafts.bytes >= batchBytes || i == len(refused)-1 {
			ops = append(ops, drafts.close(&s.rejects.next)...)
		}
	}
	return ops
}

// Rejects visits the kept rejects, newest first, until visit returns false. The caller owns them.
func (s *Store) Rejects(visit func(*stream.Reject) bool) error {
	book := s.current()
	// Kinds are stored apart, so neighbouring batches are sorted together.
	var held []stream.Reject
	size, going := 0, true
	release := func() {
		slices.SortStableFunc(held, func(a, b stream.Reject) int { return cmp.Compare(b.Arrival, a.Arrival) })
		for i := 0; i < len(held) && going; i++ {
			going = visit(&held[i])
		}
		held, size = nil, 0
	}
	last := rejectBatch{seq: math.MaxUint64}.key()
	err := s.tree.scan(span{prefix: last[:1], from: last, backward: true}, func(o op) bool {
		if b, ok := parseRejectKey(o.key); !ok || !b.visible(book) {
			return true
		}
		raw, err := unseal(o.key, o.record)
		if err != nil {
			s.report("Some of the kept rejects are damaged and cannot be shown.")
		}
		list := readRejects(raw)
		slices.Reverse(list)
		if held, size = append(held, list...), size+len(raw); size >= 4*batchBytes {
			release()
		}
		return going
	})
	release()
	return err
}
