package daemon

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"edged/internal/store"
	"edged/internal/transport"
	"edged/internal/web"
	"edged/sinks"
	"edged/stream"
)

// A courier carries results from one queue of the outbox to its sink, on a goroutine of its own.
// It lasts for as long as the sink's settings do.
type courier struct {
	spec    *sinks.Spec
	sink    sinks.Sink
	log     *slog.Logger
	monitor *web.Monitor
	round   *round // the latest, if any

	mu                 sync.Mutex
	failure            error // the latest, while it lasts
	failures           int
	since, retry       time.Time // of the first failure, and of the next try
	delivered, refused int64
}

// A round is a courier's work in one tenure.
type round struct {
	queue   *store.Queue
	batch   int           // the most results in one write
	ending  chan struct{} // closed to ask for an end between writes
	empty   bool          // and to empty the queue first; set before that
	abort   context.CancelFunc
	stopped chan struct{}
}

func (c *courier) running() bool { return c.round != nil && !c.round.isEnding() }

func (c *courier) start(s *tenure, batch int) {
	ctx, abort := context.WithCancel(context.Background())
	r := &round{queue: s.store.Queue(c.spec.Name), batch: batch, ending: make(chan struct{}), abort: abort, stopped: make(chan struct{})}
	before := c.round
	c.round = r
	go func() {
		defer close(r.stopped)
		if before != nil {
			<-before.stopped
		}
		if err := c.run(ctx, r); err != nil {
			s.fail(err)
		}
	}()
}

// close does not wait for a sink that was left behind in a write, but closes it once that returns.
func (c *courier) close() {
	if c.round != nil && !isClosed(c.round.stopped) {
		go func() {
			<-c.round.stopped
			c.close()
		}()
		return
	}
	if err := c.sink.Close(); err != nil {
		c.log.Warn("the sink did not close", "error", err)
	}
}

// run returns an error only for a failure of the store.
func (c *courier) run(ctx context.Context, r *round) error {
	var flush time.Time // by when what is in the queue must go
	for ctx.Err() == nil {
		if r.queue.Backlog().Results == 0 {
			r.await(1, never)
			flush = time.Now().Add(c.spec.Flush)
		}
		r.await(r.batch, time.Until(flush))
		if c.failure != nil {
			r.await(math.MaxInt, time.Until(c.retry))
		}
		if r.isEnding() && (!r.empty || c.failure != nil || r.queue.Backlog().Results == 0) {
			return nil
		}
		began := time.Now()
		emptied, err := c.deliver(ctx, r.queue, r.batch)
		if err != nil {
			return err
		} else if emptied {
			flush = began.Add(c.spec.Flush)
		}
	}
	return nil
}

// await returns when so many results are in the queue, its patience is spent, or the round is ending.
func (r *round) await(results int, patience time.Duration) {
	spent := time.NewTimer(patience)
	defer spent.Stop()
	for r.queue.Backlog().Results < int64(results) {
		select {
		case <-r.queue.Wake():
		case <-spent.C:
			return
		case <-r.ending:
			return
		}
	}
}

func (r *round) isEnding() bool { return isClosed(r.ending) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// deliver sends one batch, and reports whether that was all that waited.
func (c *courier) deliver(ctx context.Context, queue *store.Queue, limit int) (emptied bool, err error) {
	if err := c.expire(queue); err != nil {
		return false, err
	}
	waiting := queue.Backlog().Results
	batch, err := queue.Read(limit)
	if err != nil || len(batch.Results) == 0 {
		return true, err
	}
	defer batch.Release()
	refusals, err := c.sink.Write(ctx, batch.Results)
	if ctx.Err() != nil {
		return false, nil //nolint:nilerr // the round is over, and the batch stays in the queue
	} else if err != nil {
		c.failed(err)
		return false, nil
	}
	if err := queue.Done(batch, c.setAside(refusals)); err != nil {
		return false, err
	}
	c.succeeded(len(batch.Results), len(refusals))
	if int64(len(batch.Results)) >= waiting {
		return true, nil
	}
	return false, c.overtake(ctx, queue, limit)
}

// overtake sends copies of fresh results ahead of a backlog, where the original will only overwrite its copy.
func (c *courier) overtake(ctx context.Context, queue *store.Queue, limit int) error {
	if !c.spec.Overwrites {
		return nil
	}
	fresh, err := queue.Fresh(limit)
	if err != nil || len(fresh) == 0 {
		return err
	}
	if _, err := c.sink.Write(ctx, fresh); err != nil && ctx.Err() == nil {
		c.failed(err)
	}
	return nil
}

func (c *courier) expire(queue *store.Queue) error {
	if c.spec.MaxAge == 0 {
		return nil
	}
	dropped, err := queue.Expire(time.Now().Add(-c.spec.MaxAge))
	if dropped > 0 {
		c.log.Warn("results have waited longer than max_age, and are dropped", "results", dropped)
	}
	return err
}

func (c *courier) setAside(refusals []sinks.Refusal) []stream.Reject {
	rejects := make([]stream.Reject, len(refusals))
	now := stream.TimeOf(time.Now())
	for i, refusal := range refusals {
		rejects[i] = stream.Reject{Arrival: now, Stage: stream.AtSink, Name: c.spec.Name, Reason: refusal.Reason, Payload: refusal.Line}
		c.monitor.Reject(&rejects[i])
	}
	if len(refusals) > 0 {
		c.log.Warn("the sink refused results, which `edged rejects` shows", "results", len(refusals), "reason", refusals[0].Reason)
	}
	return rejects
}

func (c *courier) failed(err error) {
	c.mu.Lock()
	if c.failure == nil {
		c.since = time.Now()
	}
	c.failure = err
	c.failures++
	wait := transport.SinkDelay(c.failures, failureOf(err).After)
	c.retry = time.Now().Add(wait)
	c.mu.Unlock()
	c.log.Warn("results are kept until the sink takes them", "error", err, "retry_in", wait.Round(time.Millisecond))
}

// failureOf returns what err says about trying again, which may be nothing.
func failureOf(err error) sinks.Failure {
	if failure, ok := errors.AsType[*sinks.Failure](err); ok {
		return *failure
	}
	return sinks.Failure{}
}

func (c *courier) succeeded(results, refused int) {
	if c.failure != nil {
		c.log.Info("the sink takes results again", "after", time.Since(c.since).Round(time.Second))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure, c.failures = nil, 0
	c.delivered += int64(results - refused)
	c.refused += int64(refused)
}

// describe returns all of the sink's status but its queue.
func (c *courier) describe() web.Sink {
	sent, received := c.sink.Traffic()
	c.mu.Lock()
	defer c.mu.Unlock()
	s := web.Sink{
		Name: c.spec.Name, Kind: c.spec.Kind, Address: c.spec.Target, State: web.SinkOK, Flush: web.SecondsOf(c.spec.Flush),
		Delivered: c.delivered, Refused: c.refused, Bytes: sent + received,
	}
	if c.failure != nil {
		s.State, s.For, s.Error = web.SinkUnreachable, web.SecondsOf(time.Since(c.since)), c.failure.Error()
	}
	if failureOf(c.failure).Denied {
		s.State = web.SinkRefusing
	}
	return s
}
