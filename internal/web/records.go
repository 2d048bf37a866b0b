package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"edged/internal/encode"
	"edged/stream"
)

// A Reading is a reading in JSON.
type Reading struct {
	Input  string            `json:"input,omitempty"`
	Tags   map[string]string `json:"tags"`
	Time   time.Time         `json:"time"`
	Fields Fields            `json:"fields"`
}

func readingOf(input string, r *stream.Reading) *Reading {
	return &Reading{input, tagMap(r.Tags), r.Time.UTC(), Fields(slices.Clone(r.Fields))}
}

// Stream converts r back.
func (r *Reading) Stream() *stream.Reading {
	return &stream.Reading{Time: stream.TimeOf(r.Time), Tags: TagsOf(r.Tags), Fields: stream.Fields(r.Fields)}
}

// A Result is a result in JSON, as the sinks write it.
type Result struct {
	Pipeline string            `json:"pipeline"`
	Tags     map[string]string `json:"tags"`
	Time     time.Time         `json:"time"`
	Start    time.Time         `json:"start"`
	End      time.Time         `json:"end"`
	Status   string            `json:"status"`
	Revision uint32            `json:"revision"`
	Fields   Fields            `json:"fields"`
}

func resultOf(r *stream.Result) *Result {
	return &Result{r.Pipeline, tagMap(r.Tags), r.Time.UTC(), r.Start.UTC(), r.End.UTC(), r.Status.String(), r.Revision, Fields(slices.Clone(r.Fields))}
}

// Stream converts r back.
func (r *Result) Stream() *stream.Result {
	result := &stream.Result{
		Pipeline: r.Pipeline, Tags: TagsOf(r.Tags), Revision: r.Revision, Fields: stream.Fields(r.Fields),
		Time: stream.TimeOf(r.Time), Start: stream.TimeOf(r.Start), End: stream.TimeOf(r.End),
	}
	if r.Status == stream.Partial.String() {
		result.Status = stream.Partial
	}
	return result
}

// A Reject is a reject in JSON. A payload that is not UTF-8 is in Binary.
type Reject struct {
	Arrival time.Time `json:"arrival"`
	Stage   string    `json:"stage"`
	Name    string    `json:"name"`
	Reason  string    `json:"reason"`
	Topic   string    `json:"topic,omitempty"`
	Payload string    `json:"payload,omitempty"`
	Binary  []byte    `json:"payload_base64,omitempty"`
	Clipped bool      `json:"clipped,omitempty"` // the asker wanted only the payload's start
	Reading *Reading  `json:"reading,omitempty"`
}

func rejectOf(r *stream.Reject, clip int) *Reject {
	reject := &Reject{Arrival: r.Arrival.UTC(), Stage: r.Stage.String(), Name: r.Name, Reason: r.Reason, Topic: strings.Clone(r.Topic)}
	payload := r.Payload[:min(clip, len(r.Payload))]
	reject.Clipped = len(payload) < len(r.Payload)
	if utf8.Valid(r.Payload) {
		reject.Payload = strings.ToValidUTF8(string(payload), "")
	} else {
		reject.Binary = slices.Clone(payload)
	}
	if r.Reading != nil {
		reject.Reading = readingOf("", r.Reading)
	}
	return reject
}

// Bytes returns the payload, whichever way it was sent.
func (r *Reject) Bytes() []byte {
	if r.Binary != nil {
		return r.Binary
	}
	return []byte(r.Payload)
}

// tagMap copies tags, which may be lent.
func tagMap(tags stream.Tags) map[string]string {
	return maps.Collect(stream.Tags(strings.Clone(string(tags))).All())
}

// TagsOf converts tags from their form in JSON.
func TagsOf(tags map[string]string) stream.Tags {
	list := make([]stream.Tag, 0, len(tags))
	for name, value := range tags {
		list = append(list, stream.Tag{Name: name, Value: value})
	}
	return stream.NewTags(list...)
}

// Fields are a JSON object that keeps its order.
type Fields stream.Fields

// MarshalJSON writes the object.
func (f Fields) MarshalJSON() ([]byte, error) {
	return encode.AppendJSONFields(nil, stream.Fields(f)), nil
}

// UnmarshalJSON reads an object of numbers, booleans and text.
func (f *Fields) UnmarshalJSON(b []byte) error {
	d := json.NewDecoder(bytes.NewReader(b))
	if _, err := d.Token(); err != nil {
		return err
	}
	for *f = nil; d.More(); {
		key, err := d.Token()
		if err != nil {
			return err
		}
		name, _ := key.(string)
		switch token, _ := d.Token(); value := token.(type) {
		case float64:
			*f = append(*f, stream.Field{Name: name, Value: stream.NumberValue(value)})
		case bool:
			*f = append(*f, stream.Field{Name: name, Value: stream.BoolValue(value)})
		case string:
			*f = append(*f, stream.Field{Name: name, Value: stream.TextValue(value)})
		default:
			return fmt.Errorf("the field %q is not a number, a boolean or text", name)
		}
	}
	return nil
}
