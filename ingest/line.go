package ingest

import (
	"errors"
	"fmt"
	"strings"

	"edged/internal/document"
	"edged/stream"
)

const measurementTag = "measurement"

// lineFormat reads InfluxDB's line protocol. It is more lenient than InfluxDB in two ways:
// NaN is no value, and the unit of a time is told by its size.
type lineFormat struct{}

func readLine(stream.Setting) format { return lineFormat{} }

func (lineFormat) tags() {}

func (lineFormat) decode(d *decoder, src *feed) error {
	definitions := false // an export by influx_inspect starts with statements
	return d.eachLine(src, func(line string, n int) (int, error) {
		if line[0] == '#' || definitions {
			definitions = line == "# DDL" || definitions && line != "# DML"
			return n, errNoRecord
		}
		tags := len(d.tags)
		p := lineParser{d: d, text: src.upTo(d.limits.Bytes)}
		r, err := p.point()
		if err == nil {
			n, err = p.at, d.read(r)
		} else if !pastLimit(err) {
			// Only the first line is given up, so that an unclosed quote does not swallow the rest.
			d.tree.Nodes, err = d.tree.Nodes[:r.root], fmt.Errorf("not valid line protocol: %w", err)
		}
		d.tags = d.tags[:tags]
		return n, err
	})
}

type lineParser struct {
	d    *decoder
	text string
	at   int
}

var (
	endsName  = [256]bool{',': true, ' ': true, '\n': true, '\r': true}
	endsKey   = [256]bool{',': true, ' ': true, '\n': true, '\r': true, '=': true}
	endsQuote = [256]bool{'"': true}
)

// token reads up to one of the given bytes. A backslash escapes those, and inside quotes itself too.
func (p *lineParser) token(ends *[256]bool) string {
	start, escaped := p.at, false
	for ; p.at < len(p.text) && !ends[p.text[p.at]]; p.at++ {
		if p.text[p.at] == '\\' && p.at+1 < len(p.text) && escapable(p.text[p.at+1], ends) {
			p.at++
			escaped = true
		}
	}
	raw := p.text[start:p.at]
	if !escaped {
		return raw
	}
	plain := p.d.name[:0]
	for i := 0; i < len(raw); i++ {
		if raw[i] == '\\' && i+1 < len(raw) && escapable(raw[i+1], ends) {
			i++
		}
		plain = append(plain, raw[i])
	}
	p.d.name = plain
	return p.d.tree.Join(document.View(plain))
}

func escapable(c byte, ends *[256]bool) bool {
	return c >= ' ' && ends[c] || c == '\\' && ends == &endsQuote
}

func (p *lineParser) take(c byte) bool {
	if p.at < len(p.text) && p.text[p.at] == c {
		p.at++
		return true
	}
	return false
}

func (p *lineParser) spaces() (found bool) {
	for p.take(' ') {
		found = true
	}
	return found
}

func (p *lineParser) key() (string, error) {
	key := p.token(&endsKey)
	if key == "" || !p.take('=') {
		return "", fmt.Errorf("expected name=value at %s", sample(key))
	}
	return key, nil
}

func (p *lineParser) point() (record, error) {
	d := p.d
	r := record{root: d.tree.Open(document.Object, "")}
	measurement := p.token(&endsName)
	if measurement == "" {
		return r, errors.New("the measurement is missing")
	}
	d.addTag(measurementTag, measurement)
	for p.take(',') {
		key, err := p.key()
		if err != nil {
			return r, err
		}
		if d.addTag(key, p.token(&endsKey)); d.budget < 0 {
			return r, errExpansion
		}
	}
	if !p.spaces() {
		return r, errors.New("expected a space and then fields, as in air,room=lab temp=21.5")
	}
	for more := true; more; more = p.take(',') {
		if err := p.field(); err != nil {
			return r, err
		}
	}
	d.tree.Close(r.root, "")
	err := p.end(&r)
	return r, err
}

func (p *lineParser) field() error {
	key, err := p.key()
	if err != nil {
		return err
	}
	var ok bool
	node := document.Node{Kind: document.String}
	if p.take('"') {
		if node.Text = p.token(&endsQuote); !p.take('"') {
			return fmt.Errorf("the text of %s has no closing quote", sample(key))
		}
	} else if node, ok = lineValue(p.token(&endsName)); !ok {
		return fmt.Errorf("%s is %s, which is no number, boolean or text in quotes", sample(key), sample(node.Text))
	}
	node.Key = key
	return p.d.tree.Add(node)
}

func lineValue(text string) (n document.Node, ok bool) {
	n.Text = text
	if last := len(text) - 1; last > 0 && (text[last] == 'i' || text[last] == 'u') && document.AllDigits(strings.TrimPrefix(text[:last], "-")) {
		n.Text = text[:last]
	}
	if n.Num, ok = document.ParseNumber(n.Text); ok {
		n.Kind = document.Number
		return n, true
	}
	switch text {
	case "t", "T":
		text = "true"
	case "f", "F":
		text = "false"
	}
	if n.Num, ok = document.ParseBool(text); ok {
		n.Kind = document.Bool
	}
	return n, ok || document.IsNull(text)
}

// end reads the time, if there is one, and the end of the line.
func (p *lineParser) end(r *record) error {
	spaced := p.spaces()
	rest, n := cutLine(p.text[p.at:])
	p.at += n
	if rest = strings.TrimSpace(rest); rest == "" {
		return nil
	}
	if !spaced || !document.AllDigits(strings.TrimPrefix(rest, "-")) {
		return fmt.Errorf("expected a time in digits after the fields, but found %s", sample(rest))
	}
	if len(p.d.clock.paths) > 0 { // time_format is about that field
		return nil
	}
	when, err := p.d.clock.format.Number(rest, p.d.clock.zone)
	if err != nil {
		return fmt.Errorf("the time %s %w", sample(rest), err)
	}
	r.time, r.timed = when.Earlier, true
	return nil
}
