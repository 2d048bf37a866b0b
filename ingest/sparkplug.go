package ingest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"edged/internal/charset"
	"edged/internal/document"
	"edged/stream"
)

// sparkplugFormat reads Sparkplug B, whose topics are NAMESPACE/GROUP/TYPE/NODE[/DEVICE].
// A birth message gives each metric's name, alias and type; later messages may give the alias alone.
type sparkplugFormat struct{ births birthCache }

func readSparkplug(stream.Setting) format { return &sparkplugFormat{} }

func (*sparkplugFormat) binary() {}

// announcements returns the filter for the births that go with a filter for data.
func (*sparkplugFormat) announcements(levels []string) []string {
	at := slices.IndexFunc(levels, func(level string) bool { return level == "NDATA" || level == "DDATA" })
	if at < 0 {
		return nil
	}
	births := slices.Clone(levels)
	births[at] = levels[at][:1] + "BIRTH"
	return births
}

// The numbers of the fields in Payload, Metric, Template, PropertySet and PropertyValue of sparkplug_b.proto.
const (
	payloadTime, payloadMetric, payloadUUID, payloadBody = 1, 2, 4, 5

	metricName, metricAlias, metricTime, metricType, metricNull, metricProperties = 1, 2, 3, 4, 7, 9

	metricInt, metricLong, metricFloat, metricDouble, metricBool, metricString = 10, 11, 12, 13, 14, 15
	metricBytes, metricTemplate                                                = 16, 18

	templateMetric, templateIsDefinition = 2, 5
	propertyKey, propertyValue           = 1, 2
	propertyInt                          = 3
)

// A sparkplugMessage is the state of one message being read.
type sparkplugMessage struct {
	d       *decoder
	format  *sparkplugFormat
	source  string // the key under which its birth is remembered
	isBirth bool
	birth   *birth // the one being read, or the one recalled
	unknown []uint64
}

func (f *sparkplugFormat) decode(d *decoder, src *feed) error {
	kind, source := sparkplugTopic(d)
	switch kind {
	case "STATE", "NDEATH", "DDEATH":
		return nil
	case "NCMD", "DCMD": // what a host asks for has not been measured
		d.skip(Filtered)
		return nil
	}
	m := sparkplugMessage{d: d, format: f, source: source, isBirth: strings.HasSuffix(kind, "BIRTH")}
	if m.isBirth {
		m.birth = &birth{}
	}
	d.metrics = d.metrics[:0]
	if err := m.payload(document.Bytes(src.rest), false); err != nil {
		return err
	}
	if m.isBirth {
		m.birth.remember(d.host, strings.Clone(source))
	}
	if d.overheard {
		d.skip(Filtered)
		return nil
	}
	if len(m.unknown) > 0 {
		d.reject(fmt.Sprintf("no birth message has named the alias %d: have the edge node send its birth again, by a restart or a Rebirth command", m.unknown[0]), src.rest)
	}
	return d.readMetrics()
}

// sparkplugTopic returns the type of the message, and the key of its node or device.
func sparkplugTopic(d *decoder) (kind, source string) {
	at := max(strings.Index(d.topic, "spBv1.0/"), 0) // a bridge may have put levels in front
	_, rest, _ := strings.Cut(d.topic[at:], "/")
	group, rest, _ := strings.Cut(rest, "/")
	if group == "STATE" && !strings.Contains(rest, "/") || strings.HasPrefix(d.topic, "STATE/") {
		return "STATE", ""
	}
	kind, rest, _ = strings.Cut(rest, "/")
	return kind, d.tree.Join(d.Name(), "\x00", d.topic[:at], group, "/", rest)
}

func (m *sparkplugMessage) payload(b []byte, unzipped bool) error {
	var when metric
	var uuid, body []byte
	err := eachField(b, func(f protoField) error {
		switch f.id {
		case payloadTime:
			when = sparkplugTime(f.number)
		case payloadUUID:
			uuid = f.data
		case payloadBody:
			body = f.data
		}
		return nil
	})
	if err != nil {
		return err
	}
	if string(uuid) == "SPBV1.0_COMPRESSED" && !unzipped {
		if body, err = m.unzip(body); err != nil {
			return err
		}
		return m.payload(body, true)
	}
	if !when.timed {
		when.time = m.d.arrival
	}
	return eachField(b, func(f protoField) error {
		if f.id != payloadMetric {
			return nil
		}
		return m.metric(f.data, "", when, 1)
	})
}

// unzip reads the body of a payload that Eclipse Tahu has compressed.
func (m *sparkplugMessage) unzip(body []byte) (plain []byte, err error) {
	var r io.Reader
	if source := bytes.NewReader(body); charset.Gzipped(body) {
		r, err = gzip.NewReader(source)
	} else {
		r, err = zlib.NewReader(source)
	}
	if err != nil {
		return nil, fmt.Errorf("not valid Sparkplug B: its compressed body does not unzip: %w", err)
	}
	m.d.unzipped = nil // the payload around the body may be there
	return m.d.inflate(r)
}

func sparkplugTime(millis uint64) metric {
	if millis > math.MaxInt64/uint64(time.Millisecond) {
		return metric{time: stream.Never, timed: true}
	}
	return metric{time: stream.Time(millis) * stream.Time(time.Millisecond), timed: true}
}

type sparkplugMetric struct {
	declaration
	alias          uint64
	aliased        bool
	null, doubtful bool
	value          protoField
}

func readSparkplugMetric(b []byte, when *metric) (s sparkplugMetric, err error) {
	err = eachField(b, func(f protoField) (err error) {
		switch {
		case f.id == metricName:
			s.name = document.View(f.data)
		case f.id == metricAlias:
			s.alias, s.aliased = f.number, true
		case f.id == metricTime && f.number != 0:
			*when = sparkplugTime(f.number)
		case f.id == metricType:
			s.kind = f.number
		case f.id == metricNull:
			s.null = f.number != 0
		case f.id == metricProperties:
			s.doubtful, err = badQuality(f.data)
		case f.id >= metricInt && f.id <= metricTemplate:
			s.value = f
		}
		return err
	})
	return s, err
}

// metric lists one metric, or those of a template, whose name is in parent.
func (m *sparkplugMessage) metric(b []byte, parent string, when metric, depth int) error {
	d := m.d
	s, err := readSparkplugMetric(b, &when)
	if d.tree.Left--; err != nil || d.tree.Left < 0 {
		return cmp.Or(err, document.ErrValues)
	}
	if parent != "" && s.name != "" {
		s.name = d.tree.Join(parent, "/", s.name)
	}
	if d.budget -= len(s.name); d.budget < 0 {
		return errExpansion
	}
	switch {
	case !m.resolve(&s):
		m.unknown = append(m.unknown, s.alias)
	case s.name == "":
		return errors.New("not valid Sparkplug B: a metric has neither a name nor an alias")
	case s.null:
	case s.doubtful:
		d.host.Count(Invalid)
	case s.value.id == metricTemplate:
		return m.template(s.value.data, s.name, when, depth+1)
	default:
		d.tree.Left++ // adding its value counts it again
		when.node = len(d.tree.Nodes)
		if err := addSparkplugValue(&d.tree, s.kind, s.value); err != nil {
			return err
		}
		return d.addMetric(when, s.name)
	}
	return nil
}

// resolve notes a metric of a birth, or completes any other from the birth. It reports whether the alias is known.
func (m *sparkplugMessage) resolve(s *sparkplugMetric) bool {
	if m.isBirth {
		m.birth.add(s)
		return true
	}
	if s.name != "" && s.kind != 0 {
		return true
	}
	if m.birth == nil {
		m.birth = m.format.births.recall(m.d.host, m.source)
	}
	if s.name != "" || !s.aliased {
		s.kind = m.birth.kinds[s.name]
		return true
	}
	declared, ok := m.birth.aliases[s.alias]
	s.name, s.kind = declared.name, cmp.Or(s.kind, declared.kind)
	return ok
}

func (m *sparkplugMessage) template(b []byte, name string, when metric, depth int) error {
	if depth > m.d.limits.Depth {
		return document.ErrDepth
	}
	definition := false
	err := eachField(b, func(f protoField) error {
		definition = definition || f.id == templateIsDefinition && f.number != 0
		return nil
	})
	if err != nil || definition {
		return err
	}
	return eachField(b, func(f protoField) error {
		if f.id != templateMetric {
			return nil
		}
		return m.metric(f.data, name, when, depth)
	})
}

// badQuality reports whether a metric's properties have a Quality other than GOOD.
func badQuality(properties []byte) (bad bool, err error) {
	const good = 192
	keys, values, quality := 0, 0, -1
	err = eachField(properties, func(f protoField) error {
		switch f.id {
		case propertyKey:
			if keys++; string(f.data) == "Quality" {
				quality = keys
			}
		case propertyValue:
			if values++; values == quality {
				return eachField(f.data, func(f protoField) error {
					bad = bad || f.id == propertyInt && f.number != good
					return nil
				})
			}
		}
		return nil
	})
	return bad, err
}
