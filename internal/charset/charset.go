// Package charset turns text as devices send it and people save it into UTF-8.
// It drops a byte order mark, reads UTF-16, and takes a byte that is not UTF-8 for Windows-1252.
package charset

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// BOM is the byte order mark in UTF-8.
const BOM = "\xef\xbb\xbf"

type encoding uint8

const (
	eightBit encoding = iota
	littleEndian
	bigEndian
)

// sniff returns the encoding of the text that starts with b, and the length of its byte order mark.
func sniff(b []byte) (encoding, int) {
	switch {
	case len(b) < 2:
	case b[0] == 0xef && bytes.HasPrefix(b, []byte(BOM)):
		return eightBit, len(BOM)
	case b[0] == 0xff && b[1] == 0xfe:
		return littleEndian, 2
	case b[0] == 0xfe && b[1] == 0xff:
		return bigEndian, 2
	case len(b) < 4:
	case b[1] == 0 && b[3] == 0 && ascii(b[0]) && ascii(b[2]):
		return littleEndian, 0
	case b[0] == 0 && b[2] == 0 && ascii(b[1]) && ascii(b[3]):
		return bigEndian, 0
	}
	return eightBit, 0
}

func ascii(c byte) bool { return c >= ' ' && c < 0x7f || c == '\n' || c == '\r' }

// Decode returns text as UTF-8. If that takes a copy, it is made in *scratch.
func Decode(text []byte, scratch *[]byte) []byte {
	e, mark := sniff(text)
	if text = text[mark:]; e == eightBit && utf8.Valid(text) {
		return text
	}
	*scratch, _ = e.convert((*scratch)[:0], text, true)
	return *scratch
}

// windows1252 spells the bytes 0x80 to 0x9f; the rest of that code page equals Unicode.
var windows1252 = []rune("€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ")

// convert appends src as UTF-8. Unless src is the last of the text, it leaves an unfinished character over.
func (e encoding) convert(dst, src []byte, last bool) (out, over []byte) {
	if e != eightBit {
		return e.convertWide(dst, src, last)
	}
	if utf8.Valid(src) {
		return append(dst, src...), nil
	}
	for len(src) > 0 && (last || utf8.FullRune(src)) {
		r, size := utf8.DecodeRune(src)
		if r == utf8.RuneError && size == 1 {
			if r = rune(src[0]); r < 0xa0 {
				r = windows1252[r-0x80]
			}
		}
		dst, src = utf8.AppendRune(dst, r), src[size:]
	}
	return dst, src
}

func (e encoding) convertWide(dst, src []byte, last bool) (out, over []byte) {
	unit := func(b []byte) rune {
		if e == bigEndian {
			return rune(b[0])<<8 | rune(b[1])
		}
		return rune(b[1])<<8 | rune(b[0])
	}
	for len(src) >= 2 {
		r, size := unit(src), 2
		if utf16.IsSurrogate(r) {
			if len(src) < 4 && !last {
				break
			}
			if len(src) >= 4 && utf16.DecodeRune(r, unit(src[2:])) != utf8.RuneError {
				r, size = utf16.DecodeRune(r, unit(src[2:])), 4
			}
		}
		dst, src = utf8.AppendRune(dst, r), src[size:]
	}
	return dst, src
}

// Gzipped reports whether b starts as gzip does.
func Gzipped(b []byte) bool { return len(b) > 2 && b[0] == 0x1f && b[1] == 0x8b && b[2] == 8 }

// NewReader returns the text of a file, which may be gzipped, as UTF-8.
// It passes on what has come without waiting for more, so it suits a pipe.
func NewReader(r io.Reader) io.Reader { return &reader{source: bufio.NewReaderSize(r, 16)} }

type reader struct {
	source      *bufio.Reader
	encoding    encoding
	started     bool
	over        []byte // an unfinished character
	out, unread []byte // converted text, and the end of it that is still to be passed on
	err         error
}

func (r *reader) start() {
	r.started = true
	if head, _ := r.source.Peek(4); Gzipped(head) {
		unzipped, err := gzip.NewReader(r.source)
		if err != nil {
			r.err = fmt.Errorf("it starts as gzip but does not unzip: %w", err)
			return
		}
		r.source = bufio.NewReaderSize(unzipped, 16)
	}
	head, err := r.source.Peek(4)
	var mark int
	r.encoding, mark = sniff(head)
	if err != nil { // the whole file is in head
		r.unread, _ = r.encoding.convert(nil, head[mark:], true)
		r.err = err
		return
	}
	_, r.err = r.source.Discard(mark)
}

func (r *reader) Read(p []byte) (int, error) {
	if !r.started {
		r.start()
	}
	for len(r.unread) == 0 && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.source.Read(p)
		if r.encoding == eightBit && len(r.over) == 0 && n > 0 && utf8.Valid(p[:n]) {
			return n, nil
		}
		r.over = append(r.over, p[:n]...)
		var over []byte
		r.out, over = r.encoding.convert(r.out[:0], r.over, r.err != nil)
		r.unread, r.over = r.out, append(r.over[:0], over...)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
