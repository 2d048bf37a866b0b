package windows

import (
	"slices"
	"strings"
	"time"

	"edged/synopsis"
)

const (
	defaultSlack  = 5 * time.Second
	defaultRevise = 24 * time.Hour
	defaultExpire = 30 * day
	// maxEmpty caps the results in a row that hold no reading.
	maxEmpty = 10_000
	// maxHeld caps the readings that one series holds whole.
	maxHeld = 10_000
	// maxSlices caps the slices of one sliding window.
	maxSlices = 100_000
)

// A Spec is a pipeline's window with all its settings.
type Spec struct {
	context Context
	zone    *time.Location
	from    []string
	kind    string
	text    string
	shape   shape
	plan    *synopsis.Plan

	slack   slack
	revise  time.Duration
	expire  time.Duration
	partial time.Duration
	once    bool
	fill    bool
	// gathers says that a series may have several sources.
	gathers bool
	meaning string
}

// Meaning differs between two specs unless each can carry on the other's series.
func (sp *Spec) Meaning() string { return sp.meaning }

// Kind is the window's type, as the configuration names it.
func (sp *Spec) Kind() string { return sp.kind }

// String spells the type with its settings.
func (sp *Spec) String() string { return sp.text }

// Plan returns the aggregates.
func (sp *Spec) Plan() *synopsis.Plan { return sp.plan }

// Zone is the time zone of calendar windows.
func (sp *Spec) Zone() *time.Location { return sp.zone }

// Fields lists the fields that the window and the aggregates name.
func (sp *Spec) Fields() []string {
	names := slices.Concat(sp.shape.fields, sp.plan.Fields())
	slices.Sort(names)
	return slices.Compact(names)
}

// Lacks reports whether name is FIELD_AGGREGATE for a plain aggregate that no result will have.
func (sp *Spec) Lacks(name string) (field, aggregate string, lacks bool) {
	cut := strings.LastIndexByte(name, '_')
	field, aggregate = name[:max(cut, 0)], name[cut+1:]
	plain := []string{"count", "sum", "mean", "min", "max", "range", "first", "last", "rms", "stddev", "variance", "median"}
	return field, aggregate, !sp.shape.forwards && sp.kind != "" && cut > 0 && slices.Contains(plain, aggregate) && sp.plan.Lacks(name)
}

// Watchdog reports whether silence counts while the broker is unreachable.
func (sp *Spec) Watchdog() bool { return sp.shape.watchdog }

// Revises is how long after its time a result may be revised.
func (sp *Spec) Revises() time.Duration {
	var lag time.Duration
	for _, a := range sp.shape.aligned {
		lag = max(lag, a.lag())
	}
	if sp.orderFree() {
		return later(sp.revise, lag)
	}
	return lag
}

// Retention is how long a series' history must be kept.
func (sp *Spec) Retention() time.Duration {
	return max(sp.revise, time.Hour) + sp.shape.reach
}

// Tumbles reports whether the windows tumble by time.
func (sp *Spec) Tumbles() bool {
	levels := sp.shape.aligned
	return len(levels) == 1 && levels[0].tumbles() && levels[0].band == nil && levels[0].keep == 0
}

// Bytes bounds the memory of one series with one field, or with the fields that its aggregates name.
func (sp *Spec) Bytes() int {
	const seriesBytes, sliceBytes, readingBytes = 400, 48, 120
	return seriesBytes + sp.shape.summaries*(sliceBytes+sp.plan.Bytes()) + sp.shape.readings*readingBytes
}

// orderFree reports whether readings may be taken in any order.
func (sp *Spec) orderFree() bool { return sp.shape.aligned != nil && !sp.plan.Ordered() }

// Lifetime is how long a silent series is remembered.
func (sp *Spec) Lifetime() time.Duration {
	needs := later(sp.shape.reach, sp.slack.longest()+2*quietFor)
	if sp.plan.Ordered() {
		// A meter's reading in the next window must still find the one before.
		needs = later(needs, later(sp.shape.reach, sp.plan.Hold()))
	}
	return max(sp.expire, needs)
}

// Fills reports whether windows without a reading are emitted.
func (sp *Spec) Fills() bool { return sp.fill }
