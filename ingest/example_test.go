package ingest_test

import (
	"fmt"
	"strings"
	"time"

	"edged/ingest"
	"edged/internal/settings"
	"edged/stream"
)

// A printer is a Host that prints what it is given, and remembers nothing.
type printer struct{}

func (printer) Reading(r *stream.Reading)                 { fmt.Println(r.Time, r.Tags, r.Fields) }
func (printer) Watermark(tags stream.Tags, t stream.Time) { fmt.Println(tags, "is complete to", t) }
func (printer) Reject(_ string, part []byte)              { fmt.Println("rejected", string(part)) }
func (printer) Count(n ingest.Note)                       { fmt.Println(n) }
func (printer) Fingerprint(uint64) uint64                 { return 0 }
func (printer) SetFingerprint(uint64, uint64)             {}
func (printer) Recall(string) []byte                      { return nil }
func (printer) Remember(string, []byte)                   {}

// yaml returns text as the settings that a configuration file would give.
func yaml(text string) stream.Setting { return settings.Parse("edged.yaml", []byte(text)).Root() }

func Example() {
	in := ingest.Read("climate", yaml("{topic: site/+site/dev/+device, time: ts}"), time.UTC, ingest.Limits{})
	for _, payload := range []string{`{"ts":1773480413000,"temp":21.4}`, `{"temp":21.5}`, `{}`} {
		in.Decode(&stream.Message{Topic: "site/a/dev/d1", Payload: []byte(payload)}, printer{})
	}
	// Output:
	// 2026-03-14T09:26:53Z device=d1 site=a [{temp 21.4}]
	// rejected {"temp":21.5}
	// empty
}

func ExampleInput_DecodeStream() {
	in := ingest.Read("meters", yaml("{format: csv, time: time, tags: [meter]}"), time.UTC, ingest.Limits{})
	file := strings.NewReader("time;meter;kwh\n14.03.2026 09:00;m1;1.234,5\n")
	if err := in.DecodeStream(file, stream.TimeOf(time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)), printer{}); err != nil {
		fmt.Println(err)
	}
	// Output: 2026-03-14T09:00:00Z meter=m1 [{kwh 1234.5}]
}

func ExampleInput_TagNames() {
	in := ingest.Read("climate", yaml("{topic: site/+site/#place, tags: [id]}"), time.UTC, ingest.Limits{})
	fmt.Println(in.TagNames())
	fmt.Println(in.LevelTags(), in.Filters())
	// Output:
	// [id place site] true
	// [place] [site/+/#]
}

func ExampleRouter() {
	router := ingest.NewRouter([]*ingest.Input{
		ingest.Read("devices", yaml("topic: site/+site/dev/+device"), time.UTC, ingest.Limits{}),
		ingest.Read("rest", yaml("{topic: site/#, exclude: site/b/#}"), time.UTC, ingest.Limits{}),
	})
	fmt.Println(router.Match("site/a/dev/d1", nil), router.Match("site/b/dev/d1", nil), router.Match("site/b/door", nil))
	// Output: [0 1] [0] []
}
