package clusterupgrade

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// A control plane whose certificates have expired cannot be asked about its health, and cannot get worse. So a request
// for certificates alone has the nodes looked at even if the cluster does not answer, and renews those that have
// expired without waiting for anything in the cluster. From then on it is careful again.

// mayBeExpired reports whether to go on without the workload cluster.
func (s *scope) mayBeExpired() bool {
	return s.only == inplacev1.ScopeCertificates && s.workload != nil && s.policy != nil && s.policy.UsesSSH() &&
		!s.abandoned && (!s.cancelled || s.hold.State == capi.Paused) &&
		(s.recovering || slices.ContainsFunc(s.snapshot.Pools[0].Machines, func(machine *clusterv1.Machine) bool {
			m := s.machines[machine.Name]
			return !s.started && (m == nil || m.Status.Phase == "" || slices.Contains(stagingPhases, m.Status.Phase))
		}))
}

// unreachableRemedy is what to do about a cluster that does not answer.
func (s *scope) unreachableRemedy() string {
	if slices.ContainsFunc(s.snapshot.Pools[0].Machines, func(machine *clusterv1.Machine) bool {
		return !machine.Status.CertificatesExpiryDate.IsZero() && machine.Status.CertificatesExpiryDate.Time.Before(s.now)
	}) || s.only == inplacev1.ScopeCertificates {
		return "The upgrade goes on once its API server answers. Expired certificates are renewed by a ClusterUpgrade with spec.only: Certificates, if its policy has access.ssh."
	}
	return "The upgrade goes on once its API server answers."
}

// lastKnown is what the Machines remember of their nodes.
func lastKnown(snapshot *capi.Snapshot) *workload.State {
	state := &workload.State{Nodes: map[string]workload.Node{}}
	for _, machine := range snapshot.Machines {
		info := ptr.Deref(machine.Status.NodeInfo, corev1.NodeSystemInfo{})
		if kubelet, err := version.Parse(info.KubeletVersion); err == nil {
			name := machine.Status.NodeRef.Name
			state.Nodes[name] = workload.Node{Name: name, OperatingSystem: info.OperatingSystem, Architecture: info.Architecture, Running: []version.Version{kubelet}}
		}
	}
	return state
}

// mustFinishRenewal reports whether a release would leave the control plane broken, or have KCP replace it.
func (s *scope) mustFinishRenewal() bool {
	return s.recovering || (s.only == inplacev1.ScopeCertificates &&
		slices.ContainsFunc(s.snapshot.Pools[0].Machines, func(machine *clusterv1.Machine) bool { return s.snapshot.ExpiryAsksForRollout(machine, s.now) }))
}

// unlessRenewing drops what must not keep certificates from being renewed: all that is wrong with workers, and what
// expired certificates explain.
func (s *scope) unlessRenewing(findings []plan.Finding) []plan.Finding {
	if s.only != inplacev1.ScopeCertificates {
		return findings
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f plan.Finding) bool {
		return !s.snapshot.Pools[0].Has(f.Object) || (s.recovering && f.Check == "NodeUnhealthy")
	})
}
