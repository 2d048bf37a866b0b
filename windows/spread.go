package windows

import "math"

// A spread is the count, mean, scatter and extremes of some numbers.
type spread struct {
	n, mean, squares, low, high float64 // squares is the sum of squared distances from the mean
}

func spreadOf(x float64) spread { return spread{n: 1, mean: x, low: x, high: x} }

// plus returns the spread of both sets of numbers.
func (a spread) plus(b spread) spread {
	if a.n == 0 {
		return b
	}
	n, apart := a.n+b.n, b.mean-a.mean
	mean := a.mean + apart*(b.n/n)
	if math.IsInf(apart, 0) {
		mean = a.mean*(a.n/n) + b.mean*(b.n/n)
	}
	return spread{n, mean, a.squares + b.squares + apart*apart*(a.n*b.n/n), min(a.low, b.low), max(a.high, b.high)}
}
