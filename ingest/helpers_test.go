package ingest_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"edged/ingest"
	"edged/internal/settings"
	"edged/stream"
)

// arrival is when the messages of these tests come: 2026-03-14T09:26:55Z.
const arrival = 1773480415 * stream.Time(time.Second)

// A transcript is a Host that writes down every call, a line each.
type transcript struct {
	lines        []string
	parts        []string // of the rejects
	fingerprints map[uint64]uint64
	memory       map[string][]byte
	check        func(*stream.Reading)
}

func newTranscript() *transcript {
	return &transcript{fingerprints: map[uint64]uint64{}, memory: map[string][]byte{}}
}

func spellTime(t stream.Time) string { return strings.TrimPrefix(t.String(), "2026-03-14T") }

func (h *transcript) Reading(r *stream.Reading) {
	if h.check != nil {
		h.check(r)
	}
	line := spellTime(r.Time)
	if r.Tags != "" {
		line += " {" + r.Tags.String() + "}"
	}
	for _, f := range r.Fields {
		if line += " " + f.Name + "="; f.Value.Kind == stream.Text {
			line += "'" + f.Value.Text + "'"
		} else {
			line += f.Value.String()
		}
	}
	h.lines = append(h.lines, line)
}

func (h *transcript) Watermark(tags stream.Tags, t stream.Time) {
	h.lines = append(h.lines, fmt.Sprintf("watermark %s {%s}", spellTime(t), tags))
}

func (h *transcript) Reject(reason string, part []byte) {
	h.lines, h.parts = append(h.lines, "reject "+reason), append(h.parts, string(part))
}

func (h *transcript) Count(n ingest.Note)               { h.lines = append(h.lines, n.String()) }
func (h *transcript) Fingerprint(key uint64) uint64     { return h.fingerprints[key] }
func (h *transcript) SetFingerprint(key, value uint64)  { h.fingerprints[key] = value }
func (h *transcript) Recall(key string) []byte          { return h.memory[key] }
func (h *transcript) Remember(key string, value []byte) { h.memory[key] = bytes.Clone(value) }

// expect compares the lines so far, and forgets them. A wanted "reject WORDS" is any reject whose reason has those words.
func (h *transcript) expect(t *testing.T, want ...string) {
	t.Helper()
	same := len(h.lines) == len(want)
	for i := 0; same && i < len(want); i++ {
		words, isReject := strings.CutPrefix(want[i], "reject ")
		same = h.lines[i] == want[i] || isReject && strings.HasPrefix(h.lines[i], "reject ") && strings.Contains(h.lines[i], words)
	}
	if !same {
		t.Errorf("got:\n  %.2000s\nwant:\n  %s", strings.Join(h.lines, "\n  "), strings.Join(want, "\n  "))
	}
	h.lines = nil
}

// read reads an input whose keys are given as the inside of a YAML map. Its topic is t unless they name one.
func read(file, keys string, limits ingest.Limits) (*ingest.Input, error) {
	if !strings.Contains(keys, "topic:") {
		keys = "topic: t, " + keys
	}
	var in *ingest.Input
	doc := settings.Parse(file, []byte("{"+keys+"}"))
	doc.Read(func(root stream.Setting) { in = ingest.Read("in", root, time.UTC, limits) })
	return in, doc.Err()
}

func input(t testing.TB, keys string) *ingest.Input {
	t.Helper()
	in, err := read("test.yaml", keys, ingest.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return in
}

// send decodes a message and then overwrites it, as the daemon's buffers are.
func (h *transcript) send(in *ingest.Input, topic, payload string) {
	m := stream.Message{Topic: topic, Payload: []byte(payload), Arrival: arrival}
	in.Decode(&m, h)
	clear(m.Payload)
}

func (h *transcript) sendFile(in *ingest.Input, file string) {
	if err := in.DecodeStream(strings.NewReader(file), arrival, h); err != nil {
		h.lines = append(h.lines, "reject the file: "+err.Error())
	}
}

// An example is a payload with what it must lead to, the lines joined by " | ".
type example struct{ name, keys, payload, want string }

func runExamples(t *testing.T, examples []example) {
	t.Helper()
	runWith(t, examples, func(h *transcript, in *ingest.Input, payload string) { h.send(in, "t", payload) })
}

func runWith(t *testing.T, examples []example, send func(*transcript, *ingest.Input, string)) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			in := input(t, e.keys)
			for range 2 { // the second time, the scratch memory is dirty
				h := newTranscript()
				send(h, in, e.payload)
				h.expect(t, strings.Split(e.want, " | ")...)
			}
		})
	}
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

// wide spells text in UTF-16, low byte first.
func wide(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}
