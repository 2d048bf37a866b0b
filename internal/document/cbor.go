package document

import (
	"encoding/hex"
	"math"
	"math/big"
)

// The major types of RFC 8949, and what its additional information may say.
const (
	cborUnsigned = iota
	cborNegative
	cborBytes
	cborText
	cborArray
	cborMap
	cborTag
	cborSimple

	cborIndefinite = 31
	cborBreak      = 0xff
)

// ParseCBOR appends the data item at the start of data and returns how many bytes it took.
// Byte strings become hexadecimal text, and keys that are not text are spelled out.
// Bignums and decimal fractions are numbers; any other tag is read as its content.
func (t *Tree) ParseCBOR(data string) (int, error) {
	p := cborParser{tree: t, text: data}
	err := p.item("", 0)
	return p.at, err
}

type cborParser struct {
	tree *Tree
	text string
	at   int
}

type cborHead struct {
	major, info byte
	argument    uint64
}

func (p *cborParser) fail(problem string) error {
	return &SyntaxError{min(p.at, len(p.text)) - 1, problem}
}

func (p *cborParser) take(n uint64) (string, error) {
	if n > uint64(len(p.text)-p.at) {
		p.at = len(p.text)
		return "", p.fail("it is cut off")
	}
	p.at += int(n)
	return p.text[p.at-int(n) : p.at], nil
}

func (p *cborParser) head() (cborHead, error) {
	first, err := p.take(1)
	if err != nil {
		return cborHead{}, err
	}
	h := cborHead{major: first[0] >> 5, info: first[0] & 31}
	switch {
	case h.info < 24:
		h.argument = uint64(h.info)
	case h.info < 28:
		var wide string
		wide, err = p.take(1 << (h.info - 24))
		for i := range len(wide) {
			h.argument = h.argument<<8 | uint64(wide[i])
		}
	case h.info != cborIndefinite || h.major < cborBytes || h.major > cborMap:
		err = p.fail("no item starts like this")
	}
	return h, err
}

// ends consumes the break that closes an item of indefinite length.
func (p *cborParser) ends() bool {
	if p.at < len(p.text) && p.text[p.at] == cborBreak {
		p.at++
		return true
	}
	return false
}

func (p *cborParser) item(key string, depth int) error {
	start := p.at
	h, err := p.head()
	tag := uint64(0)
	for err == nil && h.major == cborTag {
		tag = h.argument
		h, err = p.head()
	}
	if err != nil {
		return err
	}
	if h.major != cborArray && h.major != cborMap {
		node, err := p.single(h, tag)
		if err != nil {
			return err
		}
		node.Key = key
		return p.tree.Add(node)
	}
	node := p.tree.Open(Array+Kind(h.major-cborArray), key)
	if err := p.members(h, depth+1); err != nil {
		return err
	}
	p.tree.Close(node, p.text[start:p.at])
	if tag == 4 {
		p.decimalFraction(node)
	}
	return nil
}

func (p *cborParser) members(h cborHead, depth int) error {
	t := p.tree
	if depth > t.Depth {
		return ErrDepth
	}
	n := uint64(0)
	for ; h.info == cborIndefinite && !p.ends() || n < h.argument; n++ {
		var key string
		if h.major == cborMap {
			at := len(t.Nodes)
			t.Left++ // a key is not a value
			if err := p.item("", depth); err != nil {
				return err
			}
			if t.Nodes[at].Nested() {
				return p.fail("a map's key is itself an array or map")
			}
			key, t.Nodes = t.Nodes[at].Spelling(), t.Nodes[:at]
		}
		if err := p.item(key, depth); err != nil {
			return err
		}
	}
	if n == 0 {
		t.Left--
	}
	if p.tree.overfull() {
		return ErrValues
	}
	return nil
}

func (p *cborParser) single(h cborHead, tag uint64) (Node, error) {
	t := p.tree
	switch h.major {
	case cborUnsigned:
		return Node{Kind: Number, Text: t.Digits(h.argument, false), Num: float64(h.argument)}, nil
	case cborNegative:
		if h.argument == math.MaxUint64 {
			return Node{Kind: Float, Num: -(1 << 64)}, nil
		}
		return Node{Kind: Number, Text: t.Digits(h.argument+1, true), Num: -float64(h.argument + 1)}, nil
	case cborSimple:
		return simple(h), nil
	}
	text, err := p.chunks(h)
	switch {
	case err != nil || h.major == cborText:
		return Node{Kind: String, Text: text}, err
	case tag == 2 || tag == 3:
		return bignum(text, tag == 3), nil
	}
	start := len(t.arena)
	t.arena = hex.AppendEncode(t.arena, Bytes(text))
	return Node{Kind: String, Text: View(t.arena[start:])}, nil
}

func (p *cborParser) chunks(h cborHead) (string, error) {
	if h.info != cborIndefinite {
		return p.take(h.argument)
	}
	start := len(p.tree.arena)
	for !p.ends() {
		chunk, err := p.head()
		if err != nil {
			return "", err
		}
		if chunk.major != h.major || chunk.info == cborIndefinite {
			return "", p.fail("a string has a chunk of another type")
		}
		text, err := p.take(chunk.argument)
		if err != nil {
			return "", err
		}
		p.tree.arena = append(p.tree.arena, text...)
	}
	return View(p.tree.arena[start:]), nil
}

func simple(h cborHead) Node {
	var x float64
	switch h.info {
	case 20, 21:
		return Node{Kind: Bool, Num: float64(h.info - 20)}
	case 25:
		x = halfFloat(uint16(h.argument))
	case 26:
		x = float64(math.Float32frombits(uint32(h.argument)))
	case 27:
		x = math.Float64frombits(h.argument)
	default:
		return Node{}
	}
	return FloatNode(x)
}

// FloatNode returns x as a Float, or as Null if it is NaN or infinite.
func FloatNode(x float64) Node {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return Node{}
	}
	return Node{Kind: Float, Num: x}
}

func halfFloat(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	x := math.Ldexp(fraction+1024, exponent-25)
	switch exponent {
	case 0:
		x = math.Ldexp(fraction, -24)
	case 31:
		x = math.NaN()
	}
	if bits>>15 == 1 {
		return -x
	}
	return x
}

func bignum(magnitude string, negative bool) Node {
	const longest = 256 // bytes; far past the range of a float64
	if len(magnitude) > longest {
		return Node{}
	}
	n := new(big.Int).SetBytes(Bytes(magnitude))
	if negative {
		n.Not(n)
	}
	x, _ := n.Float64()
	return Node{Kind: Number, Text: n.String(), Num: x}
}

// decimalFraction turns the array [exponent, mantissa] into the number it stands for.
func (p *cborParser) decimalFraction(node int) {
	t := p.tree
	parts := t.Nodes[node+1:]
	if len(parts) != 2 || parts[0].Kind != Number || parts[1].Kind != Number {
		return
	}
	text := t.Join(parts[1].Text, "e", parts[0].Text)
	if x, ok := ParseNumber(text); ok {
		t.Nodes = append(t.Nodes[:node], Node{Kind: Number, Key: t.Nodes[node].Key, Text: text, Num: x, End: int32(node + 1)})
	}
}
