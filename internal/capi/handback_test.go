package capi

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func machineAt(name, v string) *clusterv1.Machine {
	return &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterv1.MachineSpec{Version: v}}
}

func setAt(name, v string, replicas int32) *clusterv1.MachineSet {
	set := &clusterv1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
	set.Spec.Replicas, set.Spec.Template.Spec.Version = ptr.To(replicas), v
	return set
}

func deploymentPool(v string, machines []*clusterv1.Machine, sets ...*clusterv1.MachineSet) *Pool {
	deployment := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "md"}}
	deployment.Spec.Template.Spec.Version = v
	return &Pool{deployment: deployment, sets: sets, Machines: machines}
}

func controlPlanePool(v string, gates map[string]bool, dnsTag string) *Pool {
	kcp := &controlplanev1.KubeadmControlPlane{ObjectMeta: metav1.ObjectMeta{Name: "cp"}}
	kcp.Spec.Version, kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS.ImageTag = v, dnsTag
	config := &bootstrapv1.KubeadmConfig{ObjectMeta: metav1.ObjectMeta{Name: "cp1"}}
	config.Spec.ClusterConfiguration.FeatureGates = gates
	return &Pool{controlPlane: kcp, Machines: []*clusterv1.Machine{machineAt("cp1", v)}, configs: map[string]*bootstrapv1.KubeadmConfig{"cp1": config}}
}

func TestHandBackWrites(t *testing.T) {
	const old, target = "v1.33.4", "v1.34.3"
	localMode := map[string]bool{"ControlPlaneKubeletLocalMode": true}
	workers := func(v string) []*clusterv1.Machine {
		return []*clusterv1.Machine{machineAt("w1", v), machineAt("w2", v)}
	}

	for name, test := range map[string]struct {
		pool   *Pool
		target string
		except []string
		want   []string
	}{
		"Machines, then the current MachineSet, then the deployment": {
			deploymentPool(old, workers(old), setAt("earlier", "v1.32.3", 0), setAt("current", old, 2)), target, nil,
			[]string{"Machine/w1", "Machine/w2", "MachineSet/current", "MachineDeployment/md"},
		},
		"only what a crash left unwritten": {
			deploymentPool(old, workers(target), setAt("earlier", old, 0), setAt("current", target, 2)), target, nil,
			[]string{"MachineDeployment/md"},
		},
		"not an empty earlier revision that has the target": {
			deploymentPool(old, workers(target), setAt("rolled-back", target, 0), setAt("current", old, 2)), target, nil,
			[]string{"MachineSet/current", "MachineDeployment/md"},
		},
		"a deployment with no replicas": {
			deploymentPool(old, nil, setAt("current", old, 0)), target, nil,
			[]string{"MachineSet/current", "MachineDeployment/md"},
		},
		"no template while a Machine is behind": {
			deploymentPool(old, workers(old), setAt("current", old, 2)), target, []string{"w2"},
			[]string{"Machine/w1"},
		},
		"but never a MachineSet without its deployment": {
			deploymentPool(old, workers(target), setAt("current", target, 2)), target, []string{"w2"},
			[]string{"MachineDeployment/md"},
		},
		"no version where there was none":  {deploymentPool("", workers(""), setAt("current", "", 2)), target, nil, nil},
		"nor a lower patch unasked":        {deploymentPool("v1.34.4", nil, setAt("current", "v1.34.4", 0)), target, nil, nil},
		"never a lower version":            {deploymentPool("v1.35.0", nil, setAt("current", "v1.35.0", 0)), target, nil, nil},
		"no config while the gates remain": {controlPlanePool(old, localMode, ""), target, nil, []string{"Machine/cp1", "KubeadmControlPlane/cp"}},
		"the gate that KCP adds": {
			controlPlanePool("v1.30.3", nil, ""), "v1.31.4", nil, []string{"Machine/cp1", "KubeadmConfig/cp1", "KubeadmControlPlane/cp"},
		},
		"the gate that KCP drops": {
			controlPlanePool("v1.35.0", localMode, ""), "v1.36.0", nil, []string{"Machine/cp1", "KubeadmConfig/cp1", "KubeadmControlPlane/cp"},
		},
		"not a config that is out of date for another reason": {
			controlPlanePool(old, map[string]bool{"Other": true}, ""), target, nil, []string{"Machine/cp1", "KubeadmControlPlane/cp"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			to := HandBackTo{Version: version.MustParse(test.target), Except: test.except}
			handBack := NewHandBack(test.pool, to)
			var got []string
			for _, w := range handBack.writes {
				got = append(got, ID(w.after))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("writes %v, want %v", got, test.want)
			}
			if !NewHandBack(handBack.result, to).Done() {
				t.Error("a second hand-back would write again")
			}
		})
	}
}

func TestAPinnedCoreDNSTagIsOnlyRaised(t *testing.T) {
	for pinned, want := range map[string]string{"": "", "v1.11.3": "v1.12.1", "v1.12.1": "v1.12.1", "v1.13.0": "v1.13.0"} {
		handBack := NewHandBack(controlPlanePool("v1.33.4", nil, pinned), HandBackTo{Version: version.MustParse("v1.34.3"), CoreDNSTag: "v1.12.1"})
		if got := handBack.result.controlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS.ImageTag; got != want {
			t.Errorf("with v1.12.1 running, the tag %q became %q, want %q", pinned, got, want)
		}
	}
}

func written(h *HandBack) string {
	var ids []string
	for _, w := range h.writes {
		ids = append(ids, ID(w.after))
	}
	return strings.Join(ids, " ")
}

func TestATopologyIsWrittenFirstAndWorkersAreDeclaredWithoutTheirMachines(t *testing.T) {
	to := HandBackTo{Version: version.MustParse("v1.34.3+vendor.1")}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: clusterv1.ClusterSpec{Topology: clusterv1.Topology{Version: "v1.33.4"}}}
	h := NewHandBack(controlPlanePool("v1.33.4", map[string]bool{"ControlPlaneKubeletLocalMode": true}, ""), to)
	h.DeclareTopology(cluster, to)
	h.Declare(deploymentPool("v1.33.4", []*clusterv1.Machine{machineAt("w1", "v1.33.4")}, setAt("current", "v1.33.4", 1)), to, true)
	if got, want := written(h), "Cluster/c Machine/cp1 KubeadmControlPlane/cp MachineSet/current MachineDeployment/md"; got != want {
		t.Errorf("writes %s, want %s", got, want)
	}
	if marks := h.writes[0].after; marks.GetLabels()[inplacev1.HandedBackLabel] != "v1.34.3_vendor.1" || marks.GetAnnotations()[inplacev1.PreviousVersionAnnotation] != "v1.33.4" {
		t.Errorf("the Cluster is marked with %v and %v", marks.GetLabels(), marks.GetAnnotations())
	}
}

func TestADeclarationThatWasCutShortIsFinishedThoughNoLongerWanted(t *testing.T) {
	to := HandBackTo{Version: version.MustParse("v1.34.3"), Templates: map[string]Template{"": {Name: "new"}}}
	whole, half := deploymentPool("v1.33.4", nil, setAt("current", "v1.33.4", 1)), deploymentPool("v1.33.4", nil, setAt("current", "v1.34.3", 1))
	half.sets[0].Spec.Template.Spec.InfrastructureRef.Name = "new"
	for pool, want := range map[*Pool]string{whole: "", half: "MachineDeployment/md"} {
		h := &HandBack{}
		if h.Declare(pool, to, false); written(h) != want {
			t.Errorf("writes %q, want %q", written(h), want)
		}
	}
}

func TestOnlyMachinesOfTheReplacedTemplateAreCountedAsOfTheNew(t *testing.T) {
	for clonedFrom, want := range map[string]string{"old": "Metal/cp1 KubeadmControlPlane/cp", "new": "KubeadmControlPlane/cp", "older": "KubeadmControlPlane/cp"} {
		pool, infra := controlPlanePool("v1.36.0", nil, ""), &unstructured.Unstructured{}
		infra.SetKind("Metal")
		infra.SetName("cp1")
		annotate(infra, clusterv1.TemplateClonedFromNameAnnotation, clonedFrom)
		pool.controlPlane.Spec.MachineTemplate.Spec.InfrastructureRef.Name = "old"
		pool.infraMachines = map[string]*unstructured.Unstructured{"cp1": infra}

		h := NewHandBack(pool, HandBackTo{Version: version.MustParse("v1.36.0"), Templates: map[string]Template{"": {Name: "new"}}})
		if compared := h.result.infraMachines["cp1"] != nil; written(h) != want || compared != (clonedFrom == "older") {
			t.Errorf("for a machine from %q it writes %q, and leaves it to KCP's comparison: %t", clonedFrom, written(h), compared)
		}
	}
}
