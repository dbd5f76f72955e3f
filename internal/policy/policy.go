// Package policy finds a Cluster's UpgradePolicy and ReleaseCatalog, and turns them into a version to fetch, a
// source to fetch it from and a way to reach each node.
package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// DefaultNamespace is where config/default installs the manager, whose policies and catalogs serve every namespace.
const DefaultNamespace = "capi-inplace-system"

// Resolver holds what the manager brings to every policy.
type Resolver struct {
	Client    client.Client
	Workloads *workload.Connector
	Lists     *source.Lists

	// SSH returns the transport to the node that a policy describes. The agents and the pool are its own to add.
	SSH func(ssh.Config) transport.Transport

	// Namespace holds the policies and catalogs that serve every namespace. It may be empty.
	Namespace string

	AgentImage string
}

// Policy is an UpgradePolicy, or the defaults, as it applies to one Cluster.
type Policy struct {
	// Ref finds the policy again. It is namespace/name, or empty for the defaults.
	Ref string

	resolver *Resolver
	cluster  *clusterv1.Cluster
	object   *inplacev1.UpgradePolicy
}

// Choose returns the policy of that name or, without a name, the one that selects the Cluster.
func (r *Resolver) Choose(ctx context.Context, cluster *clusterv1.Cluster, name string) (*Policy, error) {
	object, err := policies.choose(ctx, r, cluster, name, "spec.policyName of the ClusterUpgrade")
	if err != nil {
		return nil, err
	}
	return r.newPolicy(cluster, object), nil
}

// Get returns the policy that was chosen before.
func (r *Resolver) Get(ctx context.Context, cluster *clusterv1.Cluster, ref string) (*Policy, error) {
	if ref == "" {
		return r.newPolicy(cluster, nil), nil
	}
	// The reference comes from an object in the Cluster's namespace, and must not lead into another tenant's.
	namespace, name, _ := strings.Cut(ref, "/")
	if slices.Contains(r.namespaces(cluster), namespace) {
		listed, err := policies.list(ctx, r.Client, namespace)
		if err != nil {
			return nil, err
		}
		for _, object := range listed {
			if object.Name == name {
				return r.newPolicy(cluster, object), nil
			}
		}
	}
	return nil, problem("PolicyNotFound", "UpgradePolicy/"+name,
		fmt.Sprintf("is the policy of this upgrade, and is gone from namespace %s. Create it again.", namespace))
}

func (r *Resolver) newPolicy(cluster *clusterv1.Cluster, object *inplacev1.UpgradePolicy) *Policy {
	if object == nil {
		return &Policy{resolver: r, cluster: cluster, object: &inplacev1.UpgradePolicy{}}
	}
	return &Policy{Ref: client.ObjectKeyFromObject(object).String(), resolver: r, cluster: cluster, object: object}
}

// id names the policy in a message.
func (p *Policy) id() string {
	if p.Ref == "" {
		return "an UpgradePolicy"
	}
	return "UpgradePolicy/" + p.object.Name
}

// subject is the object that a finding about the policy is about.
func (p *Policy) subject() string {
	if p.Ref == "" {
		return "Cluster/" + p.cluster.Name
	}
	return p.id()
}

// Cached returns a Resolver that chooses from a cache. What it chooses must not be unlocked: no Secret is cached.
func (r *Resolver) Cached(cache client.Client) *Resolver {
	return &Resolver{Client: cache, Namespace: r.Namespace}
}

// Revision changes whenever the policy does.
func (p *Policy) Revision() string { return fmt.Sprint(p.object.UID, p.object.Generation) }
