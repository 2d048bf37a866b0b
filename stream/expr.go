package stream

import "errors"

// ErrMissing is wrapped by the error of an expression that failed for want of a field or tag.
var ErrMissing = errors.New("no such field or tag")

// An Expr is a compiled expression over a reading's fields and tags. It is not safe for concurrent use.
// Only edged implements it, and may add methods.
type Expr interface {
	// Eval returns the expression's value; nil, NaN and infinity are no value. Numbers are of kind Number.
	Eval(r *Reading) (Value, error)
	// Test evaluates a condition. No value is false.
	Test(r *Reading) (bool, error)
	// Names lists the fields and tags that it mentions.
	Names() []string
}
