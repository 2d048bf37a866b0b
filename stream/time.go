package stream

import (
	"math"
	"time"
)

// Time is an instant, in nanoseconds since the Unix epoch.
type Time int64

// Dawn is before every instant and Never is after every instant.
const (
	Dawn  Time = math.MinInt64
	Never Time = math.MaxInt64
)

// TimeOf converts t, which must lie between the years 1678 and 2262.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// UTC converts t to the standard library's form.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// String spells t as RFC 3339 in UTC, with as many decimals as it needs.
func (t Time) String() string { return t.UTC().Format(time.RFC3339Nano) }

// Add moves t by d. It saturates, and Dawn and Never stay what they are.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d)
	switch {
	case t == Dawn || t == Never:
		return t
	case d > 0 && sum < t:
		return Never
	case d < 0 && sum > t:
		return Dawn
	}
	return sum
}

// Sub returns t − u. It saturates.
func (t Time) Sub(u Time) time.Duration {
	d := time.Duration(t - u)
	switch {
	case t > u && d < 0:
		return math.MaxInt64
	case t < u && d >= 0:
		return math.MinInt64
	}
	return d
}

// Plausible reports whether a clock that shows t has been set: t is in 2000 or later.
func (t Time) Plausible() bool { return t >= 946_684_800*Time(time.Second) }
