package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/internal/engine"
	"edged/internal/term"
	"edged/internal/transport"
	"edged/sinks"
	"edged/stream"
)

// A courier delivers to one sink. It holds one batch, and the replay waits while that is written.
type courier struct {
	ctx      context.Context
	spec     *sinks.Spec
	out      *output
	patience time.Duration

	sink            sinks.Sink
	batch           []stream.Result
	fields          int // in batch
	delivered, lost uint64
	err             error // why it gave up
}

func (c *courier) take(p *engine.Pipeline, r *stream.Result) {
	const mostFields = 100_000
	switch {
	case p.To != nil && !slices.Contains(p.To, c.spec.Name):
	case !c.spec.Revisions && (r.Status == stream.Partial || r.Revision > 0):
	case c.err != nil:
		c.lost++
	default:
		kept := *r
		kept.Tags, kept.Fields = stream.Tags(strings.Clone(string(r.Tags))), slices.Clone(r.Fields)
		c.batch, c.fields = append(c.batch, kept), c.fields+len(r.Fields)
		if len(c.batch) >= c.spec.Batch || c.fields >= mostFields {
			c.deliver()
		}
	}
}

func (c *courier) deliver() {
	if len(c.batch) == 0 {
		return
	}
	if c.sink == nil {
		c.sink = c.spec.Open(sinks.Env{})
	}
	var refusals []sinks.Refusal
	if refusals, c.err = c.write(); c.err != nil {
		c.lost += uint64(len(c.batch))
	} else {
		c.delivered += uint64(len(c.batch) - len(refusals))
	}
	for _, refusal := range refusals {
		c.out.Reject(&stream.Reject{Arrival: stream.TimeOf(time.Now()), Stage: stream.AtSink, Name: c.spec.Name, Reason: refusal.Reason, Payload: refusal.Line})
	}
	c.batch, c.fields = c.batch[:0], 0
}

// write tries until the sink takes the batch, says that waiting will not help, or has used up the patience.
func (c *courier) write() ([]sinks.Refusal, error) {
	deadline := time.Now().Add(c.patience)
	for failures := 1; ; failures++ {
		refusals, err := c.sink.Write(c.ctx, c.batch)
		if err == nil {
			return refusals, nil
		}
		left := time.Until(deadline)
		failure := &sinks.Failure{}
		if errors.As(err, &failure) && (failure.Denied || failure.After > left) || left <= 0 {
			return nil, err
		}
		if failures == 1 {
			fmt.Fprintf(c.out.log, "sink %s: %s; trying again for %s\n", c.spec.Name, term.Safe(err.Error()), term.Duration(c.patience))
		}
		select {
		case <-time.After(min(transport.SinkDelay(failures, failure.After), left)):
		case <-c.ctx.Done():
			return nil, err
		}
	}
}
