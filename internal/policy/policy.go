// Package policy finds a Cluster's UpgradePolicy and ReleaseCatalog, and turns them into a version to fetch, a
// source to fetch it from and a way to reach each node.
package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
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

// Access is a way to reach a Cluster's nodes.
type Access interface {
	// Transport returns the way to the Machine's node. It does not contact the node yet. That of a dry run
	// writes nothing to the Machine.
	Transport(ctx context.Context, machine *clusterv1.Machine, nodeName string, dryRun bool) (transport.Transport, error)

	// Remedy says what to do about a transport's error.
	Remedy(reason transport.Reason) string
}

// Unlocked is a policy with its Secrets read.
type Unlocked struct {
	Access
	Source job.Source

	// Revision changes whenever the policy or one of its Secrets does.
	Revision string
}

// Unlock reads and checks the policy's Secrets.
func (p *Policy) Unlock(ctx context.Context) (*Unlocked, error) {
	var (
		keys     = &keyring{policy: p}
		unlocked = &Unlocked{}
		err      error
	)
	if p.object.Spec.Access.SSH != nil {
		unlocked.Access, err = p.sshAccess(ctx, keys)
	} else {
		unlocked.Access, err = p.podAccess(ctx, keys)
	}
	if err != nil {
		return nil, err
	}
	if unlocked.Source, err = p.source(ctx, keys); err != nil {
		return nil, err
	}
	unlocked.Revision = fmt.Sprint(p.object.UID, p.object.Generation, keys.versions)
	return unlocked, nil
}

// Problem is an error that a person has to correct.
type Problem struct{ plan.Finding }

func (p *Problem) Error() string { return p.String() }

func problem(check, object, message string) error {
	return &Problem{plan.Finding{Severity: plan.Error, Check: check, Object: object, Message: message}}
}

// AsFinding returns the finding of an error that is a Problem.
func AsFinding(err error) (plan.Finding, bool) {
	var p *Problem
	if !errors.As(err, &p) {
		return plan.Finding{}, false
	}
	return p.Finding, true
}
