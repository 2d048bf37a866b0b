package ingest

import (
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"

	"edged/internal/timestamp"
	"edged/stream"
)

// past is what the earlier rows of a file tell about a time in the repeated hour of autumn.
type past struct {
	previous stream.Time
	order    timestamp.Order
	falling  bool            // the file runs newest first
	seen     map[uint64]bool // the sources that have had a row at previous
}

// doubt refuses a time of a file that has probably been misread.
func (p *past) doubt(i timestamp.Instants, text string) error {
	const firstDay, lastDay = 36526, 73050 // of this century, as spreadsheets count
	if seconds := i.Earlier / stream.Time(time.Second); seconds >= firstDay && seconds <= lastDay && readNumeral(text).fits != 0 {
		return errors.New("looks like a spreadsheet's count of days: set time_format: excel")
	}
	if p.order == 0 {
		p.order = i.Order
	}
	if i.Order != 0 && i.Order != p.order {
		return errors.New("has day and month the other way round from an earlier row: correct it, or set time_format")
	}
	return nil
}

// choose takes the instant nearer to the row before. If each row is a whole reading,
// a source that shows the same time twice running has gone on to the other instant.
func (p *past) choose(i timestamp.Instants, tags stream.Tags, wholeRows bool) stream.Time {
	const mostSources = 100_000
	at := i.Earlier
	if i.Earlier != i.Later {
		near, onward, source := p.previous, i.Later, xxhash.Sum64String(string(tags))
		if p.falling {
			near, onward = near.Add(-1), i.Earlier
		}
		if at = i.Near(near); at == p.previous && wholeRows && p.seen[source] {
			at = onward
		}
		if at != p.previous || p.seen == nil {
			p.seen = map[uint64]bool{}
		}
		if len(p.seen) < mostSources {
			p.seen[source] = true
		}
	}
	if at != p.previous {
		p.previous, p.falling = at, at < p.previous
	}
	return at
}
