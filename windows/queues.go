package windows

import "slices"

// A deque is a slice that can lose its first elements in constant time and reuses their room.
type deque[T any] struct {
	items []T
	head  int
}

func (d *deque[T]) all() []T { return d.items[d.head:] }

func (d *deque[T]) len() int { return len(d.items) - d.head }

func (d *deque[T]) push(item T) { d.items = append(d.items, item) }

func (d *deque[T]) insert(at int, item T) { d.items = slices.Insert(d.items, d.head+at, item) }

func (d *deque[T]) drop(n int) {
	clear(d.items[d.head : d.head+n])
	if d.head += n; d.head >= d.len() {
		d.items, d.head = slices.Delete(d.items, 0, d.head), 0
	}
}

// A fifo is a queue of things that own buffers. Unlike a deque, it keeps what is dropped for its next elements.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) all() []T { return q.items[q.head:] }

func (q *fifo[T]) len() int { return len(q.items) - q.head }

func (q *fifo[T]) front() *T { return &q.items[q.head] }

func (q *fifo[T]) back() *T { return &q.items[len(q.items)-1] }

// push adds an element at the back. It holds what an earlier element left, so that its buffers can be used again.
func (q *fifo[T]) push() *T {
	if n := q.len(); len(q.items) == cap(q.items) && q.head >= n {
		for i := range n {
			q.items[i], q.items[q.head+i] = q.items[q.head+i], q.items[i]
		}
		q.items, q.head = q.items[:n], 0
	}
	if len(q.items) < cap(q.items) {
		q.items = q.items[:len(q.items)+1]
	} else {
		q.items = append(q.items, *new(T))
	}
	return q.back()
}

// drop removes the n oldest elements.
func (q *fifo[T]) drop(n int) {
	if q.head += n; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
}
