package document

import (
	"encoding/binary"
	"strings"
	"unsafe"
)

// An outline is a JSON document with its single values cut out. A device sends the same keys in the same
// order each time, so its next document is read by comparing the fixed text and parsing what is in the gaps.
// A fuzz test holds that equal to parsing it whole.
type outline struct {
	nodes  []Node
	pieces []piece
	nested []extent
	values int    // that the document counts as
	fixed  []byte // backs the pieces and the keys
	number uint64 // counts the outlines that have been drawn
	misses uint8  // documents in a row that did not fit, plus one

	spans []span // of each node of the document that is being outlined
}

// A piece is fixed text, and then a gap for the value of a node. The last piece has no gap.
type piece struct {
	text       string
	word, mask uint64 // its first eight bytes, or as many as it has
	node       int    // 0 for none, since the root is nested
	start      int    // in the document at hand
}

func newPiece(text string, node, start int) piece {
	mask := uint64(1)<<(8*min(len(text), 8)) - 1
	return piece{text, eight(text, 0) & mask, mask, node, start}
}

// starts reports whether p is at that place in text. Most pieces are short enough to compare as one word.
func (p *piece) starts(text string, at int) bool {
	if len(p.text) <= 8 && at+8 <= len(text) {
		return binary.LittleEndian.Uint64(Bytes(text)[at:at+8])&p.mask == p.word
	}
	return strings.HasPrefix(text[at:], p.text)
}

// An extent says where the source of an array or object starts and ends.
type extent struct {
	node       int
	start, end place
}

type place struct{ piece, offset int }

type span struct{ start, end int }

const (
	// The largest document that is outlined.
	outlineNodes = 256
	outlineBytes = 8 << 10
	// outlineEvery is how many documents in a row must miss the outline before it is replaced.
	outlineEvery = 8
)

func (o *outline) size() int {
	return cap(o.nodes)*int(unsafe.Sizeof(Node{})+unsafe.Sizeof(piece{})+unsafe.Sizeof(extent{})+unsafe.Sizeof(span{})) + cap(o.fixed)
}

// Outline returns a number for the JSON document just parsed at root. Two documents of one tree with
// the same number have the same keys and nesting, node for node. The number 0 says nothing.
func (t *Tree) Outline(root int) uint64 {
	if root > 0 || !t.fitted {
		return 0
	}
	return t.outline.number
}

// parseFirst parses a document into an empty tree, by the outline if it fits.
func (t *Tree) parseFirst(text string) (int, error) {
	o, arena, left := &t.outline, len(t.arena), t.Left
	if n, ok := t.fill(text); ok {
		o.misses, t.fitted = 1, true
		return n, nil
	}
	t.Nodes, t.arena, t.Left, t.fitted = t.Nodes[:0], t.arena[:arena], left, false
	t.outlining, o.spans = o.misses%outlineEvery == 0, o.spans[:0]
	n, err := t.values(text, skipSpace(text, 0), 0, 0)
	if o.misses++; t.outlining && err == nil && t.Nodes[0].Nested() && n <= outlineBytes {
		o.draw(text[:n], t.Nodes, left-t.Left)
	}
	t.outlining = false
	return n, err
}

// fill reads text by the outline. If that does not fit, it leaves the tree in any state.
func (t *Tree) fill(text string) (at int, ok bool) {
	o := &t.outline
	if len(o.pieces) == 0 {
		return 0, false
	}
	t.Nodes = append(t.Nodes, o.nodes...)
	for i := range o.pieces {
		p := &o.pieces[i]
		if p.start = at; !p.starts(text, at) {
			return 0, false
		}
		if at += len(p.text); p.node == 0 {
			break
		}
		var err error
		if at, err = t.single(&t.Nodes[p.node], text, at); err != nil {
			return 0, false
		}
	}
	for _, e := range o.nested {
		t.Nodes[e.node].Text = text[o.pieces[e.start.piece].start+e.start.offset : o.pieces[e.end.piece].start+e.end.offset]
	}
	t.Left -= o.values
	return at, !t.overfull()
}

// note keeps the span of a node that has been parsed, or gives up on a document that has too many.
func (t *Tree) note(node, start, end int) {
	o := &t.outline
	if t.outlining = len(t.Nodes) <= outlineNodes; t.outlining {
		o.spans = append(o.spans, make([]span, len(t.Nodes)-len(o.spans))...)
		o.spans[node] = span{start, end}
	}
}

// draw makes the outline of a document whose spans have been noted.
func (o *outline) draw(text string, nodes []Node, values int) {
	o.nodes, o.pieces, o.nested, o.fixed, o.values = o.nodes[:0], o.pieces[:0], o.nested[:0], o.fixed[:0], values
	o.number++
	from := 0
	for i, n := range nodes {
		o.nodes = append(o.nodes, Node{Key: o.keep(n.Key), End: n.End})
		if n.Nested() {
			o.nodes[i].Kind = n.Kind
			continue
		}
		o.pieces = append(o.pieces, newPiece(o.keep(text[from:o.spans[i].start]), i, from))
		from = o.spans[i].end
	}
	o.pieces = append(o.pieces, newPiece(o.keep(text[from:]), 0, from))
	for i, n := range nodes {
		if n.Nested() {
			o.nested = append(o.nested, extent{i, o.placeOf(o.spans[i].start), o.placeOf(o.spans[i].end)})
		}
	}
}

func (o *outline) keep(s string) string {
	o.fixed = append(o.fixed, s...)
	return View(o.fixed[len(o.fixed)-len(s):])
}

// placeOf finds an offset, which is not inside a gap, in the document that is being outlined.
func (o *outline) placeOf(offset int) place {
	i := len(o.pieces) - 1
	for o.pieces[i].start > offset {
		i--
	}
	return place{i, offset - o.pieces[i].start}
}
