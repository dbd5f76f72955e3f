package capi

import (
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

func TestEachMachineHasThePatchesThatItWasSetUpWith(t *testing.T) {
	first := &bootstrapv1.KubeadmConfig{}
	first.Spec.InitConfiguration.Patches.Directory, first.Spec.JoinConfiguration.Patches.Directory = "/etc/init", "/etc/join"
	joined := first.DeepCopy()
	joined.Spec.JoinConfiguration.Discovery.BootstrapToken.Token = "abcdef.0123456789abcdef"

	s := &Snapshot{configs: map[string]*bootstrapv1.KubeadmConfig{"first": first, "joined": joined}}
	for machine, want := range map[string]string{"first": "/etc/init", "joined": "/etc/join", "without a config": ""} {
		if got := s.PatchesDirectory(machine); got != want {
			t.Errorf("the Machine %s has the patches %q, want %q", machine, got, want)
		}
	}
}
