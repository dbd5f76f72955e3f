package capi

import (
	"encoding/json"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// CoreDNSPin is the image of CoreDNS that KCP enforces because a catalog lists it. KCP migrates the Corefile and
// changes the Deployment itself, and replaces no Machine for it.
type CoreDNSPin struct {
	// Without a tag it is the end of a pin.
	bootstrapv1.DNS `json:",inline"`

	// FormerRepository is the one that KCP had before any pin, and gets back afterwards.
	FormerRepository string `json:"formerRepository,omitempty"`
}

// CoreDNSPinOf returns what KCP says of CoreDNS, and whether a hand-back has pinned that. What someone has changed
// since is theirs.
func CoreDNSPinOf(kcp *controlplanev1.KubeadmControlPlane) (pin CoreDNSPin, ours bool) {
	dns := kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS
	if json.Unmarshal([]byte(kcp.Annotations[inplacev1.CoreDNSAnnotation]), &pin) == nil && pin.DNS == dns {
		return pin, dns.ImageTag != ""
	}
	return CoreDNSPin{DNS: dns, FormerRepository: dns.ImageRepository}, false
}

// CoreDNSAppliers returns the field managers that apply a field of KCP's clusterConfiguration.dns.
func CoreDNSAppliers(kcp *controlplanev1.KubeadmControlPlane, field string) []string {
	return Appliers(kcp, "spec", "kubeadmConfigSpec", "clusterConfiguration", "dns", field)
}

func (to HandBackTo) declareCoreDNS(kcp *controlplanev1.KubeadmControlPlane) {
	if to.CoreDNS == nil {
		return
	}
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS = to.CoreDNS.DNS
	if delete(kcp.Annotations, inplacev1.CoreDNSAnnotation); to.CoreDNS.ImageTag != "" || to.CoreDNS.ImageRepository != to.CoreDNS.FormerRepository {
		note, _ := json.Marshal(to.CoreDNS) // It has only strings.
		annotate(kcp, inplacev1.CoreDNSAnnotation, string(note))
	}
}
