package document

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// ParseString reads the JSON string that starts text with its opening quote, and returns how many bytes it took.
// It adds no node, and the string is lent as a node's are.
func (t *Tree) ParseString(text string) (s string, n int, err error) { return t.quoted(text, 0) }

// quoted reads the JSON string whose opening quote is at the given place.
func (t *Tree) quoted(text string, at int) (s string, next int, err error) {
	if end := plainEnd(text, at+1); byteAt(text, end) == '"' {
		return text[at+1 : end], end + 1, nil
	}
	out := t.arena
	for at++; ; {
		switch out, at = unescape(out, text, at); {
		case byteAt(text, at) == '"':
			s, t.arena = View(out[len(t.arena):]), out
			return s, at + 1, nil
		case byteAt(text, at) == '\n':
			return "", at, expected("a closing quote", text, at)
		case at+1 >= len(text):
			return "", len(text), expected("a closing quote", text, len(text))
		}
		r, size := escapedRune(text[at:])
		if size == 0 {
			return "", at + 1, expected(`an escape such as \n or \u00e9`, text, at+1)
		}
		out, at = appendRune(out, r), at+size
	}
}

// eight returns the next eight bytes, the first of them lowest. Past the end they are quotes.
func eight(text string, at int) uint64 {
	if at+8 <= len(text) {
		return binary.LittleEndian.Uint64(Bytes(text)[at : at+8])
	}
	return lastBytes(text, at)
}

func lastBytes(text string, at int) uint64 {
	word := uint64(everyByte * '"')
	for i := len(text) - 1; i >= at; i-- {
		word = word<<8 | uint64(text[i])
	}
	return word
}

const everyByte = 0x0101010101010101

// plainBytes counts the bytes of word before the first quote, backslash or newline.
func plainBytes(word uint64) int {
	// Only a byte that the XOR has made zero borrows, which sets its top bit.
	borrowed := (word ^ everyByte*'"' - everyByte) | (word ^ everyByte*'\\' - everyByte) | (word ^ everyByte*'\n' - everyByte)
	return bits.TrailingZeros64(borrowed&^word&(everyByte*0x80)) >> 3
}

// plainEnd returns the end of the run of a string's bytes that stand for themselves.
func plainEnd(text string, at int) int {
	for {
		n := plainBytes(eight(text, at))
		if at += n; n < 8 {
			return at
		}
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', '\'': '\'', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape appends a string's plain bytes and short escapes, and returns where it met anything else.
func unescape(dst []byte, text string, at int) (out []byte, end int) {
	for {
		word := eight(text, at)
		n := plainBytes(word)
		dst = binary.LittleEndian.AppendUint64(dst, word)
		if at += n; n == 8 {
			continue
		}
		dst = dst[:len(dst)-8+n]
		escaped := escapes[byteAt(text, at+1)]
		if escaped == 0 || text[at] != '\\' {
			return dst, at
		}
		dst, at = append(dst, escaped), at+2
	}
}

// escapedRune reads \uXXXX, or a surrogate pair of them. The size is 0 if there is none.
func escapedRune(s string) (r rune, size int) {
	unit := func(s string) (rune, bool) {
		if len(s) < 6 || s[:2] != `\u` {
			return 0, false
		}
		n, err := strconv.ParseUint(s[2:6], 16, 16)
		return rune(n), err == nil
	}
	first, ok := unit(s)
	if !ok {
		return 0, 0
	}
	if second, ok := unit(s[6:]); ok {
		if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return first, 6
}

// appendRune keeps half a surrogate pair as its own three bytes, so that two different texts stay different.
func appendRune(dst []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(dst, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	}
	return utf8.AppendRune(dst, r)
}
