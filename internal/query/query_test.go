package query_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"edged/internal/config"
	"edged/internal/encode"
	"edged/internal/engine"
	"edged/internal/query"
	"edged/internal/term"
	"edged/stream"
)

const configuration = `
timezone: Europe/Berlin
tags: {gateway: g1}
inputs: {in: {topic: dev/+device, time: ts}}
pipelines:
  history: {from: in, window: {tilted: {scale: natural}}, aggregate: {temp: [mean, p99.9], mode: [last]}}
  plain: {from: in, window: {tumbling: {size: 1m}}}
`

// now is 10:40 in Berlin.
var now = stream.TimeOf(time.Date(2026, 3, 14, 9, 40, 0, 0, time.UTC))

type discard struct{}

func (discard) Result(*engine.Pipeline, *stream.Result) {}
func (discard) Reject(*stream.Reject)                   {}
func (discard) Reading(string, *stream.Reading)         {}
func (discard) Warn(string)                             {}

type asker func(question string) (query.Answer, error)

// recorded returns a way to ask about three hours in which two devices sent 0, 1, 2 and so on every
// ten minutes. One series fits the cache. Questions and answers go through their HTTP forms.
func recorded(t *testing.T, mode string) asker {
	cfg, err := config.Parse("test.yaml", []byte(configuration))
	check(t, err)
	e, err := engine.Open(cfg.Plan, engine.NewMemory(), discard{}, engine.Options{Memory: 1 << 20, History: 1 << 20, Series: 1})
	check(t, err)
	for i := range 19 {
		up := time.Duration(i) * 10 * time.Minute
		wall := now.Add(up - 3*time.Hour)
		e.Advance(engine.Clock{Wall: wall, Up: up})
		for _, device := range []string{"d2", "d1"} {
			e.Message(&stream.Message{Topic: "dev/" + device, Arrival: wall, Payload: fmt.Appendf(nil, `{"ts":%d,"temp":%d,"mode":%s}`, wall, i, mode)})
		}
	}
	return func(question string) (answer query.Answer, err error) {
		values, err := url.ParseQuery(question)
		check(t, err)
		request, err := query.ReadRequest(values, now)
		if err != nil {
			return answer, err
		}
		request, err = query.ReadRequest(request.Values(), now)
		check(t, err)
		direct, err := query.Run(e, cfg.Plan, request)
		if err != nil {
			return answer, err
		}
		text, err := json.Marshal(direct)
		check(t, errors.Join(err, json.Unmarshal(text, &answer)))
		return answer, nil
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRanges(t *testing.T) {
	ask := recorded(t, `"eco"`)
	for question, want := range map[string]string{
		"":                                     "d1 06:00-09:45 19 in 6; d2 06:00-09:45 19 in 6; ",
		"tag=device=d2&tag=gateway=g1&last=5m": "d2 09:30-09:45 2 in 1; ",
		"tag=device=d1&last=50m":               "d1 08:45-09:45 6 in 4; ",
		"tag=device=d1&last=2h":                "d1 07:00-09:45 17 in 5; ",
		"tag=device=d1&last=1y":                "d1 06:00-09:45 19 in 6; ",
		"tag=device=d1&from=2026-03-14T08:00&to=2026-03-14T08:00:00Z": "d1 07:00-08:00 6 in 1; ",
		"tag=device=d1&level=1d":  "d1 23:00-23:00 19 in 1; ",
		"tag=device=d1&level=all": "d1 06:00-09:45 19 in 11; ",
		"limit=1":                 "d1 06:00-09:45 19 in 6; more",
		"tag=device=d3":           "",
		"tag=gateway=g2":          "",
		"to=2026-03-01":           "",
	} {
		answer, err := ask(question)
		check(t, err)
		var got string
		for _, s := range answer.Series {
			got += fmt.Sprintf("%s %s-%s %d in %d; ", s.Tags["device"], s.Start.Format("15:04"), s.End.Format("15:04"), s.Readings, len(s.Slots))
		}
		if answer.More {
			got += "more"
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", question, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	ask := recorded(t, `"eco"`)
	for question, want := range map[string]string{
		"pipeline=plain":      "ask for history",
		"device=d1":           `no parameter "device"`,
		"tag=d1":              "NAME=VALUE",
		"tag=a=1&tag=a=2":     "one value",
		"last=60":             "such as 90m",
		"last=1h&to=now":      "leave out from and to",
		"from=60":             "is neither",
		"from=2026-02-30":     "is neither",
		"from=1h&to=2h":       "range is empty",
		"level=5m":            "15m, 1h, 1d, 1mo or all",
		"limit=many":          "whole number",
		"limit=-1":            "from 1 to",
		"field=mean&field=te": `no "te": choose from mode_last, temp_mean, temp_p99_9`,
	} {
		if _, err := ask(question); !errors.As(err, new(query.Mistake)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", question, err, want)
		}
	}
}

func TestAMonthBeforeTheLastOfMarch(t *testing.T) {
	cfg, err := config.Parse("test.yaml", []byte(configuration))
	check(t, err)
	e, err := engine.Open(cfg.Plan, engine.NewMemory(), discard{}, engine.Options{})
	check(t, err)
	answer, err := query.Run(e, cfg.Plan, query.Request{From: "1mo", Now: stream.TimeOf(time.Date(2026, 3, 31, 10, 0, 0, 0, time.UTC))})
	if got := answer.From.Format(time.RFC3339); err != nil || got != "2026-02-28T11:00:00Z" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestFormats(t *testing.T) {
	// The device's text must stay text in a spreadsheet and on a terminal.
	answer, err := recorded(t, `"=1,\u001b[2J"`)("tag=device=d1&last=35m&field=mean,mode")
	check(t, err)
	var got strings.Builder
	check(t, answer.WriteTable(&got, term.Style{}))
	check(t, answer.WriteCSV(&got))
	want := `history  device=d1 gateway=g1
covers 2026-03-14 10:00 to 2026-03-14 10:45 Europe/Berlin: 5 readings in 3 slots

  aggregate  whole range  by slot
  mode_last   =1,\x1b[2J
  temp_mean           16  ▁▅█

  start             level   mode_last  temp_mean
  2026-03-14 10:00  15m    =1,\x1b[2J       14.5
  2026-03-14 10:15  15m    =1,\x1b[2J         16
  2026-03-14 10:30  15m    =1,\x1b[2J       17.5
device,gateway,level,start,end,readings,mode_last,temp_mean
` + strings.ReplaceAll(`d1,g1,15m,2026-03-14T09:00:00Z,2026-03-14T09:15:00Z,2,TEXT,14.5
d1,g1,15m,2026-03-14T09:15:00Z,2026-03-14T09:30:00Z,1,TEXT,16
d1,g1,15m,2026-03-14T09:30:00Z,2026-03-14T09:45:00Z,2,TEXT,17.5
d1,g1,total,2026-03-14T09:00:00Z,2026-03-14T09:45:00Z,5,TEXT,16
`, "TEXT", "\"'=1,\x1b[2J\"")
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", got.String(), want)
	}
}

func TestFieldsAreSpelledInJSONAsInResults(t *testing.T) {
	slot := query.Slot{Fields: []stream.Field{{Name: "on_last", Value: stream.BoolValue(true)}, {Name: "a\xfe", Value: stream.TextValue("b\xff")}}}
	text, err := json.Marshal(slot.Fields)
	if want := encode.AppendJSONFields(nil, stream.Fields(slot.Fields)); err != nil || string(text) != string(want) {
		t.Errorf("got %s (%v), want %s", text, err, want)
	}
}
