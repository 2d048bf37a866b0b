package windows

import (
	"time"

	"edged/stream"
)

// expiry is t + d, or stream.Never if there is no d.
func expiry(t stream.Time, d time.Duration) stream.Time {
	if d == 0 {
		return stream.Never
	}
	return t.Add(d)
}

// reached reports whether time, at to, has come to a deadline. Not even the end of input reaches stream.Never.
func reached(deadline, to stream.Time) bool { return deadline <= to && deadline != stream.Never }

// peekEnd dates a partial result of a window whose time is its end: at its edge, or at its last
// reading if no clock will close it. Such a window has a new time with each reading, so
// `partial: once` could not keep to once, and shows nothing. fresh says that there is news.
func peekEnd(edge, last stream.Time, fresh bool, out *output) (end stream.Time, ok bool) {
	if edge != stream.Never {
		return edge, fresh
	}
	return last, fresh && (out.mode != peeking || !out.driver.spec.once)
}

// nextEnd is the earliest time that such a window may carry, partial results included.
func (sp *Spec) nextEnd(edge, last stream.Time, fresh bool) stream.Time {
	if edge == stream.Never && fresh && sp.partial > 0 {
		return last
	}
	return edge
}
