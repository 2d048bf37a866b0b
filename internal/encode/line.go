package encode

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"edged/stream"
)

// AppendLine appends r as one line of InfluxDB line protocol, with the pipeline
// as its measurement. A result without fields has no such line, and adds nothing.
func AppendLine(dst []byte, r *stream.Result) []byte { return Dialect{}.Append(dst, r) }

// A Dialect is one variant of line protocol.
type Dialect struct {
	Measurement Template // nil: the pipeline's name
	RawNewlines bool     // InfluxDB keeps a newline inside quotes, and does not know \n
	OneSpace    bool     // InfluxDB 3 refuses a field with the name of a tag
}

// Append is AppendLine in this dialect.
func (d Dialect) Append(dst []byte, r *stream.Result) []byte {
	if len(r.Fields) == 0 {
		return dst
	}
	dst = d.AppendMeasurement(dst, r)
	for name, value := range r.Tags.All() {
		dst = append(appendKey(append(dst, ','), name), '=')
		dst = appendName(dst, value, keySpecial)
	}
	separator := byte(' ')
	for i := range r.Fields {
		name := r.Fields[i].Name
		if d.OneSpace && r.Tags.Get(name) != "" {
			name = freeName(name, r)
		}
		dst = append(appendKey(append(dst, separator), name), '=')
		dst = d.appendValue(dst, r.Fields[i].Value)
		separator = ','
	}
	return append(strconv.AppendInt(append(dst, ' '), int64(r.Time), 10), '\n')
}

// freeName renames a field to something that no tag or field of r is called.
func freeName(name string, r *stream.Result) string {
	for r.Tags.Get(name) != "" || r.Fields.Get(name).Kind != stream.None {
		name += "_field"
	}
	return name
}

// AppendMeasurement appends the measurement of r.
func (d Dialect) AppendMeasurement(dst []byte, r *stream.Result) []byte {
	if d.Measurement == nil {
		return appendFirst(dst, r.Pipeline, measurementSpecial)
	}
	for i, part := range d.Measurement {
		switch text := part.of(r); {
		case text == "":
			dst = append(dst, missingTag...)
		case i == 0 || text == missingTag && part.tag != "":
			dst = appendFirst(dst, text, measurementSpecial)
		default:
			dst = appendName(dst, text, measurementSpecial)
		}
	}
	return dst
}

func (d Dialect) appendValue(dst []byte, v stream.Value) []byte {
	switch v.Kind {
	case stream.Integer:
		return append(appendNumber(dst, v), 'i')
	case stream.Bool:
		return strconv.AppendBool(dst, v.Num != 0)
	case stream.Text:
		return appendQuoted(dst, v.Text, d.appendControl)
	default:
		return appendNumber(dst, v)
	}
}

func (d Dialect) appendControl(dst []byte, b byte) []byte {
	if at := strings.IndexByte("\n\r", b); at >= 0 && !d.RawNewlines {
		return append(dst, '\\', "nr"[at])
	}
	return append(dst, b)
}

var (
	measurementSpecial = special(`, \%`)
	keySpecial         = special(`, =\%`)
)

// appendKey appends the name of a tag or field. Servers drop one called time,
// so time becomes time_, and time_ makes room for it.
func appendKey(dst []byte, name string) []byte {
	if rest, ok := strings.CutPrefix(name, "time"); ok && strings.Trim(rest, "_") == "" {
		return append(append(dst, name...), '_')
	}
	return appendFirst(dst, name, keySpecial)
}

// appendFirst is appendName where a leading _ is reserved and a leading # starts a comment.
func appendFirst(dst []byte, s string, set *byteSet) []byte {
	if s != "" && (s[0] == '_' || s[0] == '#' && set == measurementSpecial) {
		dst, s = appendPercent(dst, s[0]), s[1:]
	}
	return appendName(dst, s, set)
}

// appendName appends unquoted text. What line protocol cannot spell, or what
// its versions read differently, is percent-encoded.
func appendName(dst []byte, s string, set *byteSet) []byte {
	for {
		if dst, s = set.copyPlain(dst, s); s == "" {
			return dst
		}
		size := 1
		switch b := s[0]; {
		case b >= utf8.RuneSelf:
			dst, size = appendRune(dst, s)
		case b == ',' || b == ' ' || b == '=':
			dst = append(dst, '\\', b)
		case b == '%' && !looksEncoded(s[1:]), b == '\\' && startsWord(s[1:]):
			dst = append(dst, b)
		default:
			dst = appendPercent(dst, b)
		}
		s = s[size:]
	}
}

// looksEncoded reports whether a percent sign before s would read as one of appendName's own.
func looksEncoded(s string) bool {
	b, ok := hexPair(s)
	return ok && (b < ' ' || strings.IndexByte("\x7f\\%_#", b) >= 0)
}

// startsWord reports whether a backslash before s escapes nothing.
func startsWord(s string) bool {
	return s != "" && ('0' <= s[0] && s[0] <= '9' || 'a' <= s[0]|0x20 && s[0]|0x20 <= 'z')
}
