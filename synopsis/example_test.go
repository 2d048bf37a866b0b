package synopsis_test

import (
	"fmt"
	"time"

	"edged/internal/settings"
	"edged/stream"
	"edged/synopsis"
)

func ExampleSummary() {
	pipeline := settings.Parse("pipeline.yaml", []byte("aggregate: [count, median, max]")).Root()
	summary := synopsis.Read(pipeline, synopsis.Use{}).New()
	for _, temp := range []float64{21, 23, 20} {
		summary.Add(&stream.Reading{Fields: stream.Fields{{Name: "temp", Value: stream.NumberValue(temp)}}})
	}
	fmt.Println(summary.Append(nil, 0, stream.Time(time.Minute)))
	// Output: [{temp_count 3} {temp_median 21} {temp_max 23}]
}

func ExampleTrace() {
	pipeline := settings.Parse("pipeline.yaml", []byte("aggregate: [integral_h]")).Root()
	plan := synopsis.Read(pipeline, synopsis.Use{Timed: true})
	trace, summary, end := plan.NewTrace(), plan.New(), stream.Time(15*time.Minute)
	book := func(seg synopsis.Segment) { summary.Book(seg, 0, end) }

	trace.Observe(&stream.Reading{Fields: stream.Fields{{Name: "kw", Value: stream.NumberValue(1)}}}, book)
	trace.Flush(end, book)
	fmt.Println(summary.Append(nil, 0, end))
	// Output: [{kw_integral_h 0.25}]
}
