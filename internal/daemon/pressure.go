package daemon

import "time"

const (
	// pressingGap is the time between messages below which a broker's default queue of 1,000 lasts under 100 ms.
	pressingGap = 100 * time.Microsecond
	// leastEarly keeps small flights whole, since each commit costs a sync.
	leastEarly = 100
)

// halfFlight is the number of messages at which a commit may come early.
func halfFlight(inFlight int) int { return max(inFlight/2, leastEarly) }

// pressed reports whether to commit count messages that came in the time since the last commit began, on a disk that takes so long to sync.
//
// A broker with a whole flight unacknowledged sends nothing while we sync, and under a heavy
// load never makes that up: its queue grows with each commit until it drops messages. With half
// a flight committed at a time, the other half keeps coming. That doubles the syncs, so it is
// done only at a high rate, and only if the disk has the time.
func pressed(count, inFlight int, since, sync time.Duration) bool {
	return count >= halfFlight(inFlight) && since < time.Duration(count)*pressingGap && since > 2*sync
}
