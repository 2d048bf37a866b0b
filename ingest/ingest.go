// Package ingest turns messages into readings.
//
// A format parses a payload into a tree. From there every format takes one path: split the tree
// into elements, find each one's tags, time and fields, apply the input's rules, and join the
// readings that share a time and tags. The package is pure: what must outlast a message is kept by a Host.
package ingest

import (
	"slices"

	"edged/stream"
)

// Limits bound one message. A limit of zero has its default.
type Limits struct {
	Bytes  int // also after unzipping; 1 MiB
	Depth  int // levels of nesting; 32
	Values int // 10,000
}

func (l Limits) orDefault() Limits {
	if l.Bytes <= 0 {
		l.Bytes = 1 << 20
	}
	if l.Depth <= 0 {
		l.Depth = 32
	}
	if l.Values <= 0 {
		l.Values = 10_000
	}
	return l
}

// A Host receives what an input makes of a message, and keeps what the input must remember.
// Everything passed to it is lent until the call returns, except reasons, field names and field texts.
type Host interface {
	Reading(r *stream.Reading)
	// Watermark declares a source complete up to t.
	Watermark(tags stream.Tags, t stream.Time)
	// Reject refuses a line or element of the payload, or all of it.
	Reject(reason string, part []byte)
	Count(Note)
	// Fingerprint returns what SetFingerprint last set for key, or 0. Keys and values are hashes that never change between runs.
	Fingerprint(key uint64) uint64
	SetFingerprint(key, value uint64)
	// Recall returns what Remember last kept for key, or nil. Both may be slow.
	Recall(key string) []byte
	Remember(key string, value []byte)
}

// A Note is something that is counted, not rejected.
type Note uint8

// The notes.
const (
	Empty           Note = iota // a message with no value at all
	Filtered                    // a reading that `where` dropped, or a command
	Duplicate                   // a reading that repeats another
	RetainedSkipped             // a retained message that was not counted
	TimeReplaced                // a reading whose clock was wrong
	Invalid                     // a value outside `valid`, or of bad quality
	NumNotes                    // how many kinds of note there are
)

func (n Note) String() string {
	return [...]string{"empty", "filtered", "duplicate", "retained_skipped", "time_replaced", "invalid", "unknown"}[min(n, NumNotes)]
}

// An Input turns the messages of some topics into readings.
// Decode and DecodeStream share its scratch memory, so only one goroutine may call them at a time.
type Input struct {
	name     string
	limits   Limits
	topics   topics
	format   format
	layout   layout
	clock    clock
	rules    rules
	retained retainedPolicy
	dedupe   bool
	seed     uint64 // keeps this input's fingerprints apart from others'

	scratch *decoder
}

// Name is the input's name in the configuration.
func (in *Input) Name() string { return in.name }

// Filters returns the MQTT filters to subscribe to. An input for files alone has none.
func (in *Input) Filters() []string {
	var filters []string
	for _, p := range in.topics.patterns {
		if !slices.Contains(filters, p.filter) {
			filters = append(filters, p.filter)
		}
	}
	return filters
}

// TagNames returns the tags that the settings give a reading, sorted,
// and whether that is all: line protocol brings tags of its own.
func (in *Input) TagNames() (names []string, complete bool) {
	names = append(in.topics.tagNames(), in.layout.tagNames()...)
	if in.rules.lookup != nil {
		names = append(names, in.rules.lookup.tagNames...)
	}
	_, open := in.format.(tagger)
	if open {
		names = append(names, measurementTag)
	}
	slices.Sort(names)
	return slices.Compact(names), !open
}

// LevelTags returns the tags whose text is several levels of a topic.
func (in *Input) LevelTags() []string {
	var names []string
	for _, p := range in.topics.patterns {
		if p.unnamed {
			names = append(names, topicTag)
		}
		if last := len(p.captures) - 1; last >= 0 && p.captures[last].tail && p.captures[last].name != fieldCapture {
			names = append(names, p.captures[last].name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
