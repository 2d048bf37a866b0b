package stream

import "time"

// A Setting is one place in the configuration. Every window, format and sink
// reads its own settings through it.
//
// Reading never fails: a method that finds the wrong thing records the mistake
// with its position and returns the zero value, so that one pass finds every
// mistake. An absent setting yields zero values and records nothing. Only the
// first mistake at a place is kept. A key that nobody asks for is reported as unknown.
//
// Only edged implements it, and may add methods.
type Setting interface {
	// Shape tells what is written here.
	Shape() Shape
	// Key returns an entry of a map, which may be absent.
	Key(name string) Setting
	// Need is Key for an entry that must be there; example is a value to suggest.
	Need(name, example string) Setting
	// Entries returns a map whose keys the user chooses, in the order written.
	Entries() []Entry
	// List returns the elements of a list. Anything else is a list of one.
	List() []Setting

	// Text reads a single value as it is written.
	Text() string
	// Choice returns the text, which must be one of the given words, in any case. The first is the default.
	Choice(words ...string) string
	// Bool reads true, yes or on, and false, no or off.
	Bool() bool
	// Number reads a number without a unit.
	Number() float64
	// Int returns a whole number from lowest to highest.
	Int(lowest, highest int) int
	// Bytes reads a size such as 64MiB.
	Bytes() int64
	// Span reads a duration, a calendar span or a count, above zero.
	Span() Span
	// Duration reads a length of time, zero included. A day is 24 hours, a month 31 days and a year 366.
	Duration() time.Duration
	// Time reads an instant. One without a zone is in zone.
	Time(zone *time.Location) Time
	// Zone reads the name of a time zone. It returns nil if there is none.
	Zone() *time.Location
	// Expr compiles an expression. It returns nil if there is none.
	Expr() Expr
	// Path reads a file's name, relative to the configuration file.
	Path() string
	// File returns the contents of the file named here.
	File() []byte
	// Secret reads this map's key name, or the file that name_file names.
	Secret(name string) Secret

	// Canonical spells everything under this place so that layout and comments make no difference.
	Canonical() string
	// Fail records a mistake here, or at the enclosing place if this one is absent.
	Fail(problem, fix string)
}

// Shape is the form in which a setting is written.
type Shape uint8

// The shapes of a setting.
const (
	Absent  Shape = iota // nothing is written
	Word                 // a single value that is not Numeric
	Numeric              // a single value that spells a plain number
	List                 // a list of settings
	Map                  // keys with their settings
)

// An Entry is one key of a map. Mistakes in the key itself are recorded on Key.
type Entry struct {
	Name       string
	Key, Value Setting
}

// A Secret is a password or token. It prints as a placeholder; convert it to a string to use it.
type Secret string

// String returns the placeholder.
func (Secret) String() string { return "(secret)" }

// GoString keeps the secret out of %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText keeps the secret out of JSON and logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
