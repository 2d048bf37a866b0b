package mqtt

import (
	"context"
	"errors"
	"sync"

	"edged/stream"
)

// Watch shows visit what an external broker publishes, until ctx ends or the
// connection fails. It leaves no session behind. The message is lent, and has no Arrival.
func (b *Broker) Watch(ctx context.Context, filters []string, visit func(*stream.Message)) error {
	err := b.visit(ctx, filters, &visitor{message: visit})
	if errors.Is(err, errNoAnswer) || !errors.Is(err, ctx.Err()) {
		return err
	}
	return nil
}

// Probe logs in and subscribes, under a client id of its own, so that a running daemon keeps its session.
// For the built-in broker it tries the address.
func (b *Broker) Probe(ctx context.Context, filters []string) error {
	if !b.Builtin() {
		return b.visit(ctx, filters, &visitor{})
	}
	listener, err := b.listen(ctx)
	if err != nil {
		return err
	}
	return listener.Close()
}

var errNoAnswer = errors.New("the broker did not answer in time; check the url")

func (b *Broker) visit(ctx context.Context, filters []string, v *visitor) error {
	quick := *b
	quick.QoS = 0
	v.outcome = make(chan error, 1)
	endpoint := quick.Open(Options{Filters: filters, Handler: v})
	select {
	case err := <-v.outcome:
		endpoint.Close()
		return err
	case <-ctx.Done():
		if endpoint.Close(); !v.connected {
			return errNoAnswer
		}
		return ctx.Err()
	}
}

// A visitor stays until the first failure or, if it wants no messages, until it is subscribed.
type visitor struct {
	message   func(*stream.Message)
	connected bool
	once      sync.Once
	outcome   chan error
}

func (v *visitor) Message(d *Delivery) {
	if v.message != nil && d.Size == len(d.Payload) {
		v.message(&d.Message)
	}
}

func (v *visitor) State(s State) {
	v.connected = v.connected || s.Connected
	if s.Err != nil || s.Subscribed && v.message == nil {
		v.once.Do(func() { v.outcome <- s.Err })
	}
}
