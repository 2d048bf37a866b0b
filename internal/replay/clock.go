package replay

import (
	"time"

	"edged/internal/recording"
	"edged/stream"
)

// A clock derives the gateway's two clocks from the times at which messages arrived.
type clock struct {
	wall, newest stream.Time
	up           time.Duration
	started      bool
}

// set reports whether the clock has moved. Running time passes only with a new highest arrival time,
// so that jitter adds none, and not at all when the recording machine's clock was evidently set.
func (c *clock) set(arrival stream.Time) bool {
	if arrival == recording.Untimed || c.started && arrival == c.wall {
		return false
	}
	switch step := arrival.Sub(c.newest); {
	case !c.started || step < -time.Minute || arrival.Plausible() && !c.newest.Plausible():
		c.newest = arrival
	case step > 0:
		const longest = 1 << 62
		c.newest, c.up = arrival, c.up+min(step, longest-c.up)
	}
	c.wall, c.started = arrival, true
	return true
}
