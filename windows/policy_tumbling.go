package windows

import (
	"slices"
	"time"

	"edged/stream"
)

// tumbling is a policy without a trigger: a run that is cut when the first of its rules is met.
func (c *policies) tumbling(pause time.Duration) *runs {
	t := &runs{spec: c.spec, pause: pause, size: c.count, longest: c.age, jump: c.jump.count, edge: c.jump}
	for _, punctuation := range c.punctuations {
		t.rules = append(t.rules, whenRule(punctuation))
	}
	for _, cl := range c.clauses {
		t.rules = append(t.rules, cl.rule())
	}
	return t
}

// rule cuts a run at the reading that would make the clause evict another.
func (c clause) rule() rule {
	if c.buckets == 0 && c.newest == 0 {
		return numberRule(c.name,
			func(x float64, n notes) bool { return x-n[0].Num > c.delta },
			func(x float64, n notes) notes {
				if len(n) > 0 {
					return n
				}
				return noteNumbers(n, x)
			})
	}
	// The notes are the values seen: each once for buckets, and otherwise as often as it came.
	return rule{
		judge: func(r *stream.Reading, n notes, _ bool) (verdict, error) {
			v := valueIn(r, c.name)
			if v.Kind == stream.None {
				return abstains, nil
			}
			if c.buckets > 0 {
				return cutIf(len(n) >= c.buckets && !slices.Contains(n, v)), nil
			}
			same := 0
			for _, seen := range n {
				if seen == v {
					same++
				}
			}
			return cutIf(same >= c.newest || len(n) >= maxHeld), nil
		},
		note: func(r *stream.Reading, n notes) notes {
			if v := valueIn(r, c.name); c.newest > 0 || !slices.Contains(n, v) {
				return append(n, owned(v))
			}
			return n
		},
	}
}
