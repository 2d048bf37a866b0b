package replay

import (
	"io"
	"time"
)

// printEvery is the longest that a result waits to be printed while a pipe is open.
const printEvery = 100 * time.Millisecond

// A gate stands before a file, a read from which may wait on a pipe for as long as it likes.
// Meanwhile it prints the results so far, and it gives up the wait when the replay is interrupted.
type gate struct {
	replay *Replay
	file   io.Reader
	print  <-chan time.Time
	buffer []byte // its own, since a read that was given up may still fill it
}

func (g *gate) Read(p []byte) (int, error) {
	if err := g.replay.failure(); err != nil {
		return 0, err
	}
	if len(g.buffer) < len(p) {
		g.buffer = make([]byte, len(p))
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = g.file.Read(g.buffer[:len(p)])
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return copy(p, g.buffer[:n]), err
		case <-g.print:
			if g.replay.out.flush(); g.replay.out.err != nil {
				return 0, g.replay.out.err
			}
		case <-g.replay.ctx.Done():
			return 0, errInterrupted
		}
	}
}
