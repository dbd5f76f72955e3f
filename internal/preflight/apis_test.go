package preflight

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

func TestOnlyAPIsThatThePathRemovesBlock(t *testing.T) {
	g := NewWithT(t)
	use := workload.APIUse{Deprecated: []workload.DeprecatedAPI{
		{Version: "v1", Resource: "endpoints"},
		{Group: "flowcontrol.apiserver.k8s.io", Version: "v1beta3", Resource: "flowschemas", RemovedIn: "1.32"},
		{Group: "networking.k8s.io", Version: "v1beta1", Resource: "ipaddresses", RemovedIn: "1.37"},
	}}
	s, stops := onPath("1.30.3 1.31.4 1.32.3 1.33.4")
	g.Expect(RemovedAPIs(s, use, stops)).To(ConsistOf(finding(plan.Error, "RemovedAPIs", "Cluster/prod",
		"flowschemas in flowcontrol.apiserver.k8s.io/v1beta3", "1.32 removes", "from v1.32.3", "spec.ignoreChecks")))
	g.Expect(RemovedAPIs(s, use, stops[:1])).To(BeEmpty())
	g.Expect(ChangesMinor(s, stops[:1])).To(BeTrue())

	s, stops = onPath("1.32.1 1.32.3")
	g.Expect(RemovedAPIs(s, use, stops)).To(BeEmpty())
	g.Expect(ChangesMinor(s, stops)).To(BeFalse())
}

func TestAnAPIServerThatWasNotAskedIsAWarning(t *testing.T) {
	s, stops := onPath("1.33.4 1.34.3")
	NewWithT(t).Expect(RemovedAPIs(s, workload.APIUse{Unasked: []string{"cp2", "cp3"}, Failure: errors.New("403 Forbidden")}, stops)).To(
		ConsistOf(finding(plan.Warning, "RemovedAPIs", "Cluster/prod", "cp2, cp3", "403 Forbidden")))
}
