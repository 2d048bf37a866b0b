package timestamp

import (
	"strings"
	"time"
)

// A scanner takes the pieces of a time off the front of a text.
type scanner struct{ rest string }

// number takes up to most digits, and says how many there were.
func (s *scanner) number(most int) (n, digits int) {
	for text := s.rest[:min(most, len(s.rest))]; digits < len(text) && text[digits]-'0' <= 9; digits++ {
		n = n*10 + int(text[digits]-'0')
	}
	s.rest = s.rest[digits:]
	return n, digits
}

func (s *scanner) take(c byte) bool {
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// spaces takes white space, with the no-break kinds that formatted times contain.
func (s *scanner) spaces() {
	if s.rest != "" && (s.rest[0] <= ' ' || s.rest[0] >= 0x80) {
		s.rest = strings.TrimLeft(s.rest, " \t\u00a0\u202f")
	}
}

// word returns the letters that come next, and leaves them.
func (s *scanner) word() string {
	n := 0
	for n < len(s.rest) && (s.rest[n]|0x20)-'a' < 26 {
		n++
	}
	return s.rest[:n]
}

// name takes an English name or its start, of three letters or more, and returns its number from 1.
func (s *scanner) name(count int, spell func(int) string) int {
	word := s.word()
	for i := 1; i <= count && len(word) >= 3; i++ {
		if full := spell(i); len(word) <= len(full) && strings.EqualFold(word, full[:len(word)]) {
			s.rest = s.rest[len(word):]
			return i
		}
	}
	return 0
}

func (s *scanner) month() int {
	return s.name(12, func(i int) string { return time.Month(i).String() })
}

func (s *scanner) weekday() bool {
	return s.name(7, func(i int) string { return time.Weekday(i - 1).String() }) != 0
}

// nanos takes the digits of a fraction of a second.
func (s *scanner) nanos() (int, bool) {
	n, digits := s.number(9)
	_, s.rest = cutDigits(s.rest)
	return n * nanosInDigit[digits], digits > 0
}

// nanosInDigit is the worth of each decimal place of a second.
var nanosInDigit = [...]int{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1}

// fraction takes a decimal point or comma with its digits, if they come next.
func (s *scanner) fraction() int {
	if len(s.rest) < 2 || s.rest[0] != '.' && s.rest[0] != ',' || s.rest[1]-'0' > 9 {
		return 0
	}
	s.rest = s.rest[1:]
	n, _ := s.nanos()
	return n
}

// meridiem takes AM or PM, and returns the hour at which that half of the day starts.
func (s *scanner) meridiem() (start int, ok bool) {
	for _, spelling := range [...]string{"am", "pm", "a.m.", "p.m."} {
		if len(s.rest) >= len(spelling) && strings.EqualFold(s.rest[:len(spelling)], spelling) && len(s.word()) <= 2 {
			s.rest = s.rest[len(spelling):]
			if spelling[0] == 'p' {
				start = 12
			}
			return start, true
		}
	}
	return 0, false
}

// zone takes Z, UTC, an abbreviation, an offset, or several of them. An offset has the last word:
// some versions of mosquitto_sub write local time as Z+0100.
func (s *scanner) zone(c *civil) {
	s.zoneName(c)
	s.spaces()
	before := *s
	if sign := s.rest; s.take('+') || s.take('-') {
		hours, digits := s.number(2)
		s.take(':')
		minutes, more := s.number(2)
		if digits == 0 || more == 1 || !c.setOffset(sign[0], hours, minutes) {
			*s = before
			return
		}
		s.spaces()
		s.zoneName(c)
	}
	if n := len(s.rest); c.hasOffset && n > 1 && (s.rest[0] == '(' && s.rest[n-1] == ')' || s.rest[0] == '[' && s.rest[n-1] == ']') {
		s.rest = "" // the zone once more, by its full name
	}
}

func (s *scanner) zoneName(c *civil) {
	switch word := s.word(); {
	case word == "Z" || word == "z" || strings.EqualFold(word, "UTC") || strings.EqualFold(word, "GMT"):
		c.hasOffset = true
		s.rest = s.rest[len(word):]
	case len(word) >= 3 && len(word) <= 5:
		c.abbreviation = word
		s.rest = s.rest[len(word):]
	}
}

// fullYear reads a year of two digits as strptime does.
func fullYear(year int) int {
	if year < 69 {
		return 2000 + year
	}
	return 1900 + year
}
