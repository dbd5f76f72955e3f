package capi

import (
	"testing"

	. "github.com/onsi/gomega"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestACatalogsCoreDNSIsPinnedOnceAndTakenOutAgain(t *testing.T) {
	g := NewWithT(t)
	pin := CoreDNSPin{DNS: bootstrapv1.DNS{ImageRepository: "b.example", ImageTag: "v1.12.0"}, FormerRepository: "a.example"}
	to := HandBackTo{Version: version.MustParse("v1.33.4"), CoreDNSTag: "v1.11.3", CoreDNS: &pin}

	pinned := NewHandBack(controlPlanePool("v1.33.4", nil, ""), to).result
	noted, ours := CoreDNSPinOf(pinned.controlPlane)
	g.Expect(noted).To(Equal(pin))
	g.Expect(ours).To(BeTrue())
	g.Expect(NewHandBack(pinned, to).Done()).To(BeTrue())

	to = HandBackTo{Version: version.MustParse("v1.34.3"), CoreDNSTag: "v1.12.1", CoreDNS: &CoreDNSPin{DNS: bootstrapv1.DNS{ImageRepository: "a.example"}, FormerRepository: "a.example"}}
	kcp := NewHandBack(pinned, to).result.controlPlane
	g.Expect(kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS).To(Equal(to.CoreDNS.DNS))
	g.Expect(kcp.Annotations).NotTo(HaveKey(inplacev1.CoreDNSAnnotation))
}
