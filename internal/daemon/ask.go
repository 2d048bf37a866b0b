package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"edged/internal/daemon/core"
	"edged/internal/engine"
	"edged/internal/query"
	"edged/internal/web"
	"edged/stream"
)

// current returns the tenure, or why there is none.
func (d *daemon) current() (*tenure, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tenure == nil {
		return nil, fmt.Errorf("the store accepts no writes: %w", d.closed)
	}
	return d.tenure, nil
}

// Rejects implements web.Daemon.
func (d *daemon) Rejects(ctx context.Context, visit func(*stream.Reject) bool) error {
	s, err := d.current()
	if err != nil {
		return err
	}
	err = s.store.Rejects(func(r *stream.Reject) bool { return ctx.Err() == nil && visit(r) })
	return cmp.Or(err, ctx.Err()) // or a list that was cut short would pass for the whole
}

// Query implements web.Daemon. Queries take turns, and each leaves the engine
// three times as long to itself as it took, so that no client can starve it.
func (d *daemon) Query(ctx context.Context, question url.Values) ([]byte, error) {
	request, err := query.ReadRequest(question, stream.TimeOf(time.Now()))
	if err != nil {
		return nil, web.BadRequest{Err: err}
	}
	s, err := d.current()
	if err != nil {
		return nil, err
	}
	select {
	case d.queries <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var answer query.Answer
	var took time.Duration
	stopped := s.ask(s.ctx, func(c *core.Core) error {
		began := time.Now()
		defer func() { took = time.Since(began) }()
		return c.Inspect(func(e *engine.Engine, plan *engine.Plan) { answer, err = query.Run(e, plan, request) })
	})
	if stopped != nil {
		<-d.queries
		return nil, stopped
	}
	time.AfterFunc(3*took, func() { <-d.queries })
	if errors.As(err, new(query.Mistake)) {
		return nil, web.BadRequest{Err: err}
	} else if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

// An accountCache stands between clients and the engine, which is asked by one at a time and at most so often.
type accountCache struct {
	latest atomic.Pointer[engine.Accounts]

	mu      sync.Mutex
	asked   time.Time
	pending chan struct{} // closed when the engine has answered
}

const (
	accountsFresh = 100 * time.Millisecond
	// accountsPatience is how long status waits for an engine that is busy, before it makes do with older figures.
	accountsPatience = time.Second
)

// get returns the latest accounts known, or nil before the first. There is no tenure while the store is closed.
func (a *accountCache) get(ctx context.Context, s *tenure) *engine.Accounts {
	if s != nil {
		select {
		case <-a.refresh(s):
		case <-ctx.Done():
		case <-time.After(accountsPatience):
		}
	}
	return a.latest.Load()
}

func (a *accountCache) refresh(s *tenure) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pending != nil {
		return a.pending
	}
	pending, wait := make(chan struct{}), accountsFresh-time.Since(a.asked)
	a.pending = pending
	time.AfterFunc(wait, func() {
		_ = s.ask(s.ctx, func(c *core.Core) error {
			return c.Inspect(func(e *engine.Engine, _ *engine.Plan) { a.latest.Store(new(e.Accounts())) })
		})
		a.mu.Lock()
		defer a.mu.Unlock()
		a.asked, a.pending = time.Now(), nil
		close(pending)
	})
	return pending
}
