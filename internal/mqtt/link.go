package mqtt

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	writeTimeout = 30 * time.Second
	closeTimeout = 2 * time.Second
	// maxQueuedBytes is how far a peer may fall behind in reading before it is dropped.
	maxQueuedBytes = 4 << 20
)

// A link is the sending half of a connection. Sending never blocks: what is
// queued while one write is under way goes out together in the next.
type link struct {
	conn    net.Conn
	total   *atomic.Int64 // bytes queued on all of a broker's links
	unacked int           // guarded by the acknowledger

	mu            sync.Mutex
	queued, spare []byte
	backlog       int           // bytes queued or being written
	idle          chan struct{} // closed when the running writer ends; nil if none runs
	closed        bool
}

// send queues what add appends.
func (l *link) send(add func(dst []byte) []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.backlog > maxQueuedBytes {
		l.closed = true
		go l.conn.Close() // closing TLS writes, and may wait
		return
	}
	before := len(l.queued)
	l.queued = add(l.queued)
	l.account(len(l.queued) - before)
	if l.idle == nil {
		l.idle = make(chan struct{})
		go l.drain()
	}
}

func (l *link) sendPacket(kind byte, body ...byte) {
	l.send(func(dst []byte) []byte { return appendPacket(dst, kind, body...) })
}

func (l *link) sendAck(kind byte, id uint16) { l.sendPacket(kind, byte(id>>8), byte(id)) }

// Write lets paho's packets write themselves.
func (l *link) Write(p []byte) (int, error) {
	l.send(func(dst []byte) []byte { return append(dst, p...) })
	return len(p), nil
}

func (l *link) account(bytes int) {
	l.backlog += bytes
	if l.total != nil {
		l.total.Add(int64(bytes))
	}
}

func (l *link) drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queued) > 0 {
		out := l.queued
		l.queued, l.spare = l.spare, nil
		l.mu.Unlock()
		_ = l.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		_, err := l.conn.Write(out)
		if err != nil {
			_ = l.conn.Close()
		}
		l.mu.Lock()
		l.closed = l.closed || err != nil
		l.account(-len(out))
		if cap(out) <= 4<<10 {
			l.spare = out[:0]
		}
	}
	close(l.idle)
	l.idle = nil
}

// behind returns the bytes not yet written, and a channel that is closed once they are.
func (l *link) behind() (bytes int, idle <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return 0, l.idle
	}
	return l.backlog, l.idle
}

// finish stops sending, once what is queued has had a moment to leave.
func (l *link) finish() {
	l.mu.Lock()
	l.closed = true
	idle := l.idle
	l.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(closeTimeout):
		}
	}
}

// close is finish and hanging up.
func (l *link) close() {
	l.finish()
	_ = l.conn.Close()
}
