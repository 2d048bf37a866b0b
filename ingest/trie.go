package ingest

import (
	"slices"
	"strings"
)

// A trie holds numbered topic filters, a level to a node.
type trie struct {
	literal    map[string]*trie
	first      string // the only literal, if there is just one: comparing it beats hashing
	only       *trie
	one        *trie // after +
	ends, tail []int // filters that end here; filters that end here with #
}

func (t *trie) empty() bool { return t.literal == nil && t.one == nil && t.tail == nil }

func (t *trie) add(levels []string, number int) {
	for _, level := range levels {
		switch level {
		case "#":
			t.tail = append(t.tail, number)
			return
		case "+":
			if t.one == nil {
				t.one = &trie{}
			}
			t = t.one
		default:
			t = t.child(level)
		}
	}
	t.ends = append(t.ends, number)
}

func (t *trie) child(level string) *trie {
	if t.literal[level] != nil {
		return t.literal[level]
	}
	child := &trie{}
	if t.only = nil; t.literal == nil {
		t.literal, t.first, t.only = map[string]*trie{}, level, child
	}
	t.literal[level] = child
	return child
}

// match fills found, which must be empty, with the numbers of the filters that match, ascending and each once.
func (t *trie) match(topic string, found []int) []int {
	found = t.walk(topic, 0, found)
	if len(found) > 1 {
		slices.Sort(found)
		found = slices.Compact(found)
	}
	return found
}

// walk follows topic from the level at start.
func (t *trie) walk(topic string, start int, found []int) []int {
	// MQTT keeps topics such as $SYS from filters that start with a wildcard.
	for wild := start > 0 || !strings.HasPrefix(topic, "$"); t != nil; wild = true {
		end := levelEnd(topic, start)
		exact, one := t.next(topic[start:end]), t.one
		if !wild {
			one = nil
		} else if t.tail != nil {
			found = append(found, t.tail...)
		}
		if end == len(topic) {
			return one.ending(exact.ending(found))
		}
		if start, t = end+1, exact; exact == nil {
			t = one
		} else if one != nil {
			found = one.walk(topic, start, found)
		}
	}
	return found
}

// next returns the node after a literal level, or nil.
func (t *trie) next(level string) *trie {
	switch {
	case t.only == nil && t.literal != nil:
		return t.literal[level]
	case level == t.first:
		return t.only
	}
	return nil
}

// ending appends the filters that match a topic which ends at t.
func (t *trie) ending(found []int) []int {
	if t == nil {
		return found
	}
	return append(append(found, t.ends...), t.tail...)
}

// levelEnd returns the end of the level at start. Levels are too short for strings.IndexByte to pay.
func levelEnd(topic string, start int) int {
	for ; uint(start) < uint(len(topic)); start++ {
		if topic[start] == '/' {
			return start
		}
	}
	return len(topic)
}
