package web

import (
	"sync"
	"time"

	"edged/stream"
)

// A Monitor watches the traffic for taps, charts and the rate of intake. There
// is one for the life of the process. Its methods never wait for a client, and what they are given is lent.
type Monitor struct {
	now  func() time.Time
	pace pace

	mu      sync.Mutex
	taps    []*tap
	recent  recent
	streaks map[place]*streak
}

// A place is an input, a pipeline or a sink.
type place struct {
	stage stream.Stage
	name  string
}

// A streak is a run of rejects at one place, with no pause as long as lately.
type streak struct {
	count       int64
	first, last time.Time
	reason      string // of the last
}

// lately is how long a reject weighs on the verdict.
const lately = 10 * time.Minute

// NewMonitor returns a monitor that has seen nothing.
func NewMonitor() *Monitor { return newMonitor(time.Now) }

func newMonitor(now func() time.Time) *Monitor {
	return &Monitor{now: now, pace: pace{start: now()}, streaks: map[place]*streak{}}
}

// Reading notes a reading of the named input.
func (m *Monitor) Reading(input string, r *stream.Reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.recent.find(input, r.Tags, false); t != nil {
		t.add(point{time: r.Time, start: r.Time, end: r.Time}, r.Fields)
	}
	for _, t := range m.taps {
		if t.wants(TapReadings, input, r.Tags) && t.reserve(weigh(r.Tags, r.Fields)) {
			t.send(readingOf(input, r))
		}
	}
}

// Result notes a result.
func (m *Monitor) Result(r *stream.Result) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.recent.find(r.Pipeline, r.Tags, true); t != nil {
		change, _ := r.Fields.Get("change").Float()
		t.add(point{time: r.Time, start: r.Start, end: r.End, revision: r.Revision, partial: r.Status == stream.Partial, change: change != 0}, r.Fields)
	}
	for _, t := range m.taps {
		if t.wants(TapResults, r.Pipeline, r.Tags) && t.reserve(weigh(r.Tags, r.Fields)) {
			t.send(resultOf(r))
		}
	}
}

// Reject notes something that was refused.
func (m *Monitor) Reject(r *stream.Reject) {
	now := m.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	run := m.streaks[place{r.Stage, r.Name}]
	if run == nil || now.Sub(run.last) > lately {
		run = &streak{first: now}
		m.streaks[place{r.Stage, r.Name}] = run
	}
	run.count, run.last, run.reason = run.count+1, now, r.Reason
	var about stream.Reading
	if r.Reading != nil {
		about = *r.Reading
	}
	for _, t := range m.taps {
		if t.wants(TapRejects, r.Name, about.Tags) && t.reserve(len(r.Payload)+weigh(about.Tags, about.Fields)) {
			t.send(rejectOf(r, len(r.Payload)))
		}
	}
}

// Commit notes a synced batch of messages. full names the broker that had in_flight messages unacknowledged, if one had.
func (m *Monitor) Commit(messages int, took time.Duration, full string) {
	m.pace.record(m.now(), messages, took, full)
}

// ongoing returns the streaks that are still going on.
func (m *Monitor) ongoing() map[place]streak {
	now := m.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	runs := map[place]streak{}
	for at, run := range m.streaks {
		if now.Sub(run.last) > lately {
			delete(m.streaks, at)
		} else {
			runs[at] = *run
		}
	}
	return runs
}
