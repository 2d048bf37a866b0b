package encode

import (
	"strings"
	"unicode/utf8"
)

// AppendCell appends text as one CSV cell. Text that a spreadsheet would take
// for a formula, or that starts with an apostrophe, gets an apostrophe in front.
func AppendCell(dst []byte, text string) []byte {
	quoted := strings.ContainsAny(text, ",;\"\t\r\n") || strings.TrimSpace(text) != text
	if quoted {
		dst = append(dst, '"')
	}
	if first := strings.TrimLeft(text, " \n"); first != "" && strings.IndexByte("=+-@\t\r'", first[0]) >= 0 {
		dst = append(dst, '\'')
	}
	for text != "" {
		size := 1
		switch b := text[0]; {
		case b >= utf8.RuneSelf:
			dst, size = appendRune(dst, text)
		case b == '"':
			dst = append(dst, `""`...)
		default:
			dst = append(dst, b)
		}
		text = text[size:]
	}
	if quoted {
		dst = append(dst, '"')
	}
	return dst
}
