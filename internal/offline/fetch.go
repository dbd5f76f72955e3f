package offline

import (
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 250

// NoClusterError is the error of Fetch if the management cluster has answered, and has no such Cluster.
type NoClusterError struct{ error }

// Fetch reads a Cluster's objects from a management cluster. It only lists, and needs no kind in the client's scheme.
// An empty namespace or cluster stands for the only one.
func Fetch(ctx context.Context, c client.Client, namespace, cluster string) (*Objects, error) {
	o := newObjects()
	o.live = true
	if err := o.fetch(ctx, c, clusterKind, client.InNamespace(namespace)); meta.IsNoMatchError(err) {
		return nil, errors.New("this cluster has no Cluster kind. Choose the management cluster")
	} else if err != nil {
		return nil, err
	}
	chosen, err := o.chooseCluster(namespace, cluster)
	if err != nil {
		return nil, NoClusterError{err}
	}

	if err := checkSize(ctx, c, chosen.Namespace, chosen.Name); err != nil {
		return nil, err
	}
	for _, kind := range []string{controlPlaneKind, deploymentKind, setKind, machineKind, machinePoolKind} {
		options := []client.ListOption{client.InNamespace(chosen.Namespace)}
		// A control plane has no such label until Cluster API has adopted it.
		if kind != controlPlaneKind {
			options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: chosen.Name})
		}
		if err := o.fetch(ctx, c, kind, options...); err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
	}

	// A tenant may not be allowed to read these, and can be given a plan all the same.
	var optional []key
	for _, namespace := range slices.Compact([]string{chosen.Namespace, managerNamespace}) {
		optional = append(optional, key{kind: policyKind, namespace: namespace}, key{kind: catalogKind, namespace: namespace})
	}
	if chosen.Spec.Topology.IsDefined() {
		optional = append(optional, key{kind: classKind, namespace: chosen.GetClassKey().Namespace})
	}
	for _, where := range optional {
		if err := o.fetch(ctx, c, where.kind, client.InNamespace(where.namespace)); apierrors.IsForbidden(err) {
			o.unread = append(o.unread, fmt.Sprintf("any %s in namespace %s (which you may not list)", where.kind, where.namespace))
		} else if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
	}
	return o, nil
}

func (o *Objects) fetch(ctx context.Context, c client.Reader, kind string, options ...client.ListOption) error {
	k := kindNamed(kind)
	gvk := k.GroupVersion().WithKind(kind + "List")
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(gvk)
		err := c.List(ctx, page, append(options, client.Limit(pageSize), client.Continue(next))...)
		if meta.IsNoMatchError(err) && k.decodeOlder != nil && gvk.Version != olderVersion {
			gvk.Version = olderVersion
			continue
		} else if err != nil {
			return errors.Wrapf(err, "listing each %s", kind)
		}
		for _, item := range page.Items {
			text, err := item.MarshalJSON()
			if err == nil {
				err = o.add(metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: kind}, text, "the management cluster")
			}
			if err != nil {
				return err
			}
		}
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}
