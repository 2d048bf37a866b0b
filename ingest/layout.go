package ingest

import (
	"fmt"
	"slices"
	"strings"

	"edged/internal/document"
	"edged/stream"
)

// A layout says where the readings are in a document, and their tags and fields.
type layout struct {
	each     []step
	tags     []*path
	fields   []*path
	subtree  bool // fields is one path: what is under it takes no prefix
	rate     float64
	ratePath *path
}

// A step of `each` goes down a path, or through the keys of an object.
type step struct {
	down    string
	capture string
}

func (l *layout) sampled() bool { return l.rate > 0 || l.ratePath != nil }

func readLayout(s stream.Setting, topicTags []string) layout {
	fields := s.Key("fields")
	l := layout{each: readEach(s.Key("each")), tags: readPaths(s.Key("tags")), fields: readPaths(fields)}
	l.subtree = fields.Shape() == stream.Word || fields.Shape() == stream.Numeric
	if present(fields) && len(l.fields) == 0 {
		fields.Fail("no field is named, so there would be no readings", "name some, or leave fields out to take them all")
	}
	if rate := s.Key("sample_rate"); rate.Shape() == stream.Numeric {
		if l.rate = rate.Number(); l.rate <= 0 || l.rate > 1e9 {
			rate.Fail("the sample rate must be above 0 and at most 1000000000", "write it in hertz, as in sample_rate: 1000")
		}
	} else if present(rate) {
		l.ratePath = readPath(rate)
		if number, ok := strings.CutSuffix(strings.ToLower(l.ratePath.text), "hz"); ok && document.AllDigits(strings.TrimRight(number, "k ")) {
			rate.Fail("the sample rate takes no unit", "write it in hertz, as in sample_rate: 1000")
		}
	}
	names := l.tagNames()
	for i, name := range names {
		if slices.Contains(topicTags, name) || slices.Contains(names[:i], name) {
			at := s.Key("tags")
			if i < len(names)-len(l.tags) {
				at = s.Key("each")
			}
			at.Fail(fmt.Sprintf("the tag %q is given twice, by the topic, each or tags", name), "rename one of them")
		}
	}
	return l
}

func readEach(s stream.Setting) []step {
	if !present(s) {
		return nil
	}
	var steps []step
	for key := range strings.SplitSeq(readPath(s).text, ".") {
		name, wild := strings.CutPrefix(key, "+")
		switch last := len(steps) - 1; {
		case name == "":
			s.Fail("every part of this path needs a name, also after a +", "write it as in devices.+device.readings")
		case wild:
			steps = append(steps, step{capture: name})
		case last >= 0 && steps[last].capture == "":
			steps[last].down += "." + key
		default:
			steps = append(steps, step{down: key})
		}
	}
	return steps
}

func (l *layout) tagNames() []string {
	var names []string
	for _, s := range l.each {
		if s.capture != "" && s.capture != fieldCapture {
			names = append(names, s.capture)
		}
	}
	for _, p := range l.tags {
		names = append(names, p.name)
	}
	return names
}
