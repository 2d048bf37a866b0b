package ingest

import (
	"errors"
	"fmt"
	"strings"

	"edged/internal/document"
	"edged/stream"
)

// single reads a payload that is one value.
func (f jsonFormat) single(d *decoder, text string) error {
	if err := checkText(text); err != nil {
		return err
	}
	text, root := strings.TrimSpace(text), len(d.tree.Nodes)
	if text == "" {
		return nil
	}
	if x, ok := document.ParseBool(text); ok {
		return d.readNode(document.Node{Kind: document.Bool, Num: x})
	}
	if text[0] == '"' || !f.bare {
		n, err := d.tree.ParseJSON(text)
		if err == nil && n == len(text) {
			return d.read(record{root: root})
		}
		if d.tree.Nodes = d.tree.Nodes[:root]; !f.bare {
			return fmt.Errorf("not valid JSON: it starts with %s; set format: auto to take plain text as a value", sample(text))
		}
	}
	return d.readNode(document.Node{Kind: document.String, Text: text})
}

func (d *decoder) readNode(n document.Node) error {
	if err := d.tree.Add(n); err != nil {
		return err
	}
	return d.read(record{root: len(d.tree.Nodes) - 1})
}

// singles reads a stream that has a bare value on each line.
func (f jsonFormat) singles(d *decoder, src *feed) error {
	first, _ := cutLine(src.rest[blanks(src.rest):])
	first = strings.TrimSpace(first)
	if _, isSwitch := stream.TextValue(first).Float(); !isSwitch && !isBlank(first) && readNumeral(first).fits == 0 {
		return errors.New("this is not JSON, as it starts with " + sample(first) + ": set the input's format to csv or line")
	}
	return d.eachLine(src, func(line string, n int) (int, error) { return n, f.single(d, line) })
}
