package workload

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-api/controllers/noderefutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// laggingTaints outlast their cause for a moment, as on the node that was upgraded just before.
var laggingTaints = []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}

// places are where an evicted pod may go. The Nodes have no more than it takes to tell which suits it.
type places struct {
	// open nodes take new pods, and those in flight will once we are done with them.
	open, inFlight []*corev1.Node

	// nodes counts all that were read, and partial is true if the cluster has more.
	nodes   int
	partial bool

	// closed are the names that close was given.
	closed []string
}

// A drain reads Nodes until it knows somePlaces that are open, and the rest only for a pod that those do not settle.
// Otherwise draining every node of a cluster would cost the square of their number.
const somePlaces, somePlacesPage = 20, 50

func (w *Cluster) readPlaces(ctx context.Context) (p places, err error) {
	err = each(ctx, w.client, &corev1.NodeList{}, p.add)
	return p, err
}

// readSomePlaces always reads the named Node.
func (w *Cluster) readSomePlaces(ctx context.Context, name string) (p places, _ error) {
	seen := false
	for next := ""; !p.partial; p.partial = len(p.open) >= somePlaces {
		var page corev1.NodeList
		if err := w.client.List(ctx, &page, client.Limit(somePlacesPage), client.Continue(next)); err != nil {
			return p, errors.Wrap(err, "listing Nodes")
		}
		for i := range page.Items {
			p.add(&page.Items[i])
			seen = seen || page.Items[i].Name == name
		}
		if next = page.Continue; next == "" {
			return p, nil
		}
	}
	if seen {
		return p, nil
	}
	node, err := w.node(ctx, name)
	p.add(node)
	return p, err
}

func (p *places) add(node *corev1.Node) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(laggingTaints, taint.Key) })
	slim := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: node.Spec}
	switch p.nodes++; {
	case !node.Spec.Unschedulable && noderefutil.IsNodeReady(node):
		p.open = append(p.open, slim)
	case metav1.HasAnnotation(node.ObjectMeta, inplacev1.CordonAnnotation):
		p.inFlight = append(p.inFlight, slim)
	}
}

// close counts the named nodes as in flight.
func (p *places) close(names []string) {
	p.closed = names
	p.open = slices.DeleteFunc(p.open, func(node *corev1.Node) bool {
		if slices.Contains(names, node.Name) {
			p.inFlight = append(p.inFlight, node)
		}
		return slices.Contains(names, node.Name)
	})
}

// fitsElsewhere goes by taints, node selector and node affinity. Free resources and volumes are left to the scheduler.
func fitsElsewhere(log klog.Logger, pod *corev1.Pod, nodes []*corev1.Node) bool {
	const comparisonOperators = true
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		_, repelled := scheduling.FindMatchingUntoleratedTaint(log, node.Spec.Taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule
		}, comparisonOperators)
		matches, _ := affinity.Match(node)
		return node.Name != pod.Spec.NodeName && matches && !repelled
	})
}
