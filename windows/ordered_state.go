package windows

import (
	"edged/internal/wire"
	"edged/stream"
)

func (o *ordered) save(w *wire.Writer, series stream.Tags, base stream.Time) {
	o.live.machine.save(w)
	for _, t := range [...]stream.Time{o.live.stamper.asked, o.live.stamper.given, o.watermark, o.copied} {
		putNear(w, t, base)
	}
	if o.copied != stream.Dawn {
		putNear(w, o.copyDue, base)
		putNear(w, o.copyEarliest, base)
	}
	w.Len(o.waiting.len())
	for _, item := range o.waiting.all() {
		w.Uint(uint64(item.feed)<<1 | bit(item.Tags != series))
		if item.Tags != series {
			w.String(string(item.Tags))
		}
		putNear(w, item.Time, base)
		w.Fields(item.Fields)
	}
	w.Len(len(o.logbooks))
	for i := range o.logbooks {
		o.logbooks[i].save(w, base)
	}
}

func (o *ordered) load(d *Driver, r *wire.Reader, series stream.Tags, base stream.Time) {
	o.live.machine.load(r)
	for _, t := range [...]*stream.Time{&o.live.stamper.asked, &o.live.stamper.given, &o.watermark, &o.copied} {
		*t = getNear(r, base)
	}
	if o.copied != stream.Dawn {
		o.copyDue, o.copyEarliest = getNear(r, base), getNear(r, base)
	}
	for range r.Len() {
		flags := r.Uint()
		item := waiting{Reading: stream.Reading{Tags: series}, feed: int(min(flags>>1, uint64(len(d.spec.from)-1)))}
		if flags&1 != 0 {
			item.Tags = stream.Tags(r.Name())
		}
		item.Time, item.Fields = getNear(r, base), r.Fields(nil)
		o.waiting.push(item)
	}
	for range r.Len() {
		var l logbook
		l.load(r, base)
		o.logbooks = append(o.logbooks, l)
	}
}
