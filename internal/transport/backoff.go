package transport

import (
	"math/rand/v2"
	"time"
)

// Backoff is how long to wait after so many failures in a row: it doubles from
// a quarter of a second up to longest, with jitter so that a fleet does not return as one.
func Backoff(failures int, longest time.Duration) time.Duration {
	wait := min(250*time.Millisecond<<min(max(failures, 1)-1, 20), longest)
	return wait/2 + rand.N(wait/2+1)
}

// SinkDelay is how long to leave a sink alone after so many failures in a row, if it asked for that long or for nothing.
func SinkDelay(failures int, asked time.Duration) time.Duration {
	if asked > 0 {
		return asked + Backoff(1, time.Second)
	}
	return Backoff(failures, 30*time.Second)
}
