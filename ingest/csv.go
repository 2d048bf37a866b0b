package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"edged/internal/document"
	"edged/stream"
)

// csvFormat reads rows of cells, as loggers send them and spreadsheets save them.
type csvFormat struct {
	columns   []string // nil if the payload has a header
	separator string   // "" if it is to be guessed

	// Scratch memory, and what follows from the input's other settings.
	table table
	ready bool
}

func readCSV(s stream.Setting) format {
	f := &csvFormat{separator: s.Key("separator").Text()}
	for _, item := range items(s.Key("columns")) {
		name := item.Text()
		if name == "_" {
			name = ""
		} else if slices.Contains(f.columns, name) && name != "" {
			item.Fail("the column "+name+" is named twice", "rename one, or write _ for a column to leave out")
		}
		f.columns = append(f.columns, name)
	}
	if word, ok := map[string]string{"tab": "\t", `\t`: "\t", "space": " ", "comma": ",", "semicolon": ";"}[f.separator]; ok {
		f.separator = word
	}
	if utf8.RuneCountInString(f.separator) > 1 || strings.ContainsAny(f.separator, "\"\r\n") {
		s.Key("separator").Fail("a separator is one character, and not a quote", `write it as in separator: ";" or separator: tab`)
	}
	return f
}

func (f *csvFormat) prepare(in *Input) {
	f.ready, f.table = true, table{stated: in.rules.decimal, named: f.columns, wanted: in.namesUsed(), most: in.limits.Values}
	if len(in.clock.paths) > 0 {
		f.table.key = in.clock.paths[0].text
	}
	for _, p := range slices.Concat(in.clock.paths, in.layout.tags) {
		f.table.textual = append(f.table.textual, p.text)
	}
	if in.rules.pivot != nil {
		f.table.textual = append(f.table.textual, in.rules.pivot.name.text)
	}
}

func (f *csvFormat) decode(d *decoder, src *feed) error {
	if !f.ready {
		f.prepare(d.Input)
	}
	t := &f.table
	defer t.release()
	if err := checkText(src.firstLine()); err != nil {
		return err
	}
	t.cautious = d.streaming
	if err := t.open(src, f.separator); err != nil || !src.more() {
		return err
	}
	if err := t.require(d.Input); err != nil {
		return err
	}
	for src.more() {
		text := src.upTo(d.limits.Bytes)
		cells, n, err := t.row(text)
		endless := n == len(text) && len(text) < len(src.rest)
		if endless {
			err = errSize
		} else if err == nil {
			err = f.record(d, cells)
		}
		if !errors.Is(err, errNoRecord) {
			if err = d.settle(err, text[:n]); err != nil {
				return err
			}
		}
		if src.advance(n); endless {
			src.skipLine()
		}
	}
	return nil
}

func (f *csvFormat) record(d *decoder, cells []string) error {
	t := &f.table
	root := d.tree.Open(document.Object, "")
	for i, text := range cells {
		c := &t.columns[i]
		if c.name == "" || c.unused {
			continue
		}
		node, err := t.cell(c, text)
		if err == nil && node.Kind == document.String && c.marks != 0 {
			err = d.strayText(c.name, text)
		}
		if node.Key = c.name; err == nil {
			err = d.tree.Add(node)
		}
		if err != nil {
			d.tree.Nodes = d.tree.Nodes[:root]
			return err
		}
	}
	d.tree.Close(root, "")
	err := d.read(record{root: root})
	d.tree.Nodes = d.tree.Nodes[:root]
	return err
}

// strayText refuses a cell such as "21.5 °C" in a column of decimals, which aggregates would pass over in silence.
func (d *decoder) strayText(name, text string) error {
	if !strings.ContainsAny(text, "0123456789") || d.rules.pivot != nil || d.rules.screen.isMissing(name, stream.TextValue(text)) {
		return nil
	}
	return fmt.Errorf("%s in %s is no number, as others in that column are: correct it, list it under missing, or leave the column out of fields", sample(text), sample(name))
}

// require refuses a table that lacks the time, a tag or all of the fields: every row would be wrong.
// It also marks the columns that nothing reads, so that no doubt about them refuses a row.
func (t *table) require(in *Input) error {
	has := func(p *path) bool {
		return slices.ContainsFunc(t.columns, func(c column) bool { return c.name == p.text })
	}
	lacks := func(p *path, key string) error {
		return fmt.Errorf("there is no column %q, only %s: correct %s, or set columns and separator", p.text, t.header(), key)
	}
	for _, p := range in.clock.paths {
		if !has(p) && !in.clock.optional {
			return lacks(p, "time")
		}
	}
	for _, p := range in.layout.tags {
		if !has(p) {
			return lacks(p, "tags")
		}
	}
	fields := in.layout.fields
	if len(fields) > 0 && !slices.ContainsFunc(fields, has) {
		return lacks(fields[0], "fields")
	}
	for i := range t.columns {
		t.columns[i].unused = len(fields) > 0 && !slices.Contains(t.wanted, t.columns[i].name)
	}
	return nil
}
