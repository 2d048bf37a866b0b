package store

import (
	"cmp"
	"slices"

	"edged/internal/durable"
	"edged/internal/wire"
)

// The ledger says how far everything has got. It is one record, written with each change that it describes.
// A value in use is never changed: a writer clones it, and commits the clone.
type ledger struct {
	serial                uint64 // rises with each change
	checkpoint, published uint64 // entries of the journal
	epoch                 uint64 // of the undo log
	rejects               uint64 // batches of the engine's rejects below this number are published
	limit                 int64  // the disk limit last in force
	steps                 Steps
	queues                []account // by sink
}

// An account is one sink's cursor and totals. Its batches have consecutive ids.
type account struct {
	sink      string
	head      position // the cursor
	tail      uint64   // batches from this id on are not published
	revised   uint64   // no batch from this id on revises an earlier one
	copied    []idRange
	results   int64
	bytes     int64
	oldest    int64 // Unix seconds
	sent      int64
	refused   int64
	coarsened int64
	dropped   int64
	lost      int64
	expired   int64
}

// A position is a batch, and the number of its results that are behind.
type position struct {
	id   uint64
	skip int64
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.id, q.id), cmp.Compare(p.skip, q.skip))
}

// An idRange includes from and excludes to.
type idRange struct{ from, to uint64 }

var ledgerKey = []byte{ledgerSpace}

func (l *ledger) clone() *ledger {
	c := *l
	c.serial++
	c.queues = slices.Clone(l.queues)
	return &c
}

func (l *ledger) search(sink string) (int, bool) {
	return slices.BinarySearchFunc(l.queues, sink, func(q account, sink string) int { return cmp.Compare(q.sink, sink) })
}

// view returns a copy of a sink's account.
func (l *ledger) view(sink string) account {
	if i, found := l.search(sink); found {
		return l.queues[i]
	}
	return account{sink: sink}
}

// queue returns a sink's account for changing, and adds it if need be.
func (l *ledger) queue(sink string) *account {
	i, found := l.search(sink)
	if !found {
		l.queues = slices.Insert(l.queues, i, account{sink: sink})
	}
	return &l.queues[i]
}

// numbers lists the plain fields in their stored order.
func (l *ledger) numbers() ([]*uint64, []*int64) {
	return []*uint64{&l.serial, &l.checkpoint, &l.published, &l.epoch, &l.rejects},
		[]*int64{&l.limit, &l.steps.History, &l.steps.Series, &l.steps.Rejects, &l.steps.Coarsened, &l.steps.Dropped}
}

func (q *account) numbers() ([]*uint64, []*int64) {
	return []*uint64{&q.head.id, &q.tail, &q.revised},
		[]*int64{&q.head.skip, &q.results, &q.bytes, &q.oldest, &q.sent, &q.refused, &q.coarsened, &q.dropped, &q.lost, &q.expired}
}

type numbered interface{ numbers() ([]*uint64, []*int64) }

func writeNumbers(w *wire.Writer, of numbered) {
	unsigned, signed := of.numbers()
	for _, n := range unsigned {
		w.Uint(*n)
	}
	for _, n := range signed {
		w.Int(*n)
	}
}

func readNumbers(r *wire.Reader, of numbered) {
	unsigned, signed := of.numbers()
	for _, n := range unsigned {
		*n = r.Uint()
	}
	for _, n := range signed {
		*n = r.Int()
	}
}

func (l *ledger) write(w *wire.Writer) {
	writeNumbers(w, l)
	w.Len(len(l.queues))
	for i := range l.queues {
		q := &l.queues[i]
		w.String(q.sink)
		writeNumbers(w, q)
		w.Len(len(q.copied))
		for _, ids := range q.copied {
			w.Uint(ids.from)
			w.Uint(ids.to)
		}
	}
}

func readLedger(r *wire.Reader) *ledger {
	l := &ledger{}
	readNumbers(r, l)
	l.queues = make([]account, r.Len())
	for i := range l.queues {
		q := &l.queues[i]
		q.sink = r.Text()
		readNumbers(r, q)
		for range r.Len() {
			q.copied = append(q.copied, idRange{r.Uint(), r.Uint()})
		}
	}
	return l
}

func (l *ledger) op() op {
	w := wire.Writer{B: make([]byte, 0, 128)}
	l.write(&w)
	return op{ledgerKey, seal(ledgerKey, w.B, plain)}
}

// A spare is the copy of the ledger in a file of its own, with what else a damaged store must know.
// It is written at Open and Close, and before value logs are removed.
type spare struct {
	ledger  *ledger
	next    uint64 // the journal's next number
	version uint64 // the tree's
}

func (f *folder) readSpare() (spare, error) {
	none := spare{ledger: &ledger{}}
	record, err := readFile(f.path(ledgerFile))
	if err != nil || !intact(ledgerKey, record) {
		return none, err
	}
	r := wire.Reader{B: record[recordHead:]}
	if err := f.refuseNewer(r.Uint()); err != nil {
		return none, err
	}
	return spare{next: r.Uint(), version: r.Uint(), ledger: readLedger(&r)}, nil
}

// writeSpare also proves that the disk still takes writes.
func (f *folder) writeSpare(s spare) error {
	var w wire.Writer
	w.Uint(format)
	w.Uint(s.next)
	w.Uint(s.version)
	s.ledger.write(&w)
	return durable.Replace(f.path(ledgerFile), seal(ledgerKey, w.B, plain))
}
