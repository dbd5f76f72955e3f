package policy

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Cached returns a Resolver that chooses from a cache. What it chooses must not be unlocked: no Secret is cached.
func (r *Resolver) Cached(cache client.Client) *Resolver {
	return &Resolver{Client: cache, Namespace: r.Namespace}
}

// Revision changes whenever the policy does.
func (p *Policy) Revision() string { return fmt.Sprint(p.object.UID, p.object.Generation) }

// Certificates is nil unless the policy has them watched and renewed.
func (p *Policy) Certificates() *inplacev1.CertificatePolicy { return p.object.Spec.Certificates }

// UsesSSH reports whether nodes can be reached without their cluster.
func (p *Policy) UsesSSH() bool { return p.object.Spec.Access.SSH != nil }
