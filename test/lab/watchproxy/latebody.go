package watchproxy

import (
	"bytes"
	"io"
	"time"
)

// backlog is how many reads may be held back before the API server is made to wait.
const backlog = 1 << 12

// lateBody is a stream whose bytes become readable a while after they arrived. It reads ahead, so that a burst
// of events is late by the delay and not by the sum of their delays.
type lateBody struct {
	upstream io.ReadCloser
	delay    func() (current time.Duration, changed <-chan struct{})
	chunks   chan chunk
	closed   chan struct{}
	due      chunk
}

type chunk struct {
	data    []byte
	err     error
	arrived time.Time
}

func newLateBody(upstream io.ReadCloser, delay func() (time.Duration, <-chan struct{})) *lateBody {
	b := &lateBody{upstream: upstream, delay: delay, chunks: make(chan chunk, backlog), closed: make(chan struct{})}
	go b.readAhead()
	return b
}

func (b *lateBody) readAhead() {
	buffer := make([]byte, 32<<10)
	for {
		n, err := b.upstream.Read(buffer)
		select {
		case b.chunks <- chunk{data: bytes.Clone(buffer[:n]), err: err, arrived: time.Now()}:
		case <-b.closed:
			return
		}
		if err != nil {
			return
		}
	}
}

func (b *lateBody) Read(p []byte) (int, error) {
	for len(b.due.data) == 0 {
		if b.due.err != nil {
			return 0, b.due.err
		}
		b.due = <-b.chunks
		b.holdBack(b.due.arrived)
	}
	n := copy(p, b.due.data)
	b.due.data = b.due.data[n:]
	return n, nil
}

func (b *lateBody) holdBack(arrived time.Time) {
	for {
		delay, changed := b.delay()
		select {
		case <-time.After(time.Until(arrived.Add(delay))):
			return
		case <-changed:
		}
	}
}

func (b *lateBody) Close() error {
	close(b.closed)
	return b.upstream.Close()
}
