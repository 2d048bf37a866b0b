package windows

import (
	"fmt"
	"math"
	"time"
	"unicode"

	"edged/internal/wire"
	"edged/stream"
)

// longestLife is the most that a reading may give as its own lifetime.
const longestLife = 366 * 24 * time.Hour

// lifetimes says how long a reading lives: a fixed time, or what one of its fields says.
type lifetimes struct {
	fixed time.Duration
	field string
}

func readSnapshot(settings stream.Setting, spec *Spec) shape {
	lifetime := settings.Need("lifetime", "1m")
	var c lifetimes
	s := shape{varies: true, summaries: 1 + maxHeld/batchSize, readings: maxHeld}
	if text := []rune(lifetime.Text()); len(text) > 0 && (unicode.IsLetter(text[0]) || text[0] == '_') {
		c.field = string(text)
		s.fields, s.reach = []string{c.field}, longestLife
	} else {
		c.fixed = readPause(lifetime)
		s.reach = c.fixed
	}
	s.open = func() machine { return &snapshot{lifetimes: c, alive: buffer{plan: spec.plan}, death: stream.Never} }
	return s
}

// of is the lifetime of r. A field gives it in seconds or as a duration; without the field it is zero.
func (c lifetimes) of(r *stream.Reading) (time.Duration, error) {
	if c.field == "" {
		return c.fixed, nil
	}
	v := r.Fields.Get(c.field)
	seconds := v.Num
	if v.Kind == stream.Text {
		seconds = -1
		if d, err := time.ParseDuration(v.Text); err == nil {
			seconds = d.Seconds()
		}
	}
	if seconds < 0 || seconds > longestLife.Seconds() {
		return 0, fmt.Errorf("%s is %.40q, which is no lifetime: it must be seconds or a duration such as 90s, from zero to a year", c.field, v.String())
	}
	return time.Duration(math.Round(seconds * float64(time.Second))), nil
}

// A snapshot emits a window for each stretch in which no reading is born or dies. A reading's note is its death.
type snapshot struct {
	lifetimes
	alive        buffer
	start, death stream.Time // the latest birth or death, and the next death
}

func (m *snapshot) add(r *stream.Reading, out *output) error {
	life, err := m.of(r)
	if err != nil {
		return err
	}
	if life == 0 {
		out.outside(1)
		return nil
	}
	m.cut(r.Time, out)
	if m.alive.len() == maxHeld {
		out.capped(1)
		m.alive.drop(1)
		m.bury(r.Time)
	}
	m.alive.keep(r, int64(r.Time.Add(life)))
	m.death = min(m.death, r.Time.Add(life))
	return nil
}

func (m *snapshot) cut(at stream.Time, out *output) {
	if at > m.start {
		m.report(at, out)
	}
	m.start = at
}

func (m *snapshot) report(end stream.Time, out *output) {
	if n := m.alive.len(); n > 0 {
		out.emit(window{time: m.start, start: m.start, end: end, summary: m.alive.summary(n)})
	}
}

// bury removes the readings that are dead by now, and finds the next death.
func (m *snapshot) bury(now stream.Time) {
	m.death = stream.Never
	if m.field != "" {
		m.alive.sift(func(k *kept) bool {
			if stream.Time(k.note) > now {
				m.death = min(m.death, stream.Time(k.note))
			}
			return stream.Time(k.note) <= now
		})
		return
	}
	for ; m.alive.len() > 0; m.alive.drop(1) { // With one lifetime for all, they die in order.
		if death := stream.Time(m.alive.front().note); death > now {
			m.death = death
			return
		}
	}
}

func (m *snapshot) advance(to stream.Time, out *output) {
	for reached(m.death, to) {
		m.cut(m.death, out)
		m.bury(m.death)
	}
}

func (m *snapshot) due() stream.Time { return m.death }

func (m *snapshot) earliest() stream.Time {
	if m.alive.len() == 0 {
		return stream.Never
	}
	return m.start
}

func (m *snapshot) peek(out *output) { m.report(m.death, out) }

func (m *snapshot) save(w *wire.Writer) {
	w.Time(m.start)
	w.Time(m.death)
	m.alive.save(w)
}

func (m *snapshot) load(r *wire.Reader) {
	m.start, m.death = r.Time(), r.Time()
	m.alive.load(r)
}
