package workload

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine/drain"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// drainRules runs Cluster API's drain over pods of our choosing. That code reads all it needs anew for each node,
// so it is given a client that answers from what was read once.
type drainRules struct {
	workload   *Cluster
	rules      []clusterv1.MachineDrainRule
	namespaces map[string]*corev1.Namespace

	// daemonSets has the answer to each request for one, which is all that Cluster API looks at.
	daemonSets map[client.ObjectKey]error
}

func (w *Cluster) readDrainRules(ctx context.Context) (*drainRules, error) {
	var list clusterv1.MachineDrainRuleList
	if err := w.management.List(ctx, &list, client.InNamespace(w.cluster.Namespace)); err != nil {
		return nil, errors.Wrap(err, "listing MachineDrainRules")
	}
	r := &drainRules{workload: w, rules: list.Items, namespaces: map[string]*corev1.Namespace{}, daemonSets: map[client.ObjectKey]error{}}
	return r, each(ctx, w.client, &corev1.NamespaceList{}, func(namespace *corev1.Namespace) { r.namespaces[namespace.Name] = namespace })
}

// sort returns the pods that Cluster API would evict, and those whose completion it would await. Only the result of
// its evictions tells the two apart, so those are rehearsed.
func (r *drainRules) sort(ctx context.Context, machine *clusterv1.Machine, pods []*corev1.Pod) (evictable, awaited []*corev1.Pod, err error) {
	silent := ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithSink(nil))
	result, err := r.run(silent, machine, drainClient{Client: r.workload.client, drainRules: r, pods: pods, rehearsal: true})
	evictable = slices.Concat(result.PodsDeletionTimestampSet, result.PodsToTriggerEvictionLater)
	for _, outOfTime := range result.PodsFailedEviction {
		evictable = append(evictable, outOfTime...)
	}
	return evictable, slices.Concat(result.PodsToWaitCompletedNow, result.PodsToWaitCompletedLater), err
}

// evict evicts those of the pods whose turn it is.
func (r *drainRules) evict(ctx context.Context, machine *clusterv1.Machine, pods []*corev1.Pod) (drain.EvictionResult, error) {
	return r.run(ctx, machine, drainClient{Client: r.workload.client, drainRules: r, pods: pods})
}

func (r *drainRules) run(ctx context.Context, machine *clusterv1.Machine, c drainClient) (drain.EvictionResult, error) {
	helper := &drain.Helper{Client: c, RemoteClient: c, GracePeriodSeconds: -1}
	list, err := helper.GetPodsForEviction(ctx, r.workload.cluster, machine, machine.Status.NodeRef.Name)
	if err != nil {
		return drain.EvictionResult{}, err
	}
	return helper.EvictPods(ctx, list), nil
}

// drainClient stands for both clusters.
type drainClient struct {
	client.Client
	*drainRules

	pods      []*corev1.Pod
	rehearsal bool
}

func (c drainClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list := list.(type) {
	case *clusterv1.MachineDrainRuleList:
		list.Items = c.rules
	case *corev1.PodList:
		for _, pod := range c.pods {
			if c.namespaces[pod.Namespace] != nil { // Otherwise both have gone since the pod was read.
				list.Items = append(list.Items, *pod)
			}
		}
	case *corev1.NamespaceList:
		for _, pod := range c.pods {
			if namespace := c.namespaces[pod.Namespace]; namespace != nil {
				list.Items = append(list.Items, *namespace)
			}
		}
	default:
		return c.Client.List(ctx, list, options...)
	}
	return nil
}

func (c drainClient) Get(ctx context.Context, key client.ObjectKey, daemonSet client.Object, options ...client.GetOption) error {
	if _, asked := c.daemonSets[key]; !asked {
		c.daemonSets[key] = c.Client.Get(ctx, key, daemonSet, options...)
	}
	return c.daemonSets[key]
}

func (c drainClient) SubResource(name string) client.SubResourceClient {
	if c.rehearsal {
		return rehearsedEvictions{}
	}
	return c.Client.SubResource(name)
}

type rehearsedEvictions struct{ client.SubResourceClient }

func (rehearsedEvictions) Create(context.Context, client.Object, client.Object, ...client.SubResourceCreateOption) error {
	return nil
}
