package encode

import (
	"strconv"
	"time"

	"edged/stream"
)

// AppendJSON appends r as one JSON object and a newline.
func AppendJSON(dst []byte, r *stream.Result) []byte {
	dst = appendJSONText(append(dst, `{"pipeline":`...), r.Pipeline)
	dst = AppendJSONTags(append(dst, `,"tags":`...), r.Tags)
	dst = append(dst, `,"time":"`...)
	from := len(dst)
	dst = r.Time.UTC().AppendFormat(dst, time.RFC3339Nano)
	stamp := dst[from:]
	for i, t := range [...]stream.Time{r.Start, r.End} {
		dst = append(dst, [...]string{`","start":"`, `","end":"`}[i]...)
		if t == r.Time {
			dst = append(dst, stamp...)
		} else {
			dst = t.UTC().AppendFormat(dst, time.RFC3339Nano)
		}
	}
	dst = append(append(dst, `","status":"`...), r.Status.String()...)
	dst = strconv.AppendUint(append(dst, `","revision":`...), uint64(r.Revision), 10)
	dst = AppendJSONFields(append(dst, `,"fields":`...), r.Fields)
	return append(dst, "}\n"...)
}

// AppendJSONTags appends tags as a JSON object.
func AppendJSONTags(dst []byte, tags stream.Tags) []byte {
	dst = append(dst, '{')
	empty := len(dst)
	for name, value := range tags.All() {
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		dst = appendJSONText(append(appendJSONText(dst, name), ':'), value)
	}
	return append(dst, '}')
}

// AppendJSONFields appends fields as a JSON object.
func AppendJSONFields(dst []byte, fields stream.Fields) []byte {
	dst = append(dst, '{')
	for i := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendJSONText(dst, fields[i].Name), ':')
		switch v := fields[i].Value; v.Kind {
		case stream.Number, stream.Integer:
			dst = appendNumber(dst, v)
		case stream.Bool:
			dst = strconv.AppendBool(dst, v.Num != 0)
		case stream.Text:
			dst = appendJSONText(dst, v.Text)
		case stream.None:
			dst = append(dst, "null"...)
		}
	}
	return append(dst, '}')
}

// appendJSONText appends s as a JSON string. A byte that is not UTF-8 becomes
// U+FFFD and two hexadecimal digits, so that different texts stay different.
func appendJSONText(dst []byte, s string) []byte { return appendQuoted(dst, s, appendJSONControl) }

func appendJSONControl(dst []byte, b byte) []byte {
	if b == '\n' {
		return append(dst, `\n`...)
	}
	return append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
}
