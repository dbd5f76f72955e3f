package steps

import (
	"context"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	witnessInterval = 2 * time.Second

	// A component that has been restarted so often, and has not worked for so long after a restart, is not waited for any more.
	// It may be the only API server, and the job's timeout is meant for a slow node.
	crashLoop     = 3
	crashLoopTime = 2 * time.Minute
	// With OneRestart the whole control plane waits for it, and no component crashes for want of another.
	oneRestartCrashLoopTime = 20 * time.Second
)

// errCrashLoop ends a wait before its time.
var errCrashLoop = errors.New("it keeps crashing")

// vigil follows the trouble of one component after another.
type vigil struct {
	patience time.Duration

	component string
	// earlier is the count of restarts when the trouble was first seen. They may be months old.
	earlier int
	// since is when it was last seen not to have been restarted. The kubelet's back-off can outlast our patience, and
	// the run that follows it may be sound.
	since time.Time
}

func (w *Work) newVigil() *vigil {
	if w.method == job.OneRestart {
		return &vigil{patience: oneRestartCrashLoopTime}
	}
	return &vigil{patience: crashLoopTime}
}

// hopeless takes nil for a node on which nothing is in trouble.
func (v *vigil) hopeless(trouble *node.Trouble, now time.Time) bool {
	switch {
	case trouble == nil:
		v.component = ""
		return false
	case trouble.Component != v.component, trouble.Restarts <= v.earlier: // With fewer, it has a new pod.
		v.component, v.since, v.earlier = trouble.Component, now, trouble.Restarts
	}
	return trouble.Restarts >= crashLoop && now.Sub(v.since) >= v.patience
}

// unlessCrashing makes a check of the new version give up on a crash loop.
func (w *Work) unlessCrashing(ctx context.Context, check func() error) func() error {
	v, looked := w.newVigil(), w.host.Now()
	return func() error {
		obstacle := check()
		// Looking for trouble takes CPU time from what is starting.
		if now := w.host.Now(); obstacle != nil && now.Sub(looked) >= witnessInterval {
			if looked = now; v.hopeless(w.findTrouble(ctx), now) {
				return errCrashLoop
			}
		}
		return obstacle
	}
}

// witness keeps an eye on the control plane while kubeadm runs. When kubeadm gives up on a component it puts
// the old manifest back, and the kubelet then removes the log that says why.
func (w *Work) witness(ctx context.Context, b *backup.Backup, kubeadm func(context.Context) error) error {
	if b == nil || w.job.Role != job.ControlPlane {
		return kubeadm(ctx)
	}
	ctx, stop := context.WithCancelCause(ctx)
	suspect := make(chan *node.Trouble)
	go func() {
		var last *node.Trouble
		v := w.newVigil()
		for ticks := time.Tick(witnessInterval); ; {
			select {
			case <-ctx.Done():
				suspect <- last
				return
			case <-ticks:
				if last = w.suspectAmongReplaced(ctx, b, last); v.hopeless(last, w.host.Now()) {
					stop(errCrashLoop)
				}
			}
		}
	}()
	err := kubeadm(ctx)
	stop(nil)
	if w.suspect = <-suspect; err == nil {
		w.suspect = nil
	} else if errors.Is(context.Cause(ctx), errCrashLoop) {
		return errCrashLoop
	}
	return err
}

// suspectAmongReplaced returns the first replaced component that is in trouble. The last suspect stays one if
// its old manifest is back.
func (w *Work) suspectAmongReplaced(ctx context.Context, b *backup.Backup, last *node.Trouble) *node.Trouble {
	if last != nil && !b.Find(last.Component).Changed(w.host) {
		return last
	}
	for _, component := range node.Components {
		if b.Find(component).Changed(w.host) {
			if trouble := w.node.ComponentTrouble(ctx, component); trouble != nil {
				return trouble
			}
		}
	}
	if ctx.Err() != nil {
		return last
	}
	return nil
}
