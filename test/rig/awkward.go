package rig

// Awkward returns every text of one or two awkward pieces, and what they might be confused with.
func Awkward() []string {
	pieces := []string{
		"a", ",", " ", "=", `"`, "'", `\`, "\n", "\r", "\t", "\x00", "/", "+", "#", "_", "$", "{x}", "%", "%0A", "%5C", "%25", "%5F", "%2F",
		"n", "time", "é", "\xff", "\xfe", "\uFFFD", "FF", "\u0085", "\uFFFF",
	}
	texts := append([]string{`a\\,b\`, `C:\new\table`, "time__", `"a"="b",c`}, pieces...)
	for _, first := range pieces {
		for _, second := range pieces {
			texts = append(texts, first+second)
		}
	}
	return texts
}
