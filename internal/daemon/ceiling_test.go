package daemon

import (
	"slices"
	"testing"
	"time"
)

func TestACeilingIsBelievedOnlyWhenEarlyCommitsConfirmIt(t *testing.T) {
	type filling struct {
		count int
		took  time.Duration
	}
	prompt := func(n int) []filling { return slices.Repeat([]filling{{20, time.Millisecond}}, n) }
	for name, c := range map[string]struct {
		batches []filling
		early   bool
		found   int
	}{
		"one prompt batch":            {prompt(1), false, 0},
		"two are worth a try":         {prompt(2), true, 0},
		"devices in step":             {append(prompt(2), filling{20, time.Second}), false, 0},
		"a broker's limit":            {prompt(9), true, 1},
		"it outlasts the backlog":     {append(prompt(6), filling{3, time.Second}), true, 1},
		"until the broker sends more": {append(prompt(6), filling{21, time.Second}), false, 1},
	} {
		var limit ceiling
		found := 0
		for _, b := range c.batches {
			if limit.sealed(b.count, b.took, 1000) {
				found++
			}
		}
		if limit.reached(20) != c.early || found != c.found {
			t.Errorf("%s: %+v, found %d times", name, limit, found)
		}
	}
}
