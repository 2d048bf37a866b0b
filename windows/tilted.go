package windows

import (
	"slices"

	"edged/stream"
	"edged/synopsis"
)

// A Level is one resolution of a tilted window: a ring of so many slots of one size.
type Level struct {
	Size  stream.Span
	Slots int
}

// A Slot is one window of a level. It may still be open.
type Slot struct {
	Level      stream.Span
	Start, End stream.Time
	Summary    *synopsis.Summary
}

// A Held is what one series holds at one level. From From on, a time without a slot had no reading.
type Held struct {
	Level stream.Span
	From  stream.Time
	Slots []Slot
}

// readTilted runs each level as tumbling windows that stay in the series after they close.
func readTilted(s stream.Setting, sp *Spec) shape {
	var levels []*alignment
	read := sp.context.ReadLevels(s)
	for _, level := range read {
		// 48h is called 2d, unless that is the name of another level.
		name := level.Size
		if days := (stream.Span{N: name.N / int64(day), Unit: stream.Days}); name.Unit == stream.Nanoseconds && name.Duration()%day == 0 &&
			!slices.ContainsFunc(read, func(l Level) bool { return l.Size == days }) {
			name = days
		}
		levels = append(levels, &alignment{
			grid: newGrid(level.Size, 0, sp.zone),
			size: level.Size,
			keep: level.Slots,
			tags: stream.NewTags(stream.Tag{Name: "level", Value: name.String()}),
		})
	}
	return alignedShape(levels...)
}

// Levels returns the levels of a tilted window, finest first, or else nil.
func (sp *Spec) Levels() []Level {
	var levels []Level
	for _, a := range sp.shape.aligned {
		if a.keep > 0 {
			levels = append(levels, Level{Size: a.size, Slots: a.keep})
		}
	}
	return levels
}

// Held returns the slots of a tilted series, finest level first. They are lent.
func (s *Series) Held() []Held {
	var rings []Held
	for _, p := range s.body.levels() {
		ring := Held{Level: p.size, From: p.ringStart(min(p.closed, s.sources.front.fastest))}
		for _, slot := range p.slices.all() {
			ring.Slots = append(ring.Slots, Slot{Level: p.size, Start: slot.start, End: slot.end, Summary: slot.summary})
		}
		rings = append(rings, ring)
	}
	return rings
}
