package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"edged/stream"
)

const (
	sec   = stream.Time(time.Second)
	slack = 4 * sec
	// origin is 2026-03-14T00:00:00Z.
	origin = 1_773_446_400 * sec
	// grain is coarse so that readings often share a time or fall on an edge.
	grain = sec / 4
)

// A reading is what a simulated sensor measured. Every one has n, which no other has,
// so a sum of n tells which readings are in a window. Now and then the other fields are missing.
type reading struct {
	input, site, device string
	time, arrival       stream.Time
	fields              map[string]float64
}

func (r reading) has(field string) bool {
	_, ok := r.fields[field]
	return ok
}

func (r reading) v() float64 { return r.fields["v"] }

// fieldNames are all the fields that a reading may have.
var fieldNames = []string{"batch", "event", "job", "km", "meter", "n", "ttl", "v"}

func (r reading) payload() []byte {
	b := strconv.AppendInt(append(make([]byte, 0, 128), `{"ts":`...), int64(r.time/stream.Time(time.Millisecond)), 10)
	for _, name := range fieldNames {
		if x, ok := r.fields[name]; ok {
			b = strconv.AppendFloat(append(append(append(b, `,"`...), name...), `":`...), x, 'f', -1, 64)
		}
	}
	return append(b, '}')
}

// A world is the readings of one run, in the order of their arrival.
type world []reading

// newWorld makes a number of readings for each device and input. delay gives each one's time in transit.
func newWorld(rng *rand.Rand, inputs []string, devices, each int, delay func() stream.Time) world {
	var w world
	for device := range devices {
		for _, input := range inputs {
			s := sensor{now: origin + stream.Time(rng.IntN(40))*grain, level: 20, meter: 100, batch: 1}
			for i := range each {
				r := s.next(rng)
				if i == each-1 { // The last reading ends every threshold frame.
					r.time += grain
					maps.Copy(r.fields, map[string]float64{"v": 20, "km": s.km, "meter": s.meter, "batch": s.batch, "job": 0, "event": 7, "ttl": 1})
				}
				r.input, r.site, r.device = input, fmt.Sprint("s", device%2), fmt.Sprint("d", device)
				r.fields["n"], r.arrival = float64(len(w)+1), r.time+delay()
				w = append(w, r)
			}
		}
	}
	slices.SortStableFunc(w, func(a, b reading) int { return cmp.Compare(a.arrival, b.arrival) })
	return w
}

type sensor struct {
	now                     stream.Time
	level, km, meter, batch float64
}

func (s *sensor) next(rng *rand.Rand) reading {
	before := s.now
	s.now += stream.Time(rng.IntN(8)) * grain
	if rng.IntN(25) == 0 {
		s.now += stream.Time(rng.IntN(160)) * grain
	}
	if rng.IntN(30) == 0 {
		s.level = float64(10 + rng.IntN(21))
	}
	if s.now > before { // Readings with one time arrive in any order, and these must never go back.
		s.km += float64(rng.IntN(10)) / 4
		s.meter += float64(rng.IntN(12)) / 4
		s.batch += float64(rng.IntN(4) / 3)
	}
	if rng.IntN(15) == 0 {
		return reading{time: s.now, fields: map[string]float64{}}
	}
	return reading{time: s.now, fields: map[string]float64{
		"v": s.level + float64(rng.IntN(33)-16)/4, "km": s.km, "meter": s.meter, "batch": s.batch,
		"job": float64(rng.IntN(3)), "event": float64(rng.IntN(8)), "ttl": float64(rng.IntN(30)) / 4,
	}}
}

// A step is a message, or just time passing if it has no topic.
type step struct {
	at      stream.Time
	topic   string
	payload []byte
}

// horizon is the time up to which results are compared: clock triggers would go on for ever.
func (w world) horizon() stream.Time { return w[len(w)-1].arrival + 90*sec }

// steps are the messages with some ticks between them, and a last tick well past the horizon.
func (w world) steps(rng *rand.Rand) []step {
	var steps []step
	before := w[0].arrival
	for _, r := range w {
		if rng.IntN(3) == 0 {
			steps = append(steps, step{at: before + (r.arrival-before)/2})
		}
		steps, before = append(steps, step{r.arrival, r.input + "/" + r.site + "/" + r.device, r.payload()}), r.arrival
	}
	return append(steps, step{at: w.horizon() + 60*sec})
}

// A series is the readings with one set of tags, sorted by time. Equal times keep their order of arrival.
type series []reading

func (w world) series(bySite bool) map[stream.Tags]series {
	all := map[stream.Tags]series{}
	for _, r := range w {
		tags := []stream.Tag{{Name: "site", Value: r.site}}
		if !bySite {
			tags = append(tags, stream.Tag{Name: "device", Value: r.device})
		}
		key := stream.NewTags(tags...)
		all[key] = append(all[key], r)
	}
	for _, s := range all {
		slices.SortStableFunc(s, func(a, b reading) int { return cmp.Compare(a.time, b.time) })
	}
	return all
}

func (s series) where(keep func(reading) bool) series {
	var kept series
	for _, r := range s {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

// between is the readings from one time up to, but without, another.
func (s series) between(from, to stream.Time) series {
	return s.where(func(r reading) bool { return from <= r.time && r.time < to })
}

func (s series) with(field string) series {
	return s.where(func(r reading) bool { return r.has(field) })
}

func (s series) values(field string) []float64 {
	var values []float64
	for _, r := range s.with(field) {
		values = append(values, r.fields[field])
	}
	return values
}

func (s series) last() reading { return s[len(s)-1] }
