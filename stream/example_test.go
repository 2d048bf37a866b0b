package stream_test

import (
	"fmt"
	"time"

	"edged/stream"
)

func Example() {
	r := stream.Reading{
		Time:   stream.TimeOf(time.Date(2026, 3, 14, 9, 26, 53, 0, time.UTC)),
		Tags:   stream.NewTags(stream.Tag{Name: "site", Value: "a"}, stream.Tag{Name: "device", Value: "d1"}),
		Fields: stream.Fields{{Name: "temp", Value: stream.NumberValue(21.4)}},
	}
	fmt.Println(r.Time, r.Tags.Get("device"), r.Fields.Get("temp"))
	// Output: 2026-03-14T09:26:53Z d1 21.4
}

func ExampleFields_Set() {
	fields := stream.Fields{{Name: "temp", Value: stream.NumberValue(21.4)}}
	fields = fields.Set("door", stream.TextValue("open")).Set("temp", stream.Value{})
	fmt.Println(fields)
	// Output: [{door open}]
}

func ExampleTime_Add() {
	fmt.Println(stream.Time(0).Add(1500*time.Millisecond), stream.Never.Add(-time.Hour) == stream.Never)
	// Output: 1970-01-01T00:00:01.5Z true
}

func ExampleSecret() {
	token := stream.Secret("s3cr3t")
	fmt.Println(token, len(string(token)))
	// Output: (secret) 6
}

func ExampleTags_Merge() {
	tags := stream.NewTags(stream.Tag{Name: "site", Value: "a"}, stream.Tag{Name: "device", Value: "d1"})
	fmt.Println(tags.Merge(stream.NewTags(stream.Tag{Name: "site", Value: "b"})))
	// Output: device=d1 site=b
}

func ExampleValue_Float() {
	fmt.Println(stream.TextValue("ON").Float())
	fmt.Println(stream.TextValue("idle").Float())
	// Output:
	// 1 true
	// 0 false
}

func ExampleSpan_String() {
	fmt.Println(stream.Span{N: int64(64 * time.Minute)}, stream.Span{N: 24, Unit: stream.Months}, stream.Span{N: 3, Unit: stream.Readings})
	// Output: 64m 2y 3 readings
}
