package ingest

import (
	"cmp"
	"slices"

	"edged/internal/document"
	"edged/stream"
)

// A metric is a value with a name and a time of its own, as SenML and Sparkplug list them.
type metric struct {
	name  string
	node  int
	time  stream.Time
	timed bool
}

// readMetrics makes one record of all the metrics that share a time, oldest first,
// so that an expression sees them together. A name that comes again starts another record.
func (d *decoder) readMetrics() error {
	slices.SortStableFunc(d.metrics, func(a, b metric) int { return cmp.Compare(a.time, b.time) })
	t, names := &d.tree, &d.names
	for rest := d.metrics; len(rest) > 0; {
		first := rest[0]
		root := t.Open(document.Object, "")
		for names.reset(); len(rest) > 0 && rest[0].time == first.time && names.find(rest[0].name) < 0; rest = rest[1:] {
			names.list = append(names.list, stream.Field{Name: rest[0].name})
			from, to := rest[0].node, len(t.Nodes)
			t.Nodes = append(t.Nodes, t.Nodes[from:t.Next(from)]...)
			for i := to; i < len(t.Nodes); i++ {
				t.Nodes[i].End += int32(to - from)
			}
			t.Nodes[to].Key = rest[0].name
		}
		t.Close(root, "")
		if err := d.read(record{root: root, time: first.time, timed: first.timed}); err != nil {
			return err
		}
		t.Nodes = t.Nodes[:root]
	}
	return nil
}

// addMetric lists a metric whose name is the given parts joined.
func (d *decoder) addMetric(m metric, name ...string) error {
	m.name = d.tree.Join(name...)
	if d.budget -= len(m.name); d.budget < 0 {
		return errExpansion
	}
	d.metrics = append(d.metrics, m)
	return nil
}
