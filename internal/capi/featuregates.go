package capi

import (
	"github.com/blang/semver/v4"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// FeatureGates returns kubeadm's feature gates as the KubeadmControlPlane wants them at a version.
func FeatureGates(kcp *controlplanev1.KubeadmControlPlane, v version.Version) map[string]bool {
	spec := kcp.Spec.KubeadmConfigSpec.DeepCopy()
	desiredstate.DefaultFeatureGates(spec, Semver(v))
	return spec.ClusterConfiguration.FeatureGates
}

// currentFeatureGates returns them at the version that it declares. A KubeadmConfig that has any others is
// either written already, or out of date for a reason that the hand-back must not hide.
func currentFeatureGates(kcp *controlplanev1.KubeadmControlPlane) map[string]bool {
	declared, _ := version.Parse(kcp.Spec.Version)
	return FeatureGates(kcp, declared)
}

// Semver converts a version for Cluster API's functions.
func Semver(v version.Version) semver.Version {
	converted, _ := semver.ParseTolerant(v.String()) // Only the zero Version fails, and gives the zero value.
	return converted
}
