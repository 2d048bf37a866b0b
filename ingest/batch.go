package ingest

import (
	"strings"

	"edged/internal/document"
	"edged/stream"
)

// A batch holds the readings of one message until its end, to join those with the same time and tags.
type batch struct {
	readings []pending
	tags     []byte // backs their Tags
	order    []stream.Tag
	sealed   stream.Tags // the latest tags made
	newest   stream.Time
	index    map[identity]int // of the first `indexed` readings
	indexed  int
	out      stream.Reading
}

type identity struct {
	time stream.Time
	tags stream.Tags
}

type pending struct {
	identity
	fields   fieldSet
	replaced bool // its clock was wrong
}

func (b *batch) reset() {
	const few, many = 8, 1024
	for i := few; i < len(b.readings); i++ {
		if cap(b.readings[i].fields.list) > fewFields {
			b.readings[i].fields = fieldSet{}
		}
	}
	if b.indexed > many {
		b.index = nil
	} else if b.indexed > 0 {
		clear(b.index)
	}
	b.readings, b.tags, b.sealed, b.indexed = b.readings[:0], b.tags[:0], "", 0
}

// find returns the latest reading with that identity, or nil.
func (b *batch) find(id identity) *pending {
	last := len(b.readings) - 1
	switch {
	case last < 0 || id.time > b.newest:
		return nil
	case b.readings[last].identity == id:
		return &b.readings[last]
	case last == 0:
		return nil
	case b.index == nil:
		b.index = map[identity]int{}
	}
	for ; b.indexed <= last; b.indexed++ {
		b.index[b.readings[b.indexed].identity] = b.indexed
	}
	if at, ok := b.index[id]; ok {
		return &b.readings[at]
	}
	return nil
}

// gather puts the element's fields, under d.reading.Tags, into the batch.
func (d *decoder) gather(when eventTime) error {
	at, replaced, err := d.settleTime(when)
	if err != nil {
		return err
	}
	d.outcomes++
	b, id := &d.batch, identity{at, d.reading.Tags}
	if earlier := b.find(id); earlier != nil {
		switch adds, differs := earlier.fields.compare(d.fields.list); {
		case adds && !differs:
			for _, f := range d.fields.list {
				earlier.fields.set(f.Name, f.Value)
			}
			return nil
		case !differs && when.own && !replaced && !d.streaming && d.tree.Nodes[d.scopes[len(d.scopes)-1]].Nested():
			d.host.Count(Duplicate)
			return nil
		}
		// Joining them would lose a value, so both stay.
	}
	if d.streaming && len(b.readings) > 0 {
		d.flush()
		id.tags = d.reseal(id.tags)
	}
	b.add(id, &d.fields, replaced)
	return nil
}

// reseal moves tags to the front of a batch that has just been reset.
func (d *decoder) reseal(tags stream.Tags) stream.Tags {
	b := &d.batch
	b.tags = append(b.tags, tags...)
	b.sealed = stream.Tags(document.View(b.tags))
	return b.sealed
}

// add takes over fields, and leaves a spare list in their place.
func (b *batch) add(id identity, fields *fieldSet, replaced bool) {
	n := len(b.readings)
	if n == 0 || id.time > b.newest {
		b.newest = id.time
	}
	if n < cap(b.readings) {
		b.readings = b.readings[:n+1]
	} else {
		b.readings = append(b.readings, pending{})
	}
	p := &b.readings[n]
	p.identity, p.replaced = id, replaced
	p.fields, *fields = *fields, p.fields
}

// compare reports whether fields has a name that f lacks, and whether it has another value for one that f has.
func (f *fieldSet) compare(fields stream.Fields) (adds, differs bool) {
	for _, field := range fields {
		if at := f.find(field.Name); at < 0 {
			adds = true
		} else if f.list[at].Value != field.Value {
			return adds, true
		}
	}
	return adds, false
}

// flush hands the batch to the host.
func (d *decoder) flush() {
	for i := range d.batch.readings {
		p := &d.batch.readings[i]
		d.batch.out = stream.Reading{Time: p.time, Tags: p.tags, Fields: p.fields.list}
		if d.dedupe && d.repeats(&d.batch.out) {
			d.host.Count(Duplicate)
			continue
		}
		if p.replaced {
			d.host.Count(TimeReplaced)
		}
		d.host.Reading(&d.batch.out)
	}
	d.batch.reset()
}

// tidy keeps the tags of a stream's dropped records from piling up behind the one reading that it holds.
func (b *batch) tidy() {
	if len(b.tags) < sniffBytes {
		return
	}
	for i := range b.readings {
		b.readings[i].tags = stream.Tags(strings.Clone(string(b.readings[i].tags)))
	}
	b.tags, b.sealed = b.tags[:0], ""
}
