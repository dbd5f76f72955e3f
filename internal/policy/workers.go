package policy

import inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"

// DeclaresBefore reports whether worker pools get the new version in their templates before their nodes have it.
func (p *Policy) DeclaresBefore() bool {
	return p.object.Spec.Workers.Declare == inplacev1.DeclareBefore
}

// EveryMinor reports whether workers follow the control plane at each of its minors.
func (p *Policy) EveryMinor() bool { return p.object.Spec.Workers.Hops == inplacev1.HopsEveryMinor }
