package windows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/stream"
	"edged/synopsis"
)

// A Feed is an input or a pipeline that a pipeline reads.
type Feed struct {
	Name string
	// Chained says that it is a pipeline with a window, which reports its own Progress.
	Chained bool
	// Revises is how long after a result's time that pipeline may revise it.
	Revises time.Duration
}

// A Context is what a window needs to know of its pipeline.
type Context struct {
	Zone  *time.Location
	Feeds []Feed
	// Gathered names a tag that `by` leaves out, if one is known.
	Gathered string
	// ReadLevels reads the settings of a tilted window.
	ReadLevels func(stream.Setting) []Level
}

// Read reads a pipeline's window, its aggregates and its settings for time.
// It returns nil for a pipeline without a window.
func Read(pipeline stream.Setting, c Context) *Spec {
	sp := &Spec{context: c, zone: c.Zone, revise: defaultRevise, expire: defaultExpire}
	for _, feed := range c.Feeds {
		sp.from, sp.revise = append(sp.from, feed.Name), max(sp.revise, feed.Revises)
	}
	sp.gathers = len(c.Feeds) > 1 || pipeline.Key("by").Shape() != stream.Absent

	window := pipeline.Key("window")
	known := sp.readKind(window)
	sp.plan = synopsis.Read(pipeline, synopsis.Use{Damped: sp.shape.damped, Timed: sp.shape.timed || !known})
	sp.readTime(pipeline)
	switch {
	case window.Shape() == stream.Absent:
		refuse(pipeline, "a pipeline without a window forwards each reading as it is",
			"add a window, such as window: {tumbling: {size: 1m}}", "aggregate", "revise", "partial", "fill", "stamp")
		return nil
	case known:
		sp.checkTogether(pipeline)
		sp.meaning = sp.describeState(pipeline)
	}
	return sp
}

func (sp *Spec) readKind(window stream.Setting) bool {
	if window.Shape() != stream.Map && window.Shape() != stream.Absent {
		window.Fail("a window is a type with its settings", "write, for example, window: {tumbling: {size: 1m}}")
		return false
	}
	for _, k := range kinds {
		settings := window.Key(k.name)
		if settings.Shape() == stream.Absent {
			continue
		}
		if sp.kind != "" {
			k.read(settings, sp)
			settings.Fail("a pipeline has one window, and this one already has "+sp.kind, "give "+k.name+" a pipeline of its own")
			continue
		}
		sp.kind, sp.text = k.name, k.name+" "+spell(settings)
		sp.shape = k.read(settings, sp)
	}
	if sp.kind == "" && window.Shape() == stream.Map && len(window.Canonical()) <= len("{}") {
		window.Fail("the window has no type", "write, for example, window: {tumbling: {size: 1m}}")
	}
	return sp.kind != ""
}

func spell(settings stream.Setting) string {
	return strings.NewReplacer(`":`, ": ", `",`, ", ", "},", "}, ", "],", "], ", `"`, "").Replace(settings.Canonical())
}

// refuse records a mistake at each of the keys that is present.
func refuse(s stream.Setting, problem, fix string, keys ...string) {
	for _, key := range keys {
		if at := s.Key(key); at.Shape() != stream.Absent {
			at.Fail(key+" has no meaning here: "+problem, "remove it, or "+fix)
		}
	}
}

func (sp *Spec) readTime(pipeline stream.Setting) {
	sp.slack = readSlack(pipeline.Key("slack"))
	if at := pipeline.Key("revise"); at.Shape() != stream.Absent {
		sp.revise = at.Duration()
	}
	if at := pipeline.Key("expire"); at.Shape() != stream.Absent {
		sp.expire = at.Duration()
	} else {
		sp.expire = max(sp.expire, sp.revise)
	}
	switch at := pipeline.Key("partial"); {
	case at.Shape() == stream.Absent:
	case strings.EqualFold(at.Text(), "once"):
		sp.once, sp.partial = true, 0
	default:
		if sp.partial = at.Duration(); sp.partial == 0 {
			at.Fail("partial needs a pause between results", "write partial: 10s, or partial: once for an alert")
		}
	}
	sp.fill = pipeline.Key("fill").Bool()
	if at := pipeline.Key("stamp"); at.Shape() != stream.Absent {
		atEnd := at.Choice("start", "end") == "end"
		for _, a := range sp.shape.aligned {
			a.stampEnd = atEnd
		}
	}
	if sp.shape.watchdog {
		sp.slack = slack{}
	}
}

// checkTogether refuses settings that are each right but do not go together.
func (sp *Spec) checkTogether(pipeline stream.Setting) {
	if sp.shape.forwards {
		refuse(pipeline, sp.kind+" forwards readings and aggregates nothing", "aggregate in a second pipeline that reads this one", "aggregate")
	}
	if sp.shape.aligned == nil {
		if sp.fill {
			refuse(pipeline, "these windows are not aligned to the clock, so none is ever empty", "use a tumbling or sliding window by time", "fill")
		}
		refuse(pipeline, "only windows aligned to the clock can choose their time", "use a tumbling or sliding window by time", "stamp")
		if sp.revise > 0 {
			refuse(pipeline, "these windows depend on the order of readings, so a late one cannot revise them", "raise slack to wait longer", "revise")
		}
	}
	if !sp.plan.Ordered() {
		return
	}
	const why = "time-weighted aggregates and counters depend on the order of one source's readings"
	refuse(pipeline, why+", so a late one cannot revise them", "raise slack to wait longer", "revise")
	if tag := sp.context.Gathered; tag != "" {
		pipeline.Key("by").Fail(fmt.Sprintf("%s, and this gathers sources that differ in the tag %q", why, tag),
			"remove by, and add a second pipeline that reads this one with that by and sums its results")
	}
	for _, a := range sp.shape.aligned {
		if most := a.grid.span.Duration() * maxEmpty; a.band == nil && most > 0 && sp.plan.Hold() > most {
			pipeline.Key("hold").Fail(fmt.Sprintf("a value held for %s would fill more than %d windows", sp.plan.Hold(), maxEmpty),
				fmt.Sprintf("set hold: %s or less", stream.Span{N: int64(most)}))
		}
	}
}

// describeState spells the settings that give a saved series its meaning.
func (sp *Spec) describeState(pipeline stream.Setting) string {
	var b strings.Builder
	if sp.kind == "fixed" || sp.kind == "tumbling" && sp.shape.aligned != nil {
		fmt.Fprint(&b, "tumbling ", sp.shape.aligned[0].grid.span, sp.shape.aligned[0].grid.offset)
	} else {
		b.WriteString(pipeline.Key("window").Canonical())
	}
	for _, key := range []string{"aggregate", "histogram", "top", "sample", "wavelet", "hold", "interpolate", "counter", "stamp"} {
		fmt.Fprintf(&b, ";%s=%s", key, pipeline.Key(key).Canonical())
	}
	onCalendar := func(a *alignment) bool { return a.band != nil || a.grid.span.Unit != stream.Nanoseconds }
	if sp.shape.aligned == nil || oddOffset(sp.zone) != 0 || slices.ContainsFunc(sp.shape.aligned, onCalendar) {
		b.WriteString(";zone=" + sp.zone.String())
	}
	return b.String()
}
