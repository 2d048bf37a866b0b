package ingest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"edged/internal/charset"
	"edged/internal/document"
	"edged/internal/wire"
	"edged/stream"
)

// A decoder is the scratch memory of one input, and the state of the message that it is decoding.
type decoder struct {
	*Input
	host      Host
	topic     string
	arrival   stream.Time
	streaming bool // a file, each record of which stands for a message
	overheard bool
	outcomes  int // how many readings, rejects and the like the message has led to
	budget    int // bytes of names and text that it may still expand to

	src             feed
	unzipped, recut []byte
	unzipper        gzip.Reader
	tree            document.Tree

	// The element being read.
	record   record
	scopes   []int // the nodes that enclose it, and then itself
	used     []int // nodes that gave its time or a tag
	tags     []stream.Tag
	prefix   string // what +_field captured
	name     []byte
	fields   fieldSet
	origins  []origin      // of its fields as they were collected, and then of the rest of the element before
	borrowed []string      // fields that only expressions see
	pairs    stream.Fields // its fields before the pivot
	reading  stream.Reading
	memos    map[*path][]memo
	round    int // counts records, so that a memo knows its own

	batch   batch
	metrics []metric
	names   fieldSet // of the metrics in one record
	past    past
}

// Decode turns a message, whose topic the input takes, into calls on host.
// The same message and the same answers from host always lead to the same calls.
func (in *Input) Decode(m *stream.Message, host Host) {
	var p *pattern
	if len(in.topics.patterns) == 1 {
		p = in.topics.patterns[0]
	} else if p = in.topics.find(m.Topic); p == nil {
		return
	}
	d := in.begin(host, m.Arrival)
	d.topic, d.overheard = m.Topic, p.overheard
	if !d.overheard && d.stale(m) {
		host.Count(RetainedSkipped)
		return
	}
	d.capture(p, m.Topic)
	d.message(m.Payload)
	in.end()
}

func (in *Input) begin(host Host, arrival stream.Time) *decoder {
	if in.scratch == nil {
		in.scratch = &decoder{Input: in, tree: document.Tree{Depth: in.limits.Depth}}
	}
	d := in.scratch
	d.host, d.arrival, d.streaming = host, arrival, false
	d.tags, d.prefix = d.tags[:0], ""
	d.renew()
	return d
}

// renew starts the limits afresh, for a message or for one record of a stream.
func (d *decoder) renew() {
	// Names repeat the keys above them, and tags repeat in every reading, so a small payload could expand to gigabytes.
	const expansion = 4
	d.tree.Reset(d.limits.Values)
	d.outcomes = 0
	d.budget = expansion * min(max(d.limits.Bytes, 1<<20), 1<<28)
}

// end lets go of the message, and of scratch memory that an unusually large one has grown.
func (in *Input) end() {
	const keep = 256 << 10
	d := in.scratch
	d.host, d.src = nil, feed{}
	if d.streaming || d.tree.Size()+cap(d.unzipped)+cap(d.recut)+cap(d.name)+cap(d.batch.tags) > keep {
		in.scratch = nil
	}
}

func (d *decoder) message(payload []byte) {
	text, err := d.unpack(payload)
	if err == nil && len(text) > 0 {
		d.src = feed{rest: text}
		err = d.format.decode(d, &d.src)
	}
	if err != nil {
		d.batch.reset()
		d.reject(d.explain(err), document.View(payload))
	}
	d.flush()
	if d.outcomes == 0 {
		d.host.Count(Empty)
	}
}

// unpack unzips a payload, and for a format of text makes it UTF-8 without its padding.
func (d *decoder) unpack(payload []byte) (string, error) {
	if len(payload) > d.limits.Bytes {
		return "", errSize
	}
	if charset.Gzipped(payload) {
		if err := d.unzipper.Reset(bytes.NewReader(payload)); err != nil {
			return "", fmt.Errorf("the payload starts as gzip but does not unzip: %w", err)
		}
		var err error
		if payload, err = d.inflate(&d.unzipper); err != nil {
			return "", err
		}
	}
	if _, raw := d.format.(binaryFormat); raw {
		return document.View(payload), nil
	}
	return d.text(payload), nil
}

// inflate reads a decompressor up to the size limit and no further.
func (d *decoder) inflate(r io.Reader) ([]byte, error) {
	out := bytes.NewBuffer(d.unzipped[:0])
	_, err := out.ReadFrom(io.LimitReader(r, int64(d.limits.Bytes)+1))
	d.unzipped = out.Bytes()
	switch {
	case out.Len() > d.limits.Bytes:
		return nil, fmt.Errorf("once unzipped, %w", errSize)
	case err != nil && (!errors.Is(err, gzip.ErrHeader) || out.Len() == 0): // padding may follow a whole stream
		return nil, fmt.Errorf("the payload starts as gzip but does not unzip: %w", err)
	}
	return d.unzipped, nil
}

func (d *decoder) text(payload []byte) string {
	text := document.View(charset.Decode(payload, &d.recut))
	if text != "" && text[len(text)-1] <= ' ' {
		text = strings.TrimRight(text, padding)
	}
	return text
}

// padding is what may end a text without meaning anything.
const padding = "\x00\x1a \r\n"

var (
	errSize      = errors.New("the payload is too large")
	errExpansion = errors.New("its names and tags, repeated for every value, are too large")
)

// pastLimit reports whether err is about a limit, which ends the whole message.
func pastLimit(err error) bool {
	return errors.Is(err, document.ErrValues) || errors.Is(err, document.ErrDepth) || errors.Is(err, errSize) || errors.Is(err, errExpansion)
}

// explain words an error as a reason, with the name of the limit if it is about one.
func (d *decoder) explain(err error) string {
	switch {
	case errors.Is(err, document.ErrValues):
		return fmt.Sprintf("the payload has more than %d values: raise limits.message_values, or send less at a time", d.limits.Values)
	case errors.Is(err, document.ErrDepth):
		return fmt.Sprintf("the payload is nested more than %d levels deep: raise limits.message_depth", d.limits.Depth)
	case pastLimit(err):
		return fmt.Sprintf("%v for limits.message_size (%d bytes): raise it, or send less at a time", err, d.limits.Bytes)
	}
	return err.Error()
}

func (d *decoder) reject(reason, part string) {
	if d.streaming {
		reason = fmt.Sprintf("line %d: %s", d.src.line+1, reason)
	}
	d.outcomes++
	d.host.Reject(reason, document.Bytes(part))
}

// settle ends one record of a payload, which is rejected if err is not nil.
// It returns the error that must end the whole message, if there is one.
func (d *decoder) settle(err error, part string) error {
	if err != nil {
		// A bad record counts as a value, which bounds the rejects of one message.
		if d.tree.Left--; d.tree.Left < 0 && !pastLimit(err) {
			err = document.ErrValues
		}
		if pastLimit(err) && !d.streaming {
			return err
		}
		d.reject(d.explain(err), strings.TrimRight(part, padding))
	}
	if d.streaming {
		if d.outcomes == 0 {
			d.host.Count(Empty)
		}
		d.renew()
		d.batch.tidy()
	}
	return nil
}

// skip counts something that gives no reading, so that its message is not taken for empty as well.
func (d *decoder) skip(n Note) {
	d.outcomes++
	d.host.Count(n)
}

// keep returns a copy of lent text. Names and short texts recur, so it seldom allocates.
func keep(s string) string { return wire.Intern(document.Bytes(s)) }

// sample quotes the start of a user's text for a reason.
func sample(s string) string { return fmt.Sprintf("%.60q", s) }
