//go:build bench

package handback

import (
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"
	toolscache "k8s.io/client-go/tools/cache"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// quietPeriod is well over the second for which Cluster API puts off an object's next reconcile.
const quietPeriod = 3 * time.Second

type object interface {
	client.Object
	conditions.Getter
}

// view is what the watches have shown of the Cluster, and of the objects that its pause reaches.
type view struct {
	cluster    *clusterv1.Cluster
	children   map[string]object
	lastChange time.Time
}

// watcher times by watches, since polling would blur the figures and load the API server that is being timed.
type watcher struct {
	mu         sync.Mutex
	view       view
	milestones []*milestone
}

// milestone is the first moment at which the view meets a condition.
type milestone struct {
	name    string
	met     func(view) bool
	at      time.Time
	reached chan struct{}
}

func when(name string, met func(view) bool) *milestone {
	return &milestone{name: name, met: met, reached: make(chan struct{})}
}

func watch(ctx context.Context, cluster *lab.Cluster) (*watcher, error) {
	informers, err := cache.New(theLab.Config, cache.Options{
		Scheme: theLab.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{cluster.Namespace: {}},
	})
	if err != nil {
		return nil, errors.WithStack(err)
	}
	go informers.Start(ctx) //nolint:errcheck // It fails only when started twice.

	w := &watcher{view: view{children: map[string]object{}}}
	for _, kind := range []object{
		&clusterv1.Cluster{}, &controlplanev1.KubeadmControlPlane{}, &clusterv1.MachineDeployment{}, &clusterv1.MachineSet{}, &clusterv1.Machine{},
	} {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return nil, errors.Wrapf(err, "watching %T", kind)
		}
		handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: w.note, UpdateFunc: func(_, after any) { w.note(after) }})
		if err != nil {
			return nil, errors.Wrapf(err, "watching %T", kind)
		}
		if !toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
			return nil, errors.Wrapf(ctx.Err(), "listing %T", kind)
		}
	}
	return w, nil
}

func (w *watcher) note(changed any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.view.lastChange = time.Now()
	switch changed := changed.(type) {
	case *clusterv1.Cluster:
		w.view.cluster = changed
	case object:
		w.view.children[capi.ID(changed)] = changed
	}
	for len(w.milestones) > 0 && w.milestones[0].met(w.view) {
		w.milestones[0].at = w.view.lastChange
		close(w.milestones[0].reached)
		w.milestones = w.milestones[1:]
	}
}

// time calls start, and returns once the view has passed the milestones in their order.
func (w *watcher) time(ctx context.Context, start func() error, milestones ...*milestone) (laps, error) {
	w.mu.Lock()
	w.milestones = milestones
	w.mu.Unlock()
	if err := start(); err != nil {
		return nil, err
	}
	var parts laps
	for _, m := range milestones {
		select {
		case <-m.reached:
			part, err := newLap(m.name, m.at)
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		case <-theLab.Failed():
			return nil, theLab.Err()
		case <-ctx.Done():
			return nil, errors.Wrapf(ctx.Err(), "waiting for the end of the part %q", m.name)
		}
	}
	return parts, nil
}

// awaitQuiet keeps what Cluster API has left to do from one step out of the time of the next.
func (w *watcher) awaitQuiet(ctx context.Context) error {
	return theLab.Eventually(ctx, func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if time.Since(w.view.lastChange) < quietPeriod {
			return errors.New("the objects of Cluster API keep changing")
		}
		return nil
	})
}
