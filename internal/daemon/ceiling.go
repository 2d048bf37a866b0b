package daemon

import "time"

// A ceiling finds out that a broker stops sending before in_flight messages are
// unacknowledged. Left alone, edged and that broker would wait for each other
// in every interval, while the broker's queue overflowed.
//
// The sign is batch after batch of one size, each complete just after the
// acknowledgement before it. Devices that send in step could look like that
// too, so it is believed only if it goes on when the batches are committed early.
type ceiling struct {
	size   int // of the batches in the streak
	streak int
}

const (
	suspectedAfter = 2 // batches
	believedAfter  = 6
	// promptly is how soon a broker that was only waiting has sent its next batch.
	promptly = 200 * time.Millisecond
)

// reached reports whether the broker is probably waiting, now that it has sent count messages.
func (c *ceiling) reached(count int) bool { return c.streak >= suspectedAfter && count == c.size }

// sealed notes the end of a batch that took so long to fill, and reports whether that settles the matter.
// At full messages it was edged that ended the batch.
func (c *ceiling) sealed(count int, took time.Duration, full int) (found bool) {
	switch {
	case c.streak >= believedAfter && count <= c.size:
		return false
	case count == 0 || count >= full || took > promptly:
		c.streak = 0
	case count == c.size:
		c.streak++
	default:
		c.size, c.streak = count, 1
	}
	return c.streak == believedAfter
}
