package workload

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// watchTimeout is short, since an API server that has lost its etcd keeps a watch open and says nothing.
const watchTimeout = time.Minute

// Subject is a set of objects in a workload cluster that can be watched.
type Subject struct {
	resource                  schema.GroupVersionResource
	namespace, labels, fields string
}

// The Subjects that are the same for every node.
var (
	Nodes             = Subject{resource: corev1.SchemeGroupVersion.WithResource("nodes")}
	ControlPlanePods  = Subject{resource: corev1.SchemeGroupVersion.WithResource("pods"), namespace: metav1.NamespaceSystem, labels: "tier=control-plane"}
	DisruptionBudgets = Subject{resource: policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")}
)

// NodeNamed is one Node.
func NodeNamed(name string) Subject {
	return Subject{resource: Nodes.resource, fields: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// PodsOn are the pods of one Node.
func PodsOn(node string) Subject {
	return Subject{resource: ControlPlanePods.resource, fields: fields.OneTermEqualSelector("spec.nodeName", node).String()}
}

// Watcher wakes a controller when something changes in a workload cluster, and when the cluster is back after an
// outage. It stores no objects. The ClusterCache's informers would do the same, but they come back as much as
// a minute after the API server, and an upgrade restarts every API server.
type Watcher struct {
	connector *Connector
	ctx       context.Context
	queue     workqueue.TypedRateLimitingInterface[ctrl.Request]

	mu      sync.Mutex
	watches map[client.ObjectKey]watches
}

// watches are those that wake one object.
type watches struct {
	subjects []Subject
	cancel   context.CancelFunc
}

// NewWatcher returns a Watcher, which has to be made a source of one controller's.
func (c *Connector) NewWatcher() *Watcher {
	return &Watcher{connector: c, watches: map[client.ObjectKey]watches{}}
}

// Start is called by the controller, whose workers start only afterwards.
func (w *Watcher) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	w.ctx, w.queue = ctx, queue
	return nil
}

func (w *Watcher) String() string { return "workload clusters" }

// Watch has the object of that key reconciled whenever one of the subjects changes, and no longer for any other.
// A change since the caller's last read is not missed, since each watch begins with a reconcile.
func (w *Watcher) Watch(key client.ObjectKey, cluster *clusterv1.Cluster, subjects ...Subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if current, found := w.watches[key]; found {
		if slices.Equal(current.subjects, subjects) {
			return
		}
		current.cancel()
		delete(w.watches, key)
	}
	if len(subjects) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(w.ctx)
	w.watches[key] = watches{subjects: subjects, cancel: cancel}
	for _, subject := range subjects {
		go w.follow(ctx, cluster.DeepCopy(), subject, func() { w.queue.Add(ctrl.Request{NamespacedName: key}) })
	}
}

// Forget ends the object's watches.
func (w *Watcher) Forget(key client.ObjectKey) { w.Watch(key, nil) }

func (w *Watcher) follow(ctx context.Context, cluster *clusterv1.Cluster, subject Subject, wake func()) {
	for lastHeard := time.Now(); ; {
		if err := w.watchOnce(ctx, cluster, subject, wake); err == nil {
			lastHeard = time.Now()
		} else if ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).V(4).Info("Watching again after an error", "Cluster", klog.KObj(cluster), "resource", subject.resource.Resource, "err", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(outcome.Backoff(time.Since(lastHeard), outcome.Later)):
		}
	}
}

// watchOnce returns nil once a watch has ended, which it does without an error when the connection is lost.
func (w *Watcher) watchOnce(ctx context.Context, cluster *clusterv1.Cluster, subject Subject, wake func()) error {
	connection, err := w.connector.Connect(ctx, cluster)
	if err != nil {
		return err
	}
	api, err := metadata.NewForConfig(connection.Config())
	if err != nil {
		return err
	}
	objects := api.Resource(subject.resource).Namespace(subject.namespace)

	// Only the resource version is wanted. A watch without one would begin by sending every object.
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := objects.List(request, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}

	request, cancel = context.WithTimeout(ctx, watchTimeout+requestTimeout)
	defer cancel()
	changes, err := objects.Watch(request, metav1.ListOptions{
		LabelSelector: subject.labels, FieldSelector: subject.fields,
		ResourceVersion: list.ResourceVersion, TimeoutSeconds: new(int64(watchTimeout.Seconds())),
	})
	if err != nil {
		return err
	}
	defer changes.Stop()
	wake()
	for event := range changes.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		wake()
	}
	return nil
}
