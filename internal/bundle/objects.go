package bundle

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

const pageSize = 250

type object = *unstructured.Unstructured

// collector saves a Cluster's objects, and remembers what is needed to find the next.
type collector struct {
	bundle *Bundle
	client client.Client

	// cluster is nil if it may not be read.
	cluster *clusterv1.Cluster
	// saved has the objects as Kind/name.
	saved map[string]bool
	turns turns
}

// query is the objects of one kind in one namespace.
type query struct {
	kind      schema.GroupVersionKind
	namespace string

	// labelled leaves it to the API server to find those with the Cluster's label, and only chooses among the rest.
	labelled bool
	only     func(object) bool
}

// gatherObjects begins with those that a plan needs, so that they are the last to lack room.
func (b *Bundle) gatherObjects(ctx context.Context, reader client.Client) (*collector, error) {
	c := &collector{bundle: b, client: reader, saved: map[string]bool{}, turns: turns{}}
	refusal := c.getCluster(ctx)
	if refusal != nil && !apierrors.IsForbidden(refusal) {
		return nil, refusal
	}
	for _, q := range c.queries() {
		c.report(q.kind.Kind, q.namespace, c.list(ctx, q))
	}
	if c.cluster != nil && c.cluster.Spec.InfrastructureRef.IsDefined() {
		c.report(c.cluster.Spec.InfrastructureRef.Kind, b.Namespace, c.getInfrastructure(ctx))
	}
	c.report("Event", b.Namespace, c.list(ctx, query{kind: corev1.SchemeGroupVersion.WithKind("Event"), namespace: b.Namespace, only: func(event object) bool {
		return c.saved[field(event, "involvedObject", "kind")+"/"+field(event, "involvedObject", "name")]
	}}))
	if b.Objects == 0 {
		return nil, refusal
	}
	c.report("Cluster", b.Namespace, refusal)
	return c, nil
}

func (c *collector) queries() (queries []query) {
	namespace, cluster := c.bundle.Namespace, c.bundle.Cluster
	if c.cluster != nil && capi.IsKubeadmControlPlane(c.cluster.Spec.ControlPlaneRef) {
		// It has no label until Cluster API has adopted it.
		queries = append(queries, query{kind: controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"), namespace: namespace, only: named(c.cluster.Spec.ControlPlaneRef.Name)})
	}
	if c.cluster != nil && c.cluster.Spec.Topology.IsDefined() {
		class := c.cluster.GetClassKey()
		queries = append(queries, query{kind: clusterv1.GroupVersion.WithKind("ClusterClass"), namespace: class.Namespace, only: named(class.Name)})
	}
	for _, kind := range []string{"MachineDeployment", "MachineSet", "MachinePool", "Machine"} {
		queries = append(queries, query{kind: clusterv1.GroupVersion.WithKind(kind), namespace: namespace, labelled: true})
	}
	// All of them, since which one applies depends on the others.
	for _, namespace := range slices.Compact([]string{namespace, policy.DefaultNamespace}) {
		for _, kind := range []string{"UpgradePolicy", "ReleaseCatalog"} {
			queries = append(queries, query{kind: inplacev1.GroupVersion.WithKind(kind), namespace: namespace})
		}
	}
	ofCluster := func(o object) bool { return field(o, "spec", "clusterName") == cluster }
	return append(queries,
		query{kind: inplacev1.GroupVersion.WithKind("ClusterUpgrade"), namespace: namespace, only: ofCluster},
		query{kind: inplacev1.GroupVersion.WithKind("PinnedPolicy"), namespace: namespace, only: func(o object) bool { return c.saved["ClusterUpgrade/"+o.GetName()] }},
		query{kind: inplacev1.GroupVersion.WithKind("MachineUpgrade"), namespace: namespace, labelled: true},
		query{kind: inplacev1.GroupVersion.WithKind("HookRun"), namespace: namespace, only: ofCluster},
		query{kind: clusterv1.GroupVersion.WithKind("MachineHealthCheck"), namespace: namespace, only: ofCluster},
		query{kind: bootstrapv1.GroupVersion.WithKind("KubeadmConfig"), namespace: namespace, labelled: true},
	)
}

func (c *collector) report(kind, namespace string, err error) {
	if err != nil {
		c.bundle.note(Gap{Kind: kind, Namespace: namespace}, err)
	}
}

func (c *collector) getCluster(ctx context.Context) error {
	o, err := c.get(ctx, clusterv1.GroupVersion.WithKind("Cluster"), c.bundle.Cluster)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return ErrNoCluster
	} else if err != nil {
		return errors.Wrapf(err, "reading Cluster %s", c.bundle.Cluster)
	}
	c.cluster = &clusterv1.Cluster{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, c.cluster); err != nil {
		return errors.Wrapf(err, "reading Cluster %s", c.bundle.Cluster)
	}
	return c.save(o, rules["Cluster"])
}

// getInfrastructure keeps only the metadata, where a request may be. What else a provider's object holds is not known.
func (c *collector) getInfrastructure(ctx context.Context) error {
	ref := c.cluster.Spec.InfrastructureRef
	mapping, err := c.client.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return err
	}
	o, err := c.get(ctx, mapping.GroupVersionKind, ref.Name)
	if err != nil {
		return err
	}
	return c.save(o, resource(nil, nil))
}

func (c *collector) get(ctx context.Context, kind schema.GroupVersionKind, name string) (object, error) {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	return o, c.client.Get(ctx, client.ObjectKey{Namespace: c.bundle.Namespace, Name: name}, o)
}

func (c *collector) list(ctx context.Context, q query) error {
	options := []client.ListOption{client.InNamespace(q.namespace), client.Limit(pageSize)}
	if q.labelled {
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: c.bundle.Cluster})
	}
	passedOver := 0
	for next, more := "", true; more; more = next != "" {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(q.kind.GroupVersion().WithKind(q.kind.Kind + "List"))
		if err := c.client.List(ctx, page, append(options, client.Continue(next))...); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return errors.New("the management cluster has no such kind")
		} else if err != nil {
			return err
		}
		for i := range page.Items {
			o := &page.Items[i]
			o.SetGroupVersionKind(q.kind)
			switch {
			case q.only != nil && !q.only(o):
			case isRoutine(o) && len(c.bundle.files[fileOf(o)]) > c.bundle.limits.routine:
				passedOver++
			default:
				if err := c.save(o, rules[q.kind.Kind]); err != nil {
					return err
				}
			}
		}
		next = page.GetContinue()
	}
	if passedOver > 0 {
		return errors.Errorf("%d that show no trouble are left out, for lack of room", passedOver)
	}
	return nil
}

func (c *collector) save(o object, safe rule) error {
	text, err := yaml.Marshal(safe(o.Object))
	if err != nil {
		return errors.WithStack(err)
	}
	if len(c.bundle.files[fileOf(o)])+len(text) > c.bundle.limits.kind {
		return errFull
	}
	if err := c.bundle.add(fileOf(o), append([]byte("---\n"), text...)); err != nil {
		return err
	}
	c.bundle.Objects++
	c.saved[o.GetKind()+"/"+o.GetName()] = true
	c.turns.consider(o)
	return nil
}

func fileOf(o object) string { return "objects/" + o.GetKind() + ".yaml" }

// isRoutine is true of a record of something that went well, and that no plan needs.
func isRoutine(o object) bool {
	switch o.GetKind() {
	case "MachineUpgrade", "HookRun":
		return slices.Contains([]string{string(inplacev1.MachineUpgradeSucceeded), string(inplacev1.HookRunSucceeded)}, field(o, "status", "phase"))
	case "Event":
		return field(o, "type") == corev1.EventTypeNormal
	default:
		return false
	}
}

func named(name string) func(object) bool {
	return func(o object) bool { return o.GetName() == name }
}

func field(o object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}
