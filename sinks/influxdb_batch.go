package sinks

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"edged/stream"
)

// A line is one encoded result.
type line struct {
	index      int // among the results
	start, end int // in the batch's text
}

// A batch is one Write under way.
type batch struct {
	*influxSink
	results   []stream.Result
	text      []byte
	refused   []Refusal
	conflicts map[conflict]string // the reason for each
}

// A conflict is a field whose type the server has refused. Types are fixed for each shard, which spans whole hours.
type conflict struct {
	measurement, field string
	kind               stream.Kind
	hour               time.Time
}

func (s *influxSink) Write(ctx context.Context, results []stream.Result) ([]Refusal, error) {
	b := batch{influxSink: s, results: results, text: s.spare[:0]}
	defer func() {
		if s.spare = nil; cap(b.text) <= 2*maxBodyBytes {
			s.spare = b.text
		}
	}()
	lines := make([]line, 0, len(results))
	for i := range results {
		start := len(b.text)
		if b.text = s.format.Append(b.text, &results[i]); len(b.text) > start {
			lines = append(lines, line{i, start, len(b.text)})
		}
		if len(b.text) >= s.bodyBytes || i == len(results)-1 {
			if err := b.send(ctx, lines); err != nil {
				return nil, err
			}
			b.text, lines = b.text[:0], lines[:0]
		}
	}
	slices.SortFunc(b.refused, func(x, y Refusal) int { return x.Index - y.Index })
	return b.refused, nil
}

// send delivers lines. Servers do not say reliably which lines they refused, or
// whether they kept the others, so it halves a refused request until the bad
// lines stand alone. Writing a point twice is harmless, and the order is kept.
func (b *batch) send(ctx context.Context, lines []line) error {
	if lines = slices.DeleteFunc(lines, b.refuseKnownConflict); len(lines) == 0 {
		return nil
	}
	body := b.join(lines)
	answer, err := b.post(ctx, body)
	switch {
	case err != nil || answer.stored():
		return err
	case !answer.blamesLines():
		return b.failure(answer)
	case len(lines) == 1 || strings.HasSuffix(answer.message, fmt.Sprint("beyond retention policy dropped=", len(lines))):
		for _, l := range lines {
			b.refuse(l, answer.String())
		}
		b.learn(&b.results[lines[0].index], answer)
		return nil
	case answer.status == http.StatusRequestEntityTooLarge:
		b.bodyBytes = max(min(b.bodyBytes, len(body)/2), 4<<10)
	}
	middle := len(lines) / 2
	if err := b.send(ctx, lines[:middle]); err != nil {
		return err
	}
	return b.send(ctx, lines[middle:])
}

func (b *batch) join(lines []line) []byte {
	if len(b.refused) == 0 { // then there are no gaps
		return b.text[lines[0].start:lines[len(lines)-1].end]
	}
	var body []byte
	for _, l := range lines {
		body = append(body, b.text[l.start:l.end]...)
	}
	return body
}

func (b *batch) refuse(l line, reason string) {
	b.refused = append(b.refused, Refusal{Index: l.index, Reason: reason, Line: slices.Clone(b.text[l.start : l.end-1])})
}

// learn notes a type conflict. One usually affects a whole pipeline, and halving would then cost two requests a line.
func (b *batch) learn(r *stream.Result, a answer) {
	for _, field := range r.Fields {
		if strings.Contains(a.message, `field type conflict: input field "`+field.Name+`" on measurement`) {
			if b.conflicts == nil {
				b.conflicts = map[conflict]string{}
			}
			b.conflicts[b.conflictOf(r, field)] = a.String()
		}
	}
}

func (b *batch) refuseKnownConflict(l line) bool {
	if b.conflicts == nil {
		return false
	}
	r := &b.results[l.index]
	for _, field := range r.Fields {
		if reason, known := b.conflicts[b.conflictOf(r, field)]; known {
			b.refuse(l, reason)
			return true
		}
	}
	return false
}

func (b *batch) conflictOf(r *stream.Result, field stream.Field) conflict {
	return conflict{string(b.format.AppendMeasurement(nil, r)), field.Name, field.Value.Kind, r.Time.UTC().Truncate(time.Hour)}
}
