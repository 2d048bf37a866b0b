package windows

import (
	"math"
	"slices"

	"edged/stream"
	"edged/synopsis"
)

const (
	adwinWidth  = 5  // buckets of one size
	adwinStride = 32 // readings from one test to the next
	adwinSide   = 7  // readings that a boundary needs on each side
	adwinLevels = 40 // sizes of bucket that hold 5 × 10¹² readings
)

// adapting holds the settings of an adaptive window (Bifet and Gavaldà's ADWIN).
type adapting struct {
	spec             *Spec
	field, previous  string
	delta, minChange float64
	textbook         bool
	every            cadence
}

func readAdwin(settings stream.Setting, spec *Spec) shape {
	c := &adapting{
		spec: spec, field: readField(settings), delta: 0.002,
		minChange: readMargin(settings.Key("min_change")),
		textbook:  settings.Key("textbook").Bool(),
		every:     newCadence(settings.Key("every").Span(), spec.zone),
	}
	c.previous = c.field + "_previous"
	if delta := settings.Key("delta"); given(delta) {
		if c.delta = delta.Number(); c.delta <= 0 || c.delta >= 1 {
			delta.Fail("`delta` is the chance of a false alarm, so it lies between 0 and 1",
				"write a value such as 0.002; to ignore small changes use `min_change`")
		}
	}
	open := func() machine { return &adwin{adapting: c, edge: stream.Never} }
	return shape{open: open, fields: []string{c.field}, varies: true, reach: c.every.period, summaries: adwinWidth * adwinLevels}
}

// A bucket is a power of two of consecutive readings.
type bucket struct {
	spread
	start   stream.Time
	summary *synopsis.Summary
}

// An adwin is the machine of adapting: an exponential histogram of the readings since the last change.
type adwin struct {
	*adapting
	buckets    []bucket // oldest, and so largest, first
	taken      int64
	edge, last stream.Time // when `every` is due next, and the latest reading
	fresh      bool        // some reading is in no result yet

	spares pile[*synopsis.Summary]
	extra  stream.Fields
}

func (m *adwin) add(r *stream.Reading, out *output) error {
	x, ok := numberIn(r, m.field)
	if !ok && len(m.buckets) == 0 {
		out.outside(1)
		return nil
	}
	if !m.fresh {
		m.edge = m.every.after(r.Time)
	}
	m.last, m.fresh = r.Time, true
	if !ok {
		m.buckets[len(m.buckets)-1].summary.Add(r)
		return nil
	}
	m.insert(x, r)
	m.taken++
	var dropped spread
	if m.taken%adwinStride == 0 {
		dropped = m.shrink()
	}
	if dropped.n > 0 || m.every.completes(m.taken) {
		m.report(r.Time, dropped, out)
		m.fresh = m.edge != stream.Never
	}
	return nil
}

// insert adds a bucket of one, and merges the two oldest of any size that then has a bucket too many.
func (m *adwin) insert(x float64, r *stream.Reading) {
	summary := emptySummary(&m.spares, m.spec.plan)
	summary.Add(r)
	m.buckets = append(m.buckets, bucket{spreadOf(x), r.Time, summary})
	for i := len(m.buckets) - 1 - adwinWidth; i >= 0 && m.buckets[i].n == m.buckets[i+adwinWidth].n; i -= adwinWidth {
		older, newer := &m.buckets[i], &m.buckets[i+1]
		older.spread = older.plus(newer.spread)
		older.summary.Merge(newer.summary)
		m.spares.put(newer.summary)
		m.buckets = slices.Delete(m.buckets, i+1, i+2)
	}
}

// shrink drops buckets until no boundary shows a change, and returns what it dropped.
func (m *adwin) shrink() (dropped spread) {
	for n := m.stale(); n > 0; n = m.stale() {
		for _, b := range m.buckets[:n] {
			dropped = dropped.plus(b.spread)
			m.spares.put(b.summary)
		}
		m.buckets = slices.Delete(m.buckets, 0, n)
	}
	return dropped
}

// stale is the number of oldest buckets that the test gives up.
func (m *adwin) stale() int {
	var all spread
	for i := range m.buckets {
		all = all.plus(m.buckets[i].spread)
	}
	variance, reach := all.squares/all.n, all.high-all.low
	if m.textbook {
		reach = 1
	} else if reach == 0 {
		return 0
	}
	d := math.Log(2 * math.Log(all.n) / m.delta)
	// surplus is the sum of the older side's distances from the mean, which the newer side mirrors.
	var older, surplus float64
	best, highest := 0, 1.0
	for i := range m.buckets {
		b := &m.buckets[i]
		older, surplus = older+b.n, surplus+b.n*(b.mean-all.mean)
		newer := all.n - older
		if older < adwinSide || newer < adwinSide {
			continue
		}
		r := 1/(older-4) + 1/(newer-4)
		bound := math.Sqrt(2*r*variance*d) + 2.0/3*d*r*reach + m.minChange
		if ratio := math.Abs(surplus/older+surplus/newer) / bound; ratio > highest {
			best, highest = i+1, ratio
		}
	}
	if m.textbook {
		return min(best, 1)
	}
	return best
}

func (m *adwin) report(end stream.Time, dropped spread, out *output) {
	total := emptySummary(&m.spares, m.spec.plan)
	for i := range m.buckets {
		total.Merge(m.buckets[i].summary)
	}
	m.extra = m.extra[:0].Set("change", stream.BoolValue(dropped.n > 0))
	if dropped.n > 0 {
		m.extra = m.extra.Set(m.previous, stream.NumberValue(dropped.mean))
	}
	out.emit(window{time: end, start: m.buckets[0].start, end: end, summary: total, fields: m.extra})
	m.spares.put(total)
}

func (m *adwin) advance(to stream.Time, out *output) {
	if reached(m.edge, to) {
		m.report(m.edge, spread{}, out)
		m.edge, m.fresh = stream.Never, false
	}
}

func (m *adwin) due() stream.Time { return m.edge }

func (m *adwin) earliest() stream.Time { return m.spec.nextEnd(m.edge, m.last, m.fresh) }

func (m *adwin) peek(out *output) {
	if end, ok := peekEnd(m.edge, m.last, m.fresh, out); ok {
		m.report(end, spread{}, out)
	}
}
