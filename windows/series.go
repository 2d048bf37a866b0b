package windows

import (
	"math"
	"time"

	"edged/internal/wire"
	"edged/stream"
)

// forever is the clock at which nothing is due.
const forever = time.Duration(math.MaxInt64)

// later is clock + d. It saturates.
func later(clock, d time.Duration) time.Duration { return time.Duration(stream.Time(clock).Add(d)) }

// A body holds the windows of a series: *aligned or *ordered.
type body interface {
	// take counts or refuses a reading. replaces says that it is a new revision of another pipeline's result.
	take(d *Driver, src *source, r *stream.Reading, replaces bool)
	// move emits what the sources' progress has closed. With silence it also looks at the clock.
	move(d *Driver, silence bool)
	// due is the clock at which move has something to do.
	due(d *Driver) time.Duration
	// peek emits the open windows that a mode from peeking on calls for.
	peek(d *Driver, how mode)
	// stop takes in all that is waiting. With timeEnds it closes all that time can close.
	stop(d *Driver, timeEnds bool)
	// restart closes every window and begins again at t. The clock had run to ahead.
	restart(d *Driver, t, ahead stream.Time)
	// progress reports on the windows of one level.
	progress(d *Driver, level int) Progress
	// idle reports whether nothing would be lost by forgetting the series.
	idle() bool
	// levels returns the slices of aligned windows.
	levels() []panes
	save(w *wire.Writer, series stream.Tags, base stream.Time)
	load(d *Driver, r *wire.Reader, series stream.Tags, base stream.Time)
}

// A Series is the state of one pipeline for one set of tags. A Driver works on it.
type Series struct {
	tags    stream.Tags
	sources sources
	body    body
	delays  *delays
	// heard is the clock at the last news from any source.
	heard time.Duration
	// believeAt and peekAt are the clock at which a suspect and the next partial results are due.
	believeAt, peekAt time.Duration
	// emitted and revision are the highest end and revision of any result so far.
	emitted  stream.Time
	revision uint32
	rewound  *rewound
}

// Emitted is the latest end of any of the series' results.
func (s *Series) Emitted() stream.Time { return s.emitted }

// slack is the series' slack as a time.
func (s *Series) slack(sp *Spec) time.Duration {
	if sp.slack.auto && s.delays != nil {
		return s.delays.slack()
	}
	return sp.slack.time
}

// Save appends a series' stored form to b.
func (d *Driver) Save(b []byte, s *Series) []byte {
	w := &d.saver
	w.B = b
	// Times are stored as distances from a round one nearby.
	var base stream.Time
	if len(s.sources.list) > 0 && s.sources.list[0].newest != stream.Dawn {
		base = s.sources.list[0].newest / stream.Time(time.Second)
	}
	w.Int(int64(base))
	base *= stream.Time(time.Second)

	s.sources.save(w, s.tags, base)
	w.Int(int64(s.heard - s.sources.quietest().heard))
	putNear(w, stream.Time(s.believeAt), 0)
	putNear(w, stream.Time(s.peekAt), 0)
	putNear(w, s.emitted, base)
	w.Uint(uint64(s.revision)<<2 | bit(s.delays != nil)<<1 | bit(s.rewound != nil))
	if s.delays != nil {
		s.delays.save(w)
	}
	if s.rewound != nil {
		w.Time(s.rewound.until)
		w.Uint(uint64(s.rewound.revision))
	}
	s.body.save(w, s.tags, base)
	b, w.B = w.B, nil
	return b
}

// Load reads a series from its stored form. It keeps tags, which must not be lent.
func (d *Driver) Load(tags stream.Tags, stored []byte) (*Series, error) {
	s := d.New(tags, stream.Dawn)
	r := &d.reader
	*r = wire.Reader{B: stored}
	base := stream.Time(r.Int()) * stream.Time(time.Second)

	s.sources.load(r, tags, base, len(d.spec.from))
	s.heard = time.Duration(r.Int()) + s.sources.quietest().heard
	s.believeAt, s.peekAt = time.Duration(getNear(r, 0)), time.Duration(getNear(r, 0))
	s.emitted = getNear(r, base)
	flags := r.Uint()
	s.revision = uint32(flags >> 2)
	if flags&2 != 0 {
		s.delays = new(delays)
		s.delays.load(r)
	}
	if flags&1 != 0 {
		s.rewound = &rewound{until: r.Time(), revision: uint32(r.Uint())}
	}
	s.body.load(d, r, tags, base)
	if len(r.B) > 0 {
		r.Fail()
	}
	return s, r.Err()
}
