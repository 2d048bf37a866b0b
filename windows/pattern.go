package windows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/internal/wire"
	"edged/stream"
)

// unjudged marks a reading that has the fields of no condition. A match steps over it.
const unjudged = -1

// patterns holds the settings of a pattern.
type patterns struct {
	*automaton
	conditions []stream.Expr
	names      []string
	mentioned  []string // the fields and tags of the conditions in use
	within     time.Duration
}

func readPattern(settings stream.Setting, spec *Spec) shape {
	c := &patterns{within: readPause(settings.Key("within"))}
	match, define := settings.Need("match", "low high+"), settings.Need("define", "{low: temp < 2, high: temp > 8}")
	for _, entry := range define.Entries() {
		c.names, c.conditions = append(c.names, entry.Name), append(c.conditions, entry.Value.Expr())
		if !given(entry.Value) {
			entry.Key.Fail("this name has no condition", "write one, such as temp > 8")
		}
	}
	var err error
	switch c.automaton, err = compilePattern(match.Text(), c.names); {
	case len(c.names) == 0:
		define.Fail("`define` names no condition", "write {NAME: EXPRESSION} for each name in `match`")
	case err != nil:
		match.Fail("this pattern cannot be read: "+err.Error(),
			"combine "+strings.Join(c.names, ", ")+" with spaces, |, *, +, ?, {n,m} and round brackets")
	}
	for i, condition := range c.conditions {
		if condition != nil && c.of[i] != 0 {
			c.mentioned = append(c.mentioned, condition.Names()...)
		}
	}
	open := func() machine {
		m := &pattern{patterns: c, held: buffer{plan: spec.plan}}
		m.recent = make([]outlook, len(c.follow))
		return m
	}
	return shape{open: open, varies: true, reach: c.within, summaries: 1, readings: maxHeld}
}

// An outlook is what some readings make of a match: the places it may go on at,
// and where it last could have ended, as the serial after that reading (zero if nowhere).
type outlook struct {
	next places
	end  int64
}

// gather is the outlook from any of some places, given that from each.
func gather(from places, each []outlook) (o outlook) {
	for place := range from.each() {
		o = outlook{o.next | each[place].next, max(o.end, each[place].end)}
	}
	return o
}

// A pattern finds leftmost, longest matches. It holds the readings from the oldest that may still start one;
// a reading's note is the places whose conditions it meets.
//
// When the oldest fails or grows too old, the next is not tried by reading on from it again. The readings are in
// two parts, as in a two-stack queue: older says what each reading of the older part makes of a match that starts
// with it, and recent what the rest make of a match at each place. So a reading is worked on twice at most.
type pattern struct {
	*patterns
	held   buffer
	older  []outlook // the oldest reading last
	recent []outlook

	spare []outlook
}

func (m *pattern) add(r *stream.Reading, out *output) error {
	var met places
	known := len(m.mentioned) == 0 || slices.ContainsFunc(m.mentioned, func(name string) bool { return valueIn(r, name).Kind != stream.None })
	for i, condition := range m.conditions {
		if m.of[i] == 0 || !known {
			continue
		}
		ok, err := satisfies(r, condition)
		if err != nil {
			return fmt.Errorf("condition %s: %w", m.names[i], err)
		}
		if ok {
			met |= m.of[i]
		}
	}
	if m.held.len() == maxHeld {
		out.capped(1)
		m.resolve(out)
		m.advance(r.Time, out)
	}
	switch {
	case m.held.len() == 0 && met&m.first == 0:
		out.outside(1)
	case known:
		m.held.keep(r, int64(met))
		m.step(met)
		m.advance(r.Time, out)
	default:
		m.held.keep(r, unjudged)
	}
	return nil
}

// step moves the matches of the recent part over the newest reading.
func (m *pattern) step(met places) {
	for i := range m.recent {
		o := &m.recent[i]
		at := o.next & met
		if o.next = 0; at&m.last != 0 {
			o.end = m.held.serial
		}
		for place := range at.each() {
			o.next |= m.follow[place]
		}
	}
}

// turn moves every reading into the older part, working backwards from the newest.
func (m *pattern) turn() {
	n := len(m.recent)
	for place := range m.recent {
		m.recent[place] = outlook{next: 1 << place}
	}
	m.spare = append(append(m.spare[:0], m.recent...), m.recent...)
	later, here := m.spare[:n], m.spare[n:]
	for i := m.held.len() - 1; i >= 0; i-- {
		k := &m.held.all()[i]
		if k.note == unjudged {
			m.older = append(m.older, outlook{})
			continue
		}
		clear(here)
		for place := range places(k.note).each() {
			if here[place] = gather(m.follow[place], later); m.last>>place&1 != 0 {
				here[place].end = max(here[place].end, k.serial+1)
			}
		}
		m.older = append(m.older, gather(m.first, here))
		later, here = here, later
	}
}

// oldest is the outlook of the match that starts with the oldest reading held.
func (m *pattern) oldest() outlook {
	if len(m.older) == 0 {
		m.turn()
	}
	start := m.older[len(m.older)-1]
	o := gather(start.next, m.recent)
	o.end = max(o.end, start.end)
	return o
}

// report emits the longest match so far from the oldest reading, and returns its number of readings.
func (m *pattern) report(out *output) int {
	n := int(m.oldest().end - m.held.front().serial)
	if n <= 0 {
		return 0
	}
	start := m.held.front().Time
	out.emit(window{time: start, start: start, end: m.held.all()[n-1].Time, summary: m.held.summary(n)})
	return n
}

// resolve ends the match from the oldest reading, or gives that reading up.
func (m *pattern) resolve(out *output) {
	n := m.report(out)
	if n == 0 {
		out.outside(1)
		n = 1
	}
	m.held.drop(n)
	m.older = m.older[:max(len(m.older)-n, 0)]
}

func (m *pattern) advance(to stream.Time, out *output) {
	for m.held.len() > 0 && (to >= m.due() || m.oldest().next == 0) {
		m.resolve(out)
	}
}

func (m *pattern) due() stream.Time { return expiry(m.earliest(), m.within).Add(1) }

func (m *pattern) earliest() stream.Time {
	if m.held.len() == 0 {
		return stream.Never
	}
	return m.held.front().Time
}

func (m *pattern) peek(out *output) {
	if m.held.len() > 0 {
		m.report(out)
	}
}

func (m *pattern) save(w *wire.Writer) { m.held.save(w) }

func (m *pattern) load(r *wire.Reader) {
	m.held.load(r)
	m.older = m.older[:0]
	for i, k := range m.held.all() {
		if k.note != unjudged && k.note>>len(m.follow) != 0 || k.serial != m.held.serial-int64(m.held.len()-i) {
			r.Fail()
		}
	}
}
