package policy

import (
	"cmp"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const defaultMachineTimeout = 20 * time.Minute

// MachineTimeout is how long a node may take to be healthy at the new version, before it rolls itself back.
func (p *Policy) MachineTimeout() time.Duration {
	if timeout := p.object.Spec.MachineTimeout; timeout != nil {
		return timeout.Duration
	}
	return defaultMachineTimeout
}

// Method is the one wanted for control-plane nodes.
func (p *Policy) Method() inplacev1.Method {
	return cmp.Or(p.object.Spec.ControlPlane.Method, inplacev1.MethodOneRestart)
}

// Certificates is nil unless the policy has them watched and renewed.
func (p *Policy) Certificates() *inplacev1.CertificatePolicy { return p.object.Spec.Certificates }

// AutoUpdate reports whether the catalog's automatic rules may upgrade the Cluster.
func (p *Policy) AutoUpdate() bool { return p.object.Spec.AutoUpdate }
