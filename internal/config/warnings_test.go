package config

import (
	"fmt"
	"testing"

	"edged/internal/settings"
	"edged/sinks"
)

func TestSinkHidesAFilter(t *testing.T) {
	for _, c := range []struct{ template, hidden, heard string }{
		{"agg/{pipeline}/{site}", "agg/p/+", "agg/#"},
		{"site/{site}/{pipeline}", "site/+/p", "site/+/+"},
		{"{topic}/mean", "+/+/mean", "#"},
		{"{site}-{device}_{pipeline}", "a-b_p", "+"},
	} {
		doc := settings.Parse("edged.yaml", fmt.Appendf(nil, "mqtt: {broker: local, topic: %q}", c.template))
		sink := sinks.Read("out", doc.Root(), sinks.Scope{Pipelines: []string{"p", "q"}, LevelTags: []string{"topic"}})
		if doc.Err() != nil || !hides(sink, "local", c.hidden) || hides(sink, "local", c.heard) {
			t.Errorf("%s hides %s, not %s: %v", c.template, c.hidden, c.heard, doc.Err())
		}
	}
}
