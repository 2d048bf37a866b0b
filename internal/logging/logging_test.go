package logging

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"edged/stream"
)

type fixture struct {
	*slog.Logger
	out bytes.Buffer
	now time.Time
}

func newFixture() *fixture {
	f := &fixture{now: time.Unix(1e9, 0)}
	f.Logger = slog.New(newFoldingHandler(slog.NewJSONHandler(&f.out, nil), func() time.Time { return f.now }))
	return f
}

// tally returns the lines written, and the records that they stand for.
func (f *fixture) tally(t *testing.T) (lines, records int) {
	for line := range strings.Lines(f.out.String()) {
		var r struct{ Repeats int }
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		lines, records = lines+1, records+1+r.Repeats
	}
	return lines, records
}

func TestADaysOutageTakesFewLinesAndCountsEveryRecord(t *testing.T) {
	f := newFixture()
	const day = 24 * 3600
	for i := range day {
		f.Warn("the sink failed", "sink", "cloud", "error", i)
		f.now = f.now.Add(time.Second)
	}
	f.now = f.now.Add(2 * time.Hour)
	f.Warn("the sink failed", "sink", "cloud")
	if lines, records := f.tally(t); lines > 36 || records != day+1 {
		t.Errorf("%d lines stand for %d records", lines, records)
	}
}

func TestOneSubjectDoesNotHideAnother(t *testing.T) {
	f := newFixture()
	for range 100 {
		f.With("sink", "a").Warn("failed")
		f.Warn("failed", "sink", "b")
	}
	f.Warn("failed", "sink", "c")
	if lines, _ := f.tally(t); lines != 2*burst+1 {
		t.Errorf("%d lines", lines)
	}
}

func TestEverChangingMessagesAreBounded(t *testing.T) {
	f := newFixture()
	for i := range 10_000 {
		f.Warn(fmt.Sprint("message ", i))
	}
	f.now = f.now.Add(time.Hour)
	f.Warn("news")
	f.Warn("more news")
	if lines, _ := f.tally(t); lines != maxKinds+burst+2 {
		t.Errorf("%d lines", lines)
	}
}

func TestALineIsShortSafeAndHoldsNoSecret(t *testing.T) {
	for format, start := range map[string]string{"text": "time=", "json": `{"time":`} {
		var out bytes.Buffer
		log := New(&out, format, slog.LevelInfo)
		log.Debug("hidden")
		log.Info("seen", "topic", "a\nb\x1b", "token", stream.Secret("hunter2"), "error", errors.New(strings.Repeat("x", 1<<20)))
		line := out.String()
		if !strings.HasPrefix(line, start) || strings.Count(line, "\n") != 1 || len(line) > 2*maxValue || strings.Contains(line, "\x1b") || strings.Contains(line, "hunter2") {
			t.Errorf("%s: %.300q", format, line)
		}
	}
}
