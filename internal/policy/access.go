package policy

import (
	"context"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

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

	revision string
}

// Revision changes with all that the way to the Machine's node depends on: the policy, its Secrets, the Machine's
// addresses and its host key. Whoever changes one may have corrected the cause of a failure, and should not have to wait.
func (u *Unlocked) Revision(machine *clusterv1.Machine) string {
	return fmt.Sprint(u.revision, machine.Status.Addresses, machine.Annotations[inplacev1.HostKeyAnnotation])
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
	unlocked.revision = fmt.Sprint(p.Revision(), keys.versions)
	return unlocked, nil
}

// UsesSSH reports whether nodes can be reached without their cluster.
func (p *Policy) UsesSSH() bool { return p.object.Spec.Access.SSH != nil }
