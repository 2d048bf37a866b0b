package windows

import "edged/synopsis"

// A pile keeps a few things that are no longer used, so that they need not be made again.
type pile[T any] []T

func (s *pile[T]) put(item T) {
	const most = 32
	if len(*s) < most {
		*s = append(*s, item)
	}
}

func (s *pile[T]) take() (item T, ok bool) {
	if last := len(*s) - 1; last >= 0 {
		item, (*s)[last] = (*s)[last], item
		*s, ok = (*s)[:last], true
	}
	return item, ok
}

// emptySummary takes a summary from spares, or makes one.
func emptySummary(spares *pile[*synopsis.Summary], plan *synopsis.Plan) *synopsis.Summary {
	summary, _ := spares.take()
	return emptied(&summary, plan)
}
