package preflight

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// onPath returns a Cluster at the first of the versions, and the others as its stops.
func onPath(path string) (*capi.Snapshot, []version.Version) {
	var versions []version.Version
	for text := range strings.FieldsSeq(path) {
		versions = append(versions, version.MustParse(text))
	}
	return &capi.Snapshot{
		Cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "prod"}},
		ControlPlane: &controlplanev1.KubeadmControlPlane{
			ObjectMeta: metav1.ObjectMeta{Name: "prod-cp"},
			Spec:       controlplanev1.KubeadmControlPlaneSpec{Version: versions[0].String()},
		},
	}, versions[1:]
}

// give adds arguments, each as name=value.
func give(spec *bootstrapv1.KubeadmConfigSpec, c component, args ...string) {
	field := map[component]*[]bootstrapv1.Arg{
		apiServer:         &spec.ClusterConfiguration.APIServer.ExtraArgs,
		controllerManager: &spec.ClusterConfiguration.ControllerManager.ExtraArgs,
		scheduler:         &spec.ClusterConfiguration.Scheduler.ExtraArgs,
		etcd:              &spec.ClusterConfiguration.Etcd.Local.ExtraArgs,
		kubelet:           &spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs,
	}[c]
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		*field = append(*field, bootstrapv1.Arg{Name: name, Value: &value})
	}
}

func finding(severity plan.Severity, check, object string, says ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Severity", severity), HaveField("Check", check), HaveField("Object", object)}
	for _, text := range says {
		matchers = append(matchers, HaveField("Message", ContainSubstring(text)))
	}
	return And(matchers...)
}

const longPath = "1.30.3 1.31.4 1.32.3 1.33.4 1.34.3 1.35.4 1.36.3 1.37.1"

func TestSettingsThatAStopRejects(t *testing.T) {
	for _, tc := range []struct {
		component component
		arg       string
		says      []string
	}{
		{apiServer, "cloud-provider=external", []string{"spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs", "--cloud-provider", "at v1.33.4"}},
		{apiServer, "cloud_config=/etc/cloud.conf", []string{"--cloud-config", "at v1.33.4"}},
		{controllerManager, "cloud-provider=gce", []string{"controllerManager.extraArgs", `"gce"`, "at v1.31.4"}},
		{scheduler, "feature-gates=WatchList=true, CPUManager = true", []string{"scheduler.extraArgs", "gate CPUManager, which 1.33 removes"}},
		{apiServer, "feature-gates=kube:SidecarContainers=False", []string{"SidecarContainers=false, which 1.33 locks to true"}},
		{apiServer, "feature-gates=SidecarContainers=true", []string{"SidecarContainers, which 1.37 removes"}},
		{apiServer, "feature-gates=AllowServiceLBStatusOnNonLB=1", []string{"which 1.32 locks to false"}},
		{apiServer, "enable-admission-plugins=NodeRestriction,PersistentVolumeLabel", []string{"plugin PersistentVolumeLabel", "at v1.31.4"}},
		{apiServer, "disable-admission-plugins=JobValidation", []string{"--disable-admission-plugins", "at v1.37.1"}},
		{apiServer, "runtime-config=api/beta=true,networking.k8s.io/v1alpha1/ipaddresses=false", []string{"API networking.k8s.io/v1alpha1 in", "at v1.34.3"}},
		{scheduler, "show-hidden-metrics-for-version=1.29", []string{"previous minor", "at v1.31.4"}},
		{etcd, "enable-v2=false", []string{"etcd.local.extraArgs", "the etcd of 1.34 removes"}},
		{etcd, "experimental-initial-corrupt-check=true", []string{"at v1.37.1"}},
		{kubelet, "pod-infra-container-image=pause", []string{"joinConfiguration.nodeRegistration.kubeletExtraArgs", "at v1.35.4"}},
	} {
		t.Run(tc.arg, func(t *testing.T) {
			s, stops := onPath(longPath)
			give(&s.ControlPlane.Spec.KubeadmConfigSpec, tc.component, tc.arg)
			NewWithT(t).Expect(Settings(s, stops)).To(ConsistOf(finding(plan.Error, "RemovedSettings", "KubeadmControlPlane/prod-cp", tc.says...)))
		})
	}
}

func TestSettingsThatPass(t *testing.T) {
	for name, tc := range map[string]struct {
		path      string
		component component
		arg       string
	}{
		"another component's removal": {longPath, controllerManager, "cloud-provider=external"},
		"removed after the target":    {"1.31.4 1.32.3", apiServer, "cloud-provider=external"},
		"removed before the start":    {"1.33.4 1.34.3", apiServer, "cloud-provider=external"},
		"a patch":                     {"1.33.1 1.33.4", apiServer, "show-hidden-metrics-for-version=1.31"},
		"nothing ahead":               {"1.32.3", apiServer, "cloud-provider=external"},
		"locked to this value":        {"1.32.3 1.33.4", apiServer, "feature-gates=SidecarContainers=true"},
		"an API that is not served":   {longPath, apiServer, "runtime-config=flowcontrol.apiserver.k8s.io/v1beta3=true,v1,"},
		"etcd's own gates":            {longPath, etcd, "feature-gates=CPUManager=true"},
	} {
		t.Run(name, func(t *testing.T) {
			s, stops := onPath(tc.path)
			give(&s.ControlPlane.Spec.KubeadmConfigSpec, tc.component, tc.arg)
			NewWithT(t).Expect(Settings(s, stops)).To(BeEmpty())
		})
	}
}

func TestPinnedEtcdKeepsItsFlags(t *testing.T) {
	s, stops := onPath(longPath)
	give(&s.ControlPlane.Spec.KubeadmConfigSpec, etcd, "enable-v2=false")
	s.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.Local.ImageTag = "3.5.21-0"
	NewWithT(t).Expect(Settings(s, stops)).To(BeEmpty())
}

func TestSettingsBeyondTheTablesAreSaidToBeUnchecked(t *testing.T) {
	g := NewWithT(t)
	for path, stop := range map[string]string{"1.37.1 1.38.0": "v1.38.0", "1.29.0 1.30.3 1.31.4": "v1.30.3"} {
		s, stops := onPath(path)
		g.Expect(Settings(s, stops)).To(BeEmpty())
		give(&s.ControlPlane.Spec.KubeadmConfigSpec, apiServer, "audit-log-maxage=30")
		g.Expect(Settings(s, stops)).To(ConsistOf(finding(plan.Warning, "RemovedSettings", "KubeadmControlPlane/prod-cp", "not checked against "+stop)))
	}
}

func TestSettingsMadeByHandAreFoundOnce(t *testing.T) {
	s, stops := onPath(longPath)
	give(&s.ControlPlane.Spec.KubeadmConfigSpec, apiServer, "cloud-provider=external")
	edited := s.ControlPlane.Spec.KubeadmConfigSpec.DeepCopy()
	give(edited, scheduler, "feature-gates=CPUManager=true")
	NewWithT(t).Expect(ConfiguredSettings(s, &workload.Settings{Configuration: edited.ClusterConfiguration}, stops)).To(ConsistOf(
		finding(plan.Error, "RemovedSettings", "ConfigMap/kubeadm-config", "scheduler.extraArgs", "CPUManager")))
}

func TestKeptMachinesArePromisedOnlyWhereTheStepsApply(t *testing.T) {
	promises := func(c component, class string) bool {
		s, stops := onPath("1.32.3 1.33.4")
		s.Cluster.Spec.Topology.ClassRef.Name = class
		give(&s.ControlPlane.Spec.KubeadmConfigSpec, c, "feature-gates=CPUManager=true")
		return strings.Contains(Settings(s, stops)[0].Message, "a way that keeps them")
	}
	NewWithT(t).Expect([]bool{promises(apiServer, ""), promises(kubelet, ""), promises(apiServer, "class")}).To(Equal([]bool{true, false, false}))
}
