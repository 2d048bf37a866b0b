package stream

import (
	"strconv"
	"time"
)

// Unit is what a Span counts.
type Unit uint8

// The units of a span.
const (
	Nanoseconds Unit = iota // of elapsed time
	Days                    // of the calendar, which summer time may lengthen or shorten
	Weeks                   // of the calendar
	Months                  // of the calendar; a year is twelve
	Readings                // a count, not a time
)

// A Span is a duration, a stretch of the calendar or a count of readings. The zero Span is absent.
type Span struct {
	N    int64 // how many of Unit
	Unit Unit
}

// Duration returns the usual length of s, with a month taken as 31 days and a year as 366. It is zero for a count.
func (s Span) Duration() time.Duration {
	const day = 24 * time.Hour
	n := time.Duration(s.N)
	switch s.Unit {
	case Nanoseconds:
		return n
	case Days:
		return n * day
	case Weeks:
		return n * 7 * day
	case Months:
		return n/12*366*day + n%12*31*day
	default:
		return 0
	}
}

// String spells s in the largest unit that fits exactly, as in 90s, 64m, 1mo or 3 readings.
func (s Span) String() string {
	spell := func(per int64, unit string) string { return strconv.FormatInt(s.N/per, 10) + unit }
	switch {
	case s.Unit == Readings && s.N == 1:
		return "1 reading"
	case s.Unit == Readings:
		return spell(1, " readings")
	case s.Unit == Months && s.N%12 == 0:
		return spell(12, "y")
	case s.Unit != Nanoseconds:
		return spell(1, [...]string{Days: "d", Weeks: "w", Months: "mo"}[s.Unit])
	case s.N == 0:
		return "0s"
	}
	for i, unit := range [...]time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond, time.Microsecond} {
		if s.N%int64(unit) == 0 {
			return spell(int64(unit), [...]string{"h", "m", "s", "ms", "us"}[i])
		}
	}
	return spell(1, "ns")
}
