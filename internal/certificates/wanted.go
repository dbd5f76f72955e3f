package certificates

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

const (
	defaultRenewBefore = 30 * day

	// headStart is how long before KCP would replace a Machine for its certificates they are renewed at the latest.
	// It has room for a weekly window.
	headStart = 14 * day

	// maxRenewBefore keeps a certificate of one year from being due as soon as it is renewed.
	maxRenewBefore = 358 * day

	// placeholder is a name that every API server has anyway. It stays where the last of ours has gone, if KCP's
	// clusterConfiguration would otherwise be empty: KCP's webhook lets nobody remove that.
	placeholder = "kubernetes"
)

// Wanted is what a policy asks of a control plane.
type Wanted struct {
	Work inplacev1.CertificateWork

	// SANs is KCP's list as it is to be, and Ours those in it that only the policy has put there.
	SANs, Ours []string

	// Undeclared is true if KCP does not say so yet.
	Undeclared bool

	// Findings say what of the policy is left out.
	Findings []plan.Finding
}

// Want works that out.
func Want(policy inplacev1.CertificatePolicy, kcp *controlplanev1.KubeadmControlPlane) Wanted {
	declared, ours := kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.CertSANs, ourSANs(kcp)
	w := Wanted{Work: inplacev1.CertificateWork{RenewBefore: metav1.Duration{Duration: renewBefore(policy, kcp)}}, SANs: declared, Ours: ours}

	var listed []string
	for _, name := range policy.APIServerSANs {
		listed = append(listed, string(name))
	}
	foreign := without(declared, ours)
	if _, inTopology := kcp.Labels[clusterv1.ClusterTopologyOwnedLabel]; inTopology && len(without(foreign, []string{placeholder})) > 0 && len(without(listed, foreign)) > 0 {
		w.Findings = append(w.Findings, plan.Finding{
			Severity: plan.Warning, Check: "SANsOfClass", Object: "KubeadmControlPlane/" + kcp.Name,
			Message: "gets its certSANs from the Cluster's class, which would take the policy's apiServerSANs out again and replace its Machines. They are left out.",
		})
		return w
	}

	w.Work.AddSANs, w.Work.RemoveSANs = listed, without(ours, listed)
	w.SANs = append(without(declared, w.Work.RemoveSANs), without(listed, declared)...)
	if len(w.SANs) == 0 && len(declared) > 0 && hasNothingElse(kcp) {
		w.SANs = []string{placeholder}
	}
	w.Ours = without(listed, foreign)
	slices.Sort(w.Ours)
	w.Undeclared = !slices.Equal(w.SANs, declared) || !slices.Equal(w.Ours, ours)
	return w
}

// renewBefore comes before KCP would replace a Machine, and so late that a new certificate is not due at once.
func renewBefore(policy inplacev1.CertificatePolicy, kcp *controlplanev1.KubeadmControlPlane) time.Duration {
	before := defaultRenewBefore
	if policy.RenewBefore != nil {
		before = policy.RenewBefore.Duration
	}
	replaced := time.Duration(min(kcp.Spec.Rollout.Before.CertificatesExpiryDays, 365)) * day
	if replaced > 0 {
		before = max(before, min(replaced+headStart, maxRenewBefore))
	}
	validity := time.Duration(kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.CertificateValidityPeriodDays) * day
	if validity == 0 || validity >= before+day {
		return before
	}
	// Halfway through the time that a certificate has. The agent would halve a period that leaves less than a day.
	return max(validity/2, min((replaced+validity)/2, validity-day))
}

// hasNothingElse leaves out what the same hand-back may remove.
func hasNothingElse(kcp *controlplanev1.KubeadmControlPlane) bool {
	rest := kcp.Spec.KubeadmConfigSpec.ClusterConfiguration
	rest.APIServer.CertSANs, rest.DNS = nil, bootstrapv1.DNS{}
	return !rest.IsDefined()
}

// ourSANs returns the names that a policy has added to KCP, sorted.
func ourSANs(kcp *controlplanev1.KubeadmControlPlane) []string {
	return strings.FieldsFunc(kcp.Annotations[inplacev1.SANsAnnotation], func(r rune) bool { return r == ',' })
}

func without(names, unwanted []string) (kept []string) {
	for _, name := range names {
		if !slices.Contains(unwanted, name) {
			kept = append(kept, name)
		}
	}
	return kept
}
