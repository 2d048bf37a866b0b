// Package transport is what connections to brokers and to databases have in common:
// addresses, dialling, counting bytes, TLS settings, and how long to wait before trying again.
package transport

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

// ConnectTimeout bounds the way from dialling to the peer's answer.
const ConnectTimeout = 30 * time.Second

// Dial opens a TCP connection that is probed once it has been quiet for longer than quiet.
func Dial(ctx context.Context, address string, quiet time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: ConnectTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: quiet, Interval: quiet / 4, Count: 3}}
	return dialer.DialContext(ctx, "tcp", address)
}

// A Meter counts the bytes that cross the network, TLS included, TCP and IP headers not.
type Meter struct{ sent, received atomic.Int64 }

// Traffic returns the counts so far.
func (m *Meter) Traffic() (sent, received int64) { return m.sent.Load(), m.received.Load() }

// Dial is Dial for a connection whose bytes are counted.
func (m *Meter) Dial(ctx context.Context, address string, quiet time.Duration) (net.Conn, error) {
	conn, err := Dial(ctx, address, quiet)
	if err != nil {
		return nil, err
	}
	return &meteredConn{conn, m}, nil
}

type meteredConn struct {
	net.Conn
	meter *Meter
}

func (c *meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.received.Add(int64(n))
	return n, err
}

func (c *meteredConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.meter.sent.Add(int64(n))
	return n, err
}
