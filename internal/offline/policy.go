package offline

import (
	"context"
	"fmt"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

const managerNamespace = policy.DefaultNamespace

// rules are what the objects say of how a Cluster is upgraded. The catalog and the class may be nil.
type rules struct {
	policy  *policy.Policy
	rollout policy.Rules
	catalog *inplacev1.ReleaseCatalog
	class   *clusterv1.ClusterClass
}

// rulesFor chooses as the manager does. If a finding says that it cannot, the defaults stand in.
func (o *Objects) rulesFor(cluster *clusterv1.Cluster, policyName string) (r rules, findings []plan.Finding, err error) {
	if cluster.Spec.Topology.IsDefined() {
		key := cluster.GetClassKey()
		r.class = named[*clusterv1.ClusterClass](o, key.Namespace, key.Name)
	}

	cluster = cluster.DeepCopy()
	cluster.Namespace = namespaceOf(cluster)
	ctx, resolver := context.Background(), &policy.Resolver{Client: lister{objects: o}, Namespace: managerNamespace}
	if r.policy, err = resolver.Choose(ctx, cluster, policyName); err == nil {
		r.rollout, _ = r.policy.Rules() // The check has its error.
		if finding, invalid := policy.AsFinding(r.policy.Check()); invalid {
			findings = append(findings, finding)
		}
		r.catalog, err = r.policy.Catalog(ctx)
	}
	if finding, isProblem := policy.AsFinding(err); isProblem {
		findings, err = append(findings, finding), nil
	}
	if err == nil && r.policy == nil {
		r.policy, err = resolver.Get(ctx, cluster, "")
	}
	if err == nil && r.policy.Ref == "" {
		findings = append(findings, elsewhere[*inplacev1.UpgradePolicy](o, cluster)...)
	}
	if r.catalog == nil {
		findings = append(findings, elsewhere[*inplacev1.ReleaseCatalog](o, cluster)...)
	}
	return r, findings, err
}

// elsewhere warns of the policies or catalogs in a namespace without Clusters, which may be the manager's.
func elsewhere[T client.Object](o *Objects, cluster *clusterv1.Cluster) (findings []plan.Finding) {
	explained := map[string]bool{"": true, managerNamespace: true, cluster.Namespace: true}
	for _, other := range all[*clusterv1.Cluster](o, "") {
		explained[other.Namespace] = true
	}
	for _, object := range all[T](o, "") {
		if !explained[object.GetNamespace()] {
			findings = append(findings, plan.Finding{
				Severity: plan.Warning, Check: "OtherNamespace", Object: capi.ID(object),
				Message: fmt.Sprintf("is in namespace %s, which is neither the Cluster's nor %s, so the plan ignores it. If the manager runs there, take the namespace out of the saved object.",
					object.GetNamespace(), managerNamespace),
			})
		}
	}
	return findings
}

// lister lists policies and catalogs, which is all that choosing among them asks of a client.
type lister struct {
	client.Client
	objects *Objects
}

func (l lister) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	namespace := (&client.ListOptions{}).ApplyOptions(options).Namespace
	switch list := list.(type) {
	case *inplacev1.UpgradePolicyList:
		list.Items = values(all[*inplacev1.UpgradePolicy](l.objects, namespace))
	case *inplacev1.ReleaseCatalogList:
		list.Items = values(all[*inplacev1.ReleaseCatalog](l.objects, namespace))
	default:
		return errors.Errorf("a %T cannot be read from saved objects", list)
	}
	return nil
}

func values[T any](pointers []*T) (values []T) {
	for _, pointer := range pointers {
		values = append(values, *pointer)
	}
	return values
}
