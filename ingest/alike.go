package ingest

import (
	"unicode"
	"unicode/utf8"
)

// alike reports whether two names differ only in case, accents, spaces, underscores and hyphens.
func alike(a, b string) bool {
	for {
		var x, y rune
		x, a = significant(a)
		if y, b = significant(b); x != y || x < 0 {
			return x == y
		}
	}
}

// unaccented spells the letters from U+00E0 to U+00FF without their accents.
var unaccented = []rune("aaaaaaæceeeeiiiiðnooooo÷ouuuuyþy")

// significant returns the first character that counts in a name, or -1, and what follows it.
func significant(name string) (rune, string) {
	for i, r := range name {
		if r == '_' || r == '-' || unicode.IsSpace(r) || r >= 0x300 && (unicode.Is(unicode.Mn, r) || unicode.Is(unicode.Cf, r)) {
			continue
		}
		_, size := utf8.DecodeRuneInString(name[i:])
		if r = unicode.ToLower(r); r >= 0xe0 && r <= 0xff {
			r = unaccented[r-0xe0]
		}
		return r, name[i+size:]
	}
	return -1, ""
}
