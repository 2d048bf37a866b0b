package encode

import (
	"strings"

	"edged/stream"
)

// missingTag stands in a template for a tag that the result does not have.
const missingTag = "_"

// A Template is text with {pipeline} and {tag} placeholders.
type Template []part

// A part is literal text, a tag, or else the pipeline's name.
type part struct {
	literal, tag string
	levels       bool // the tag was captured from several topic levels, and keeps its slashes
}

func (p part) of(r *stream.Result) string {
	switch {
	case p.literal != "":
		return p.literal
	case p.tag != "":
		return r.Tags.Get(p.tag)
	default:
		return r.Pipeline
	}
}

// Tags lists the tags that t names.
func (t Template) Tags() (names []string) {
	for _, p := range t {
		if p.tag != "" {
			names = append(names, p.tag)
		}
	}
	return names
}

// readTemplate returns nil if s is absent.
func readTemplate(s stream.Setting) Template {
	if s.Shape() == stream.Map {
		s.Fail("YAML reads text that starts with { as a map", `put it in quotes, as in "{pipeline}"`)
		return nil
	}
	var t Template
	for text := s.Text(); text != ""; {
		literal, rest, opened := strings.Cut(text, "{")
		name, rest, closed := strings.Cut(rest, "}")
		name = strings.TrimSpace(name)
		if strings.Contains(literal, "}") || opened && (!closed || name == "" || strings.Contains(name, "{")) {
			s.Fail("the braces do not enclose a name", "write {pipeline}, or a tag's name as in {device}")
			return nil
		}
		if literal != "" {
			t = append(t, part{literal: literal})
		}
		if name == "pipeline" {
			t = append(t, part{})
		} else if opened {
			t = append(t, part{tag: name})
		}
		text = rest
	}
	if t == nil && s.Shape() != stream.Absent {
		s.Fail("this is empty", `write text such as "{pipeline}"`)
	}
	return t
}
