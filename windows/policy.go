package windows

import (
	"math"
	"slices"

	"edged/internal/wire"
	"edged/stream"
)

// A policy is the machine of a policy window with a trigger: a buffer, rules that evict from it,
// and a rule that says when to summarise it.
type policy struct {
	*policies
	held buffer
	// reported is the serial of the first reading that no result has had a chance to hold.
	reported int64
	// edge is when a clock trigger fires next, and idle how often it has fired since the last reading.
	edge, last stream.Time
	idle       int64
	// fired is the field of the reading at which a delta trigger last fired.
	fired stream.Value

	recent []stream.Value
}

func (m *policy) add(r *stream.Reading, out *output) error {
	fires, err := satisfies(r, m.when)
	if err != nil {
		return err
	}
	empties := m.jump.completes(m.held.serial)
	for _, punctuation := range m.punctuations {
		marked, err := satisfies(r, punctuation)
		if err != nil {
			return err
		}
		empties = empties || marked
	}
	m.evictByTime(r.Time, out)
	m.measure(r, out)
	for empties && m.held.len() > 0 {
		m.evict(0, out)
	}
	m.insert(r, out)
	if m.edge == stream.Never {
		m.edge = m.every.after(r.Time)
	}
	if m.last, m.idle = r.Time, 0; fires || m.every.completes(m.held.serial) {
		m.fire(r.Time, out)
	}
	return nil
}

// measure fires a delta trigger.
func (m *policy) measure(r *stream.Reading, out *output) {
	if m.distance.name == "" {
		return
	}
	switch x, ok := numberIn(r, m.distance.name); {
	case !ok:
	case m.fired.Kind == stream.None:
		m.fired = stream.NumberValue(x)
	case x-m.fired.Num > m.distance.delta:
		m.fired.Num = x
		m.fire(r.Time, out)
	}
}

func (m *policy) insert(r *stream.Reading, out *output) {
	m.held.keep(r, 0)
	for _, rule := range m.clauses {
		switch {
		case rule.newest > 0:
			m.evictFromGroup(rule, valueIn(r, rule.name), out)
		case rule.buckets > 0:
			m.evictBuckets(rule, out)
		default:
			m.evictBehind(rule, r, out)
		}
	}
	if m.count > 0 && int64(m.held.len()) > m.count {
		worst := 0
		for i := 1; m.rank != "" && i < m.held.len(); i++ {
			worst = m.worse(worst, i)
		}
		m.evict(worst, out)
	}
	if m.held.len() > maxHeld {
		out.capped(1)
		m.evict(0, out)
	}
}

// worse returns whichever of two readings `keep` gives up first. The older loses a tie.
func (m *policy) worse(older, newer int) int {
	score := func(i int) float64 {
		switch x, ok := numberIn(&m.held.all()[i].Reading, m.rank); {
		case !ok:
			return math.Inf(-1)
		case m.lowest:
			return -x
		default:
			return x
		}
	}
	if m.rank != "" && score(newer) < score(older) {
		return newer
	}
	return older
}

func (m *policy) evict(i int, out *output) {
	m.leave(&m.held.all()[i], out)
	m.held.remove(i)
}

func (m *policy) leave(k *kept, out *output) {
	if k.serial >= m.reported {
		out.outside(1)
	}
}

func (m *policy) evictByTime(now stream.Time, out *output) {
	oldest := stream.Dawn
	if m.age > 0 {
		oldest = now.Add(1 - m.age)
	}
	if m.floor != nil {
		oldest = max(oldest, m.floor(now))
	}
	for m.held.len() > 0 && m.held.front().Time < oldest {
		m.evict(0, out)
	}
}

func (m *policy) evictFromGroup(rule clause, group stream.Value, out *output) {
	members, worst := 0, 0
	for i := range m.held.all() {
		if valueIn(&m.held.all()[i].Reading, rule.name) != group {
			continue
		}
		if members++; members == 1 {
			worst = i
		}
		worst = m.worse(worst, i)
	}
	if members > rule.newest {
		m.evict(worst, out)
	}
}

func (m *policy) evictBuckets(rule clause, out *output) {
	m.recent = m.recent[:0]
	m.evictWhere(out, func(r *stream.Reading) (leaves, known bool) {
		v := valueIn(r, rule.name)
		switch {
		case v.Kind == stream.None:
			return false, false
		case len(m.recent) > 0 && m.recent[len(m.recent)-1] == v, slices.Contains(m.recent, v):
			return false, true
		case len(m.recent) == rule.buckets:
			return true, true
		}
		m.recent = append(m.recent, v)
		return false, true
	})
}

func (m *policy) evictBehind(rule clause, newest *stream.Reading, out *output) {
	if front, ok := numberIn(newest, rule.name); ok {
		m.evictWhere(out, func(r *stream.Reading) (leaves, known bool) {
			x, known := numberIn(r, rule.name)
			return front-x > rule.delta, known
		})
	}
}

// evictWhere asks about each reading, newest first. One that lacks the rule's field leaves once a newer one does.
func (m *policy) evictWhere(out *output, judge func(r *stream.Reading) (leaves, known bool)) {
	overtaken := false
	m.held.sift(func(k *kept) bool {
		leaves, known := judge(&k.Reading)
		if !known {
			leaves = overtaken
		}
		if leaves {
			overtaken = true
			m.leave(k, out)
		}
		return leaves
	})
}

func (m *policy) fire(now stream.Time, out *output) {
	if n := m.held.len(); n > 0 {
		out.emit(window{time: now, start: m.held.front().Time, end: now, summary: m.held.summary(n)})
	}
	m.reported = m.held.serial
}

func (m *policy) advance(to stream.Time, out *output) {
	for reached(m.edge, to) {
		// Readings that do not age out would keep the trigger firing for ever.
		if to == stream.Never && m.idle > 0 && m.age == 0 && m.floor == nil {
			return
		}
		m.evictByTime(m.edge-1, out)
		m.fire(m.edge, out)
		m.edge = m.every.after(m.edge)
		if m.idle++; m.held.len() == 0 {
			m.edge = stream.Never
		} else if m.idle > maxEmpty {
			out.capped(1)
			m.edge = stream.Never
		}
	}
}

func (m *policy) due() stream.Time { return m.edge }

// fresh reports whether a reading that is held is in no result yet.
func (m *policy) fresh() bool { return m.held.len() > 0 && m.reported < m.held.serial }

func (m *policy) earliest() stream.Time { return m.spec.nextEnd(m.edge, m.last, m.fresh()) }

func (m *policy) peek(out *output) {
	if end, ok := peekEnd(m.edge, m.last, m.fresh(), out); ok {
		out.emit(window{time: end, start: m.held.front().Time, end: end, summary: m.held.summary(m.held.len())})
	}
}

func (m *policy) save(w *wire.Writer) {
	m.held.save(w)
	w.Int(m.reported)
	w.Time(m.edge)
	w.Time(m.last)
	w.Int(m.idle)
	w.Value(m.fired)
}

func (m *policy) load(r *wire.Reader) {
	m.held.load(r)
	m.reported, m.edge, m.last, m.idle, m.fired = r.Int(), r.Time(), r.Time(), r.Int(), r.Value()
}
