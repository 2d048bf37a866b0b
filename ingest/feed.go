package ingest

import (
	"errors"
	"io"
	"slices"
	"strings"

	"edged/internal/document"
)

// sniffBytes is how much of a payload is looked at to tell how it is laid out.
const sniffBytes = 64 << 10

// A feed is the unread text of a payload. For a stream it is a window that reaches at least one
// message's size ahead, so that a format parses a record in the same way in both.
type feed struct {
	rest string
	line int // how many lines of a stream lie before rest

	reader io.Reader // nil once rest runs to the end
	ahead  int
	buffer []byte
	err    error
}

// more reports whether any text is left. It may move the text, which voids all that was lent from it.
func (f *feed) more() bool {
	if f.reader != nil && len(f.rest) <= f.ahead {
		f.fill()
	}
	return f.rest != ""
}

func (f *feed) fill() {
	f.buffer = append(f.buffer[:0], f.rest...)
	for f.reader != nil && len(f.buffer)/2 <= f.ahead {
		f.buffer = slices.Grow(f.buffer, sniffBytes)
		n, err := f.reader.Read(f.buffer[len(f.buffer):][:sniffBytes])
		if f.buffer = f.buffer[:len(f.buffer)+n]; err != nil {
			if f.reader = nil; !errors.Is(err, io.EOF) {
				// What came after the last whole line may be cut anywhere.
				f.err, f.buffer = err, f.buffer[:strings.LastIndexByte(document.View(f.buffer), '\n')+1]
			}
		}
	}
	if f.rest = document.View(f.buffer); f.reader == nil {
		f.rest = strings.TrimRight(f.rest, padding)
	}
}

func (f *feed) head() string { return f.rest[:min(len(f.rest), sniffBytes)] }

func (f *feed) firstLine() string {
	line, _ := cutLine(f.head())
	return line
}

// upTo returns the text in which the next record must end: all that is left of a message,
// whose size has been checked already, and so many bytes of a stream.
func (f *feed) upTo(bytes int) string {
	if f.ahead > 0 {
		return f.rest[:min(len(f.rest), bytes)]
	}
	return f.rest
}

// advance moves past n bytes.
func (f *feed) advance(n int) {
	if f.ahead > 0 {
		f.line += strings.Count(f.rest[:n], "\n")
	}
	f.rest = f.rest[n:]
}

// skipLine moves past the end of the line, however far off that is.
func (f *feed) skipLine() {
	for f.more() {
		if end := strings.IndexAny(f.rest, "\r\n"); end >= 0 {
			f.advance(end + 1)
			return
		}
		f.rest = ""
	}
}

// eachLine settles every line that is not blank as a record. read says how many bytes of src it has used.
func (d *decoder) eachLine(src *feed, read func(line string, n int) (int, error)) error {
	for src.more() {
		if n := blanks(src.rest); n > 0 {
			src.advance(n)
			continue
		}
		line, n := cutLine(src.rest)
		if len(line) > len(src.upTo(d.limits.Bytes)) {
			_ = d.settle(errSize, line[:d.limits.Bytes]) // only a stream gets here, and it goes on
			src.skipLine()
			continue
		}
		n, err := read(line, n)
		if !errors.Is(err, errNoRecord) {
			if err = d.settle(err, src.rest[:n]); err != nil {
				return err
			}
		}
		src.advance(n)
	}
	return nil
}

// errNoRecord marks a line, such as a comment, that is neither good nor bad.
var errNoRecord = errors.New("not a record")
