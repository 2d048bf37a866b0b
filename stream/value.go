package stream

import (
	"strconv"
	"strings"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of value. Readings from inputs never hold an Integer; only counts in results do.
const (
	None    Kind = iota // no value
	Number              // a finite float64
	Integer             // a whole number, which a sink may write as one
	Bool                // true or false
	Text                // a string
)

// A Value is a number, a boolean or text. The zero Value is no value.
type Value struct {
	Kind Kind
	Num  float64 // a Number or Integer, always finite; 1 or 0 for a Bool
	Text string  // of a Text
}

// NumberValue returns x as a Number, or no value if x is NaN or infinite.
func NumberValue(x float64) Value {
	if x*0 != 0 {
		return Value{}
	}
	return Value{Kind: Number, Num: x}
}

// IntegerValue returns n as an Integer. It is exact up to 2⁵³.
func IntegerValue(n int64) Value { return Value{Kind: Integer, Num: float64(n)} }

// TextValue returns s as Text.
func TextValue(s string) Value { return Value{Kind: Text, Text: s} }

// BoolValue returns b as a Bool.
func BoolValue(b bool) Value {
	if b {
		return Value{Kind: Bool, Num: 1}
	}
	return Value{Kind: Bool}
}

var switchWords = [...][2]string{{"off", "on"}, {"false", "true"}, {"closed", "open"}, {"offline", "online"}}

// Float returns the number that v counts as, if it counts as one. Booleans and the words on/off,
// true/false, open/closed and online/offline, in any case, count as 1 and 0.
func (v Value) Float() (float64, bool) {
	if v.Kind != Text {
		return v.Num, v.Kind != None
	}
	return switchState(v.Text)
}

func switchState(word string) (float64, bool) {
	for _, pair := range switchWords {
		for state, name := range pair {
			if len(word) == len(name) && strings.EqualFold(word, name) {
				return float64(state), true
			}
		}
	}
	return 0, false
}

// String spells v as a user would type it. No value is "".
func (v Value) String() string {
	switch v.Kind {
	case Number, Integer:
		return strconv.FormatFloat(v.Num, 'f', -1, 64)
	case Bool:
		return strconv.FormatBool(v.Num != 0)
	default:
		return v.Text
	}
}

// A Field is a named value.
type Field struct {
	Name  string
	Value Value
}

// Fields are the fields of a reading or result. No name occurs twice, and each has a value.
type Fields []Field

// Get returns the named field's value, or no value.
func (f Fields) Get(name string) Value {
	for i := range f {
		if f[i].Name == name {
			return f[i].Value
		}
	}
	return Value{}
}

// Set adds or replaces a field, and returns the list, which shares memory with f as that of append does.
// Setting no value removes the field.
func (f Fields) Set(name string, v Value) Fields {
	for i := range f {
		if f[i].Name != name {
			continue
		}
		if v.Kind == None {
			return append(f[:i], f[i+1:]...)
		}
		f[i].Value = v
		return f
	}
	if v.Kind == None {
		return f
	}
	return append(f, Field{name, v})
}
