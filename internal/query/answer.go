package query

import (
	"time"

	"edged/internal/encode"
)

// An Answer is the history of the series that were asked for. Its times are UTC.
type Answer struct {
	Pipeline string    `json:"pipeline"`
	Timezone string    `json:"timezone"`      // in which days and months are counted
	From     time.Time `json:"from,omitzero"` // the range asked for; an open end is left out
	To       time.Time `json:"to,omitzero"`
	Series   []Series  `json:"series"`         // those with a reading in the range
	More     bool      `json:"more,omitempty"` // further series match
}

// A Series is the answer for one series.
type Series struct {
	Tags map[string]string `json:"tags"`
	// Start and End are the range really covered. Readings and Fields describe exactly that range.
	Start    time.Time     `json:"start"`
	End      time.Time     `json:"end"`
	Readings int64         `json:"readings"`
	Fields   encode.Fields `json:"fields"` // aggregates, named as in results
	Slots    []Slot        `json:"slots"`
}

// A Slot is one stretch of history. The newest of each level may still be open.
type Slot struct {
	Level    string        `json:"level"`
	Start    time.Time     `json:"start"`
	End      time.Time     `json:"end"`
	Readings int64         `json:"readings"`
	Fields   encode.Fields `json:"fields"` // aggregates, named as in results
}

// label spells the tags, as in "device=d1 site=a".
func (s Series) label() string { return encode.TagsOf(s.Tags).String() }
