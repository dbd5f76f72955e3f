package capi

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
)

// NoteCertificates records on the Machine what its node has reported, if that is news. It first tells Cluster API,
// which reads a node's certificate only once, and replaces the Machine by that date. So it is never told an earlier one.
func NoteCertificates(ctx context.Context, c client.Client, machine *clusterv1.Machine, record certificates.Record) error {
	if machine.Annotations[inplacev1.CertificatesAnnotation] == record.String() {
		return nil
	}
	expiry, ref := record.Named("apiserver").NotAfter, machine.Spec.Bootstrap.ConfigRef
	if expiry.After(machine.Status.CertificatesExpiryDate.Time) && ref.Kind == "KubeadmConfig" {
		config := &bootstrapv1.KubeadmConfig{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: ref.Name}}
		patch, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": {
			clusterv1.MachineCertificatesExpiryDateAnnotation: expiry.Format(time.RFC3339),
		}}})
		if err := c.Patch(ctx, config, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
			return errors.Wrapf(err, "writing the certificates' expiry to %s", ID(config))
		}
	}
	return errors.Wrapf(update(ctx, c, machine, func() { annotate(machine, inplacev1.CertificatesAnnotation, record.String()) }), "noting the certificates of %s", ID(machine))
}

// withRenewal returns the Machine with the expiry that it will show once it is no longer paused or, if it is being
// renewed, with none.
func withRenewal(machine *clusterv1.Machine, config *bootstrapv1.KubeadmConfig, renewing bool) *clusterv1.Machine {
	if config == nil || metav1.HasAnnotation(machine.ObjectMeta, clusterv1.MachineCertificatesExpiryDateAnnotation) {
		return machine // Its own annotation goes before the KubeadmConfig's.
	}
	renewed := *machine
	if expiry, err := time.Parse(time.RFC3339, config.Annotations[clusterv1.MachineCertificatesExpiryDateAnnotation]); renewing {
		renewed.Status.CertificatesExpiryDate = metav1.Time{}
	} else if err == nil {
		renewed.Status.CertificatesExpiryDate = metav1.NewTime(expiry)
	}
	return &renewed
}

// ExpiryAsksForRollout reports whether KCP, once released, would replace the Machine for its certificates.
func (s *Snapshot) ExpiryAsksForRollout(machine *clusterv1.Machine, now time.Time) bool {
	days, expiry := s.ControlPlane.Spec.Rollout.Before.CertificatesExpiryDays, withRenewal(machine, s.configs[machine.Name], false).Status.CertificatesExpiryDate
	return days > 0 && !expiry.IsZero() && expiry.Time.Before(now.AddDate(0, 0, int(days)))
}

// SANsHalfWritten reports whether a KubeadmConfig has other names than KCP, as after a hand-back that was cut short.
func (s *Snapshot) SANsHalfWritten() bool {
	return slices.ContainsFunc(s.Pools[0].Machines, func(machine *clusterv1.Machine) bool {
		config := s.configs[machine.Name]
		return config != nil && !slices.Equal(config.Spec.ClusterConfiguration.APIServer.CertSANs, s.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.CertSANs)
	})
}

// declareSANs gives KCP the names. KCP replaces a Machine whose KubeadmConfig has others.
func (to HandBackTo) declareSANs(kcp *controlplanev1.KubeadmControlPlane) {
	if to.Certificates == nil || !to.Certificates.Undeclared {
		return
	}
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.CertSANs = to.Certificates.SANs
	if delete(kcp.Annotations, inplacev1.SANsAnnotation); len(to.Certificates.Ours) > 0 {
		annotate(kcp, inplacev1.SANsAnnotation, strings.Join(to.Certificates.Ours, ","))
	}
}

// copySANs gives a KubeadmConfig the names, unless it differs from KCP for a reason that the hand-back must not hide.
func (to HandBackTo) copySANs(config *bootstrapv1.KubeadmConfig, kcp *controlplanev1.KubeadmControlPlane) {
	names := &config.Spec.ClusterConfiguration.APIServer.CertSANs
	if to.Certificates != nil && to.Certificates.Undeclared && slices.Equal(*names, kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.CertSANs) {
		*names = to.Certificates.SANs
	}
}

// PostponeUpkeep notes on the Cluster that a person has cancelled what the manager began unasked.
func PostponeUpkeep(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, until time.Time) error {
	return errors.Wrap(update(ctx, c, cluster, func() { annotate(cluster, inplacev1.UpkeepPostponedAnnotation, until.UTC().Format(time.RFC3339)) }), "postponing the upkeep")
}
