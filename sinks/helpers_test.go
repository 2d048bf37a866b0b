package sinks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"edged/internal/settings"
	"edged/stream"
)

const noon = stream.Time(1773489600 * time.Second)

func parse(text string) (*Spec, error) {
	doc := settings.Parse("edged.yaml", []byte(text))
	spec := Read("out", doc.Root(), Scope{})
	return spec, doc.Err()
}

func read(t *testing.T, format string, args ...any) *Spec {
	t.Helper()
	spec, err := parse(fmt.Sprintf(format, args...))
	check(t, err)
	return spec
}

func open(t *testing.T, format string, args ...any) Sink {
	t.Helper()
	sink := read(t, format, args...).Open(Env{})
	t.Cleanup(func() { check(t, sink.Close()) })
	return sink
}

// deliver fails unless every result is taken.
func deliver(t *testing.T, sink Sink, results ...stream.Result) {
	t.Helper()
	refused, err := sink.Write(t.Context(), results)
	if check(t, err); len(refused) > 0 {
		t.Fatalf("refused %q: %s", refused[0].Line, refused[0].Reason)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want an error with %q and no secret", err, text)
	}
}

func result(device string, value float64) stream.Result {
	return stream.Result{
		Pipeline: "p", Tags: stream.NewTags(stream.Tag{Name: "device", Value: device}), Time: noon, Start: noon, End: noon.Add(time.Minute),
		Fields: stream.Fields{{Name: "v", Value: stream.NumberValue(value)}},
	}
}

func results(n int) []stream.Result {
	var all []stream.Result
	for i := range n {
		all = append(all, result(fmt.Sprintf("d%04d", i), float64(i)))
	}
	return all
}
