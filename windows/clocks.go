package windows

import (
	"fmt"
	"time"

	"edged/internal/wire"
	"edged/stream"
)

// clockTolerance is how far a device's clock may be from the gateway's before it is doubted.
const clockTolerance = time.Minute

// A suspect is a reading whose time is doubted until its source's next reading bears it out.
type suspect struct {
	reading stream.Reading
	// back says that it seems to come from a clock that was put back. Otherwise it is ahead.
	back bool
	// due is when a reading that is ahead counts without a next one.
	due time.Duration
}

// doubt takes a reading from source number i, holding it if its time is hard to believe.
func (d *Driver) doubt(i int, r *stream.Reading) {
	s := d.series
	src := &s.sources.list[i]
	if held := src.suspect; held != nil {
		switch {
		case held.back && d.putBack(src, r.Time):
			d.restart(i, min(held.reading.Time, r.Time))
			d.believe(i)
		case held.back:
			d.believe(i)
		case r.Time >= held.reading.Time.Add(-s.slack(d.spec)):
			d.believe(i)
			d.admit(i, r)
			return
		default:
			d.release(i)
			d.refuse(&held.reading, Refused, fmt.Sprintf("its time is %s ahead of its source's next reading: check the device's clock",
				roughly(held.reading.Time.Sub(r.Time))))
		}
	}
	switch {
	case d.farAhead(src, r.Time):
		d.hold(i, &suspect{reading: r.Clone(), due: later(d.now.Clock, r.Time.Sub(d.now.Wall))})
	case d.putBack(src, r.Time):
		d.hold(i, &suspect{reading: r.Clone(), back: true, due: forever})
	default:
		d.admit(i, r)
	}
}

// farAhead reports whether t is well ahead of both the gateway's clock and a source's progress, silence included.
func (d *Driver) farAhead(src *source, t stream.Time) bool {
	return t > max(d.now.Wall, src.newest.Add(d.now.Clock-src.heard)).Add(clockTolerance) && d.now.Wall.Plausible()
}

// putBack reports whether t looks as if a clock that ran ahead had been corrected.
func (d *Driver) putBack(src *source, t stream.Time) bool {
	return t < src.watermark && src.newest > d.now.Wall.Add(clockTolerance) && t.Sub(d.now.Wall).Abs() <= clockTolerance
}

func (d *Driver) hold(i int, held *suspect) {
	s := d.series
	s.sources.list[i].suspect = held
	s.believeAt = min(s.believeAt, held.due)
	d.host.Count(Doubted, 1)
}

// release stops holding the suspect of source number i, and returns it.
func (d *Driver) release(i int) *stream.Reading {
	s := d.series
	held := s.sources.list[i].suspect
	s.sources.list[i].suspect, s.believeAt = nil, forever
	for j := range s.sources.list {
		if other := s.sources.list[j].suspect; other != nil {
			s.believeAt = min(s.believeAt, other.due)
		}
	}
	d.host.Count(Doubted, -1)
	return &held.reading
}

func (d *Driver) believe(i int) { d.admit(i, d.release(i)) }

// believeDue takes every suspect whose time has come by clock.
func (d *Driver) believeDue(clock time.Duration) {
	for i := range d.series.sources.list {
		if held := d.series.sources.list[i].suspect; held != nil && held.due <= clock {
			d.believe(i)
		}
	}
}

// restart begins the progress of source number i again at t. If the series was
// following that source into the future, its windows close and start again too.
func (d *Driver) restart(i int, t stream.Time) {
	s := d.series
	ahead := s.sources.front.slowest
	src := &s.sources.list[i]
	src.newest, src.watermark, src.lead, src.recent = stream.Dawn, stream.Dawn, stream.Dawn, nil
	s.sources.changed(i)
	d.host.Count(Corrected, 1)
	if len(s.sources.list) > 1 && ahead <= d.now.Wall.Add(clockTolerance) {
		return
	}
	s.body.restart(d, t, ahead)
	s.rewound = &rewound{until: s.emitted, revision: s.revision + 1}
	d.host.Rewind(t)
}

// rewound remembers what a series emitted under a wrong clock, so that new results replace it.
type rewound struct {
	until    stream.Time
	revision uint32
}

func (s *suspect) save(w *wire.Writer) {
	w.Reading(&s.reading)
	w.Bool(s.back)
	w.Int(int64(s.due))
}

func loadSuspect(r *wire.Reader) *suspect {
	return &suspect{reading: r.Reading(), back: r.Bool(), due: time.Duration(r.Int())}
}

// roughly spells a duration for an error message.
func roughly(d time.Duration) time.Duration {
	if d >= time.Minute {
		return d.Round(time.Second)
	}
	return max(d.Round(time.Millisecond), time.Millisecond)
}
