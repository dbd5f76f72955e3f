package pod

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// tail sends the payload of each frame in the pod's log, and nil whenever the log grows, until the context
// ends. Whenever the log breaks off, it says why and starts again from the top.
func (d *delivery) tail(ctx context.Context, frames chan<- []byte, setbacks chan<- error) {
	// What is read a second time shows that the kubelet answers, but not that the agent lives.
	var known int
	for {
		var read int
		err := d.readLog(ctx, true, func(payload []byte) error {
			send(ctx, frames, bytes.Clone(payload))
			return nil
		}, func(count int) {
			if read += count; read > known {
				known = read
				send(ctx, frames, nil)
			}
		})
		if err != nil {
			send(ctx, setbacks, err)
		}
		if !pause(ctx, d.timeouts.retry) {
			return
		}
	}
}

// readLog hands each frame of the pod's log to one function, and tells another how many bytes arrive.
func (d *delivery) readLog(ctx context.Context, follow bool, frame func(payload []byte) error, arrived func(count int)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.timeouts.silence, func() { cancel(errors.Errorf("nothing arrived for %s", d.timeouts.silence)) })
	defer watchdog.Stop()

	log, err := d.api.Pods(d.namespace).GetLogs(d.name, &corev1.PodLogOptions{Container: containerName, Follow: follow}).Stream(ctx)
	if err == nil {
		defer log.Close()
		_, err = io.Copy(&wire.Decoder{Frame: frame}, io.TeeReader(log, onWrite(func(count int) {
			watchdog.Reset(d.timeouts.silence)
			arrived(count)
		})))
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return errors.Wrap(err, "failed to read its log")
}

type onWrite func(count int)

func (f onWrite) Write(p []byte) (int, error) {
	f(len(p))
	return len(p), nil
}
