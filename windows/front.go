package windows

import (
	"time"

	"edged/stream"
)

// A front is how far the sources of a series have come. With four fields it stays in registers.
type front struct {
	// slowest and fastest are the least and the greatest watermark.
	slowest, fastest stream.Time
	// running is the least lead at clock zero of those whose progress runs on; standing is the least lead of the rest.
	running, standing stream.Time
}

var noFront = front{stream.Never, stream.Dawn, stream.Never, stream.Never}

// silent is the watermark of the slowest source, silence included.
func (f front) silent(clock time.Duration) stream.Time {
	if f.slowest == stream.Never {
		return stream.Dawn
	}
	return min(f.running.Add(clock), f.standing)
}

// firm is how far an ordered window may move for good: on without a silent source, but never past the readings.
func (f front) firm(clock time.Duration) stream.Time { return min(f.silent(clock), f.fastest) }

// when is the clock at which silence will reach t.
func (f front) when(t stream.Time) time.Duration {
	switch {
	case t == stream.Never || f.slowest == stream.Never || f.standing < t:
		return forever
	case f.running == stream.Never:
		return 0
	}
	return t.Sub(f.running)
}

func (f front) join(o front) front {
	return front{min(f.slowest, o.slowest), max(f.fastest, o.fastest), min(f.running, o.running), min(f.standing, o.standing)}
}
