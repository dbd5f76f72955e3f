package policy

import (
	"cmp"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Method is the one wanted for control-plane nodes.
func (p *Policy) Method() inplacev1.Method {
	return cmp.Or(p.object.Spec.ControlPlane.Method, inplacev1.MethodOneRestart)
}
