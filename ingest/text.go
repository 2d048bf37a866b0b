package ingest

import (
	"errors"
	"fmt"
	"strings"

	"edged/internal/charset"
	"edged/internal/document"
	"edged/internal/wire"
)

// padding is what may end a text without meaning anything.
const padding = "\x00\x1a \r\n"

// blanks counts the white space that starts text, with what files leave there when they are joined.
func blanks(text string) (n int) {
	for n < len(text) {
		switch {
		case text[n] <= ' ':
			n++
		case text[n] == charset.BOM[0] && strings.HasPrefix(text[n:], charset.BOM):
			n += len(charset.BOM)
		default:
			return n
		}
	}
	return n
}

// cutLine returns the first line of text, and its length with its ending: LF, CRLF or CR.
func cutLine(text string) (line string, n int) {
	for i := range len(text) {
		if c := text[i]; c <= '\r' && (c == '\n' || c == '\r') {
			return text[:i], i + lineEnding(text[i:])
		}
	}
	return text, len(text)
}

func lineEnding(text string) int {
	if strings.HasPrefix(text, "\r\n") {
		return 2
	}
	return min(len(text), 1)
}

// checkText refuses bytes that are not text, so that they never pass for a bare value or a row.
func checkText(text string) error {
	if strings.HasPrefix(text, "PK\x03\x04") {
		return errors.New("this is a zip archive or a spreadsheet's own file: unpack it, or save it as CSV")
	}
	if at := controlByte(text); at >= 0 {
		return fmt.Errorf("the payload is not text (byte %d is 0x%02x): set format to cbor, senml or sparkplug, or exclude this topic", at+1, text[at])
	}
	return nil
}

// controlByte returns the position of the first byte that no text has, or -1.
func controlByte(text string) int {
	for i := range len(text) {
		if c := text[i]; c < '\t' || c > '\r' && c < 0x1a {
			return i
		}
	}
	return -1
}

// keep returns a copy of lent text. Names and short texts recur, so it seldom allocates.
func keep(s string) string { return wire.Intern(document.Bytes(s)) }
