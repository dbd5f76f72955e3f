package lab

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fingerprint returns, by object, all of Cluster API's objects and of the Nodes that changes when someone writes
// anything but their status.
func (c *Cluster) Fingerprint(ctx context.Context) (map[string]string, error) {
	s, err := c.readState(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := c.readNodes(ctx)
	if err != nil {
		return nil, err
	}
	prints := map[string]string{}
	add := func(object client.Object) {
		prints[describe(object)] = fmt.Sprint(object.GetUID(), object.GetGeneration(), object.GetLabels(), object.GetAnnotations(), object.GetFinalizers())
	}
	s.eachWritten(add)
	for _, node := range nodes {
		add(&node)
		prints[describe(&node)] += fmt.Sprint(node.Spec.Unschedulable, node.Spec.Taints) // A Node has no generation.
	}
	return prints, nil
}
