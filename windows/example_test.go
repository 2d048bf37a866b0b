package windows_test

import (
	"fmt"
	"time"

	"edged/internal/settings"
	"edged/stream"
	"edged/windows"
)

// printer prints results, and keeps no history.
type printer struct{}

func (printer) Emit(r *stream.Result, _ bool) bool {
	fmt.Println(r.Time, r.Status, r.Fields)
	return true
}
func (printer) Refuse(_ *stream.Reading, reason string)              { fmt.Println(reason) }
func (printer) Count(windows.Event, int)                             {}
func (printer) Keep(windows.Shelf, stream.Time, stream.Time, []byte) {}
func (printer) Recall(windows.Shelf, func([]byte))                   {}
func (printer) Whole() stream.Time                                   { return stream.Never }
func (printer) Rewind(stream.Time)                                   {}

// The third reading closes the first window, and silence the second.
func ExampleDriver() {
	pipeline := settings.Parse("pipeline.yaml", []byte("{window: {tumbling: {size: 1m}}, aggregate: [mean]}")).Root()
	spec := windows.Read(pipeline, windows.Context{Zone: time.UTC, Feeds: []windows.Feed{{Name: "climate"}}})
	driver := windows.NewDriver(spec, printer{}, false)
	series := driver.New("", stream.Dawn)

	nine := stream.TimeOf(time.Date(2026, 3, 14, 9, 0, 0, 0, time.UTC))
	after := func(d time.Duration) windows.Now { return windows.Now{Wall: nine.Add(d), Clock: d} }
	for i, temp := range []float64{20, 22, 25} {
		now := after(time.Duration(i) * 40 * time.Second)
		driver.On(series, now).Add(0, &stream.Reading{Time: now.Wall, Fields: stream.Fields{{Name: "temp", Value: stream.NumberValue(temp)}}})
	}
	due := driver.Due()
	fmt.Println("due after", due)
	driver.On(series, after(due)).Tick()
	// Output:
	// 2026-03-14T09:00:00Z final [{temp_mean 21}]
	// due after 2m5s
	// 2026-03-14T09:01:00Z final [{temp_mean 25}]
}
