package offline

import (
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const (
	core = "cluster.x-k8s.io/v1beta2"
	ours = "inplace.cluster.x-k8s.io/v1alpha1"
)

type spec = inplacev1.ClusterUpgradeSpec

func TestTheSampleGoesOverFourMinors(t *testing.T) {
	g := NewWithT(t)
	result := mustPlan(t, edgeText, to34)

	g.Expect(result.Namespace + "/" + result.Cluster).To(Equal("edge-sites/edge"))
	g.Expect(result.Status.Version).To(Equal("v1.34.3"))
	g.Expect(hops(result)).To(Equal(edgeHops))
	g.Expect(result.Status.Hops[0].Machines).To(Equal([]string{"edge-cp-4xq7d", "edge-cp-9bw2k", "edge-cp-t6m8z"}))
	g.Expect(result.Status.Hops[1].From).To(Equal("v1.28.9"))
	g.Expect(result.Status.Estimate.Duration).To(Equal(4*30*time.Second + 12*35*time.Second + 6*15*time.Second + 8*5*time.Second))
	g.Expect(unusual(result)).To(BeEmpty())
	g.Expect(result.Status.Findings).To(ContainElement(HaveField("Check", "NotChecked")))
}

func withTopology(s sample) sample {
	return s.without("ReleaseCatalog").
		set("Cluster", "spec.topology", "{classRef: {name: metal}, version: v1.30.3}").
		set("Cluster", "status.conditions", `[{type: TopologyReconciled, status: "True", observedGeneration: 2}]`).
		with(core, "ClusterClass", "metal", "{kubernetesVersions: [v1.30.3, v1.31.1, v1.31.9, v1.32.5]}")
}

func TestPlans(t *testing.T) {
	const notReady = `[{type: NodeReady, status: "False", reason: NodeNotReady}]`
	var (
		oneMinor    = []string{"edge-cp v1.31.4 3", "edge-gpu v1.31.4 1", "edge-md-0 v1.31.4 2"}
		everyMinor  = []string{"edge-gpu v1.30.3 1", "edge-cp v1.31.4 3", "edge-gpu v1.31.4 1", "edge-md-0 v1.31.4 2"}
		removedFlag = func() sample {
			return edge().set("KubeadmControlPlane", "spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs", "[{name: cloud-provider, value: external}]")
		}
	)
	for name, test := range map[string]struct {
		objects        sample
		request        spec
		hops, findings []string
	}{
		"a minor means the catalog's newest patch": {edge(), spec{Version: " 1.34 "}, edgeHops, nil},
		"via beats the catalog": {
			edge().without("MachineDeployment", "MachineSet", "Machine/"+worker, "Machine/"+gpuWorker, "Machine/edge-md-0-k5r2p-x2j9s"), spec{Version: "v1.34.3", Via: []string{"1.33.1", "1.32"}},
			[]string{"edge-cp v1.31.4 3", "edge-cp v1.32.3 3", "edge-cp v1.33.1 3", "edge-cp v1.34.3 3"}, nil,
		},
		"via does without a catalog":   {edge().without("ReleaseCatalog"), spec{Version: "v1.34.3", Via: []string{"v1.33.4", "v1.31.4", "v1.32.3"}}, edgeHops, nil},
		"stops need a list":            {edge().without("ReleaseCatalog"), to34, nil, []string{"Error NoVersionList Cluster/edge"}},
		"so does a minor":              {edge().without("ReleaseCatalog"), spec{Version: "1.31"}, nil, []string{"Error NoVersionList Cluster/edge"}},
		"the catalog must list a stop": {edge().set("ReleaseCatalog", "spec.releases", "[{version: v1.32.3}]"), spec{Version: "v1.32.3"}, nil, []string{"Error VersionNotInCatalog ReleaseCatalog/approved"}},
		"and the target":               {edge().set("ReleaseCatalog", "spec.releases", "[]"), to31, oneMinor, []string{"Error VersionNotInCatalog ReleaseCatalog/approved"}},
		"pools":                        {edge(), spec{Version: "v1.31.4", Pools: []string{"edge-cp", "edge-gpu"}}, oneMinor[:2], []string{"Warning LeftBehind MachineDeployment/edge-md-0"}},
		"a downgrade":                  {edge(), spec{Version: "v1.29.0", Pools: []string{"edge-cp"}}, nil, []string{"Error Downgrade KubeadmControlPlane/edge-cp"}},
		"an earlier patch on request": {
			edge().without("ReleaseCatalog"), spec{Version: "v1.30.1", AllowDowngrade: true}, []string{"edge-cp v1.30.1 3", "edge-gpu v1.30.1 1", "edge-md-0 v1.30.1 2"}, nil,
		},

		"the kubelet counts, not the spec": {
			edge().set("Machine/edge-cp-9bw2k", "status.nodeInfo.kubeletVersion", "v1.31.4"), to31, append([]string{"edge-cp v1.31.4 2"}, oneMinor[1:]...), nil,
		},
		"a vendor's build is the version": {
			edge().set("Machine/edge-cp-9bw2k", "status.nodeInfo.kubeletVersion", "v1.31.4+vendor.1"), to31, append([]string{"edge-cp v1.31.4 2"}, oneMinor[1:]...), nil,
		},

		"a policy for every minor": {edge().with(ours, "UpgradePolicy", "p", "{workers: {hops: EveryMinor}}"), to31, everyMinor, nil},
		"one in the manager's namespace": {
			edge().with(ours, "UpgradePolicy", "p", "{workers: {hops: EveryMinor}}").set("UpgradePolicy", "metadata.namespace", managerNamespace), to31, everyMinor, nil,
		},
		"one in a third namespace": {
			edge().with(ours, "UpgradePolicy", "p", "{workers: {hops: EveryMinor}}").set("UpgradePolicy", "metadata.namespace", "ops"), to31,
			oneMinor, []string{"Warning OtherNamespace UpgradePolicy/p"},
		},
		"one for other Clusters": {edge().with(ours, "UpgradePolicy", "p", "{clusterSelector: {matchLabels: {site: core}}, workers: {hops: EveryMinor}}"), to31, oneMinor, nil},
		"two policies":           {edge().with(ours, "UpgradePolicy", "p", "{}").with(ours, "UpgradePolicy", "q", "{}"), to31, oneMinor, []string{"Error AmbiguousPolicy Cluster/edge"}},
		"a named one": {
			edge().with(ours, "UpgradePolicy", "p", "{}").with(ours, "UpgradePolicy", "q", "{workers: {hops: EveryMinor}}"), spec{Version: "v1.31.4", PolicyName: "q"}, everyMinor, nil,
		},
		"a topology takes its class's versions, and skips no minor": {
			withTopology(edge()), spec{Version: "1.32"},
			[]string{"edge-gpu v1.30.3 1", "edge-cp v1.31.9 3", "edge-gpu v1.31.9 1", "edge-md-0 v1.31.9 2", "edge-cp v1.32.5 3", "edge-gpu v1.32.5 1", "edge-md-0 v1.32.5 2"},
			[]string{"Warning LifecycleHooksSkipped Cluster/edge"},
		},
		"and no others": {withTopology(edge()).set("", "status", ""), to31, everyMinor, []string{"Error VersionNotInClass ClusterClass/metal", "Warning LifecycleHooksSkipped Cluster/edge"}},

		"a pause":              {edge().set("Cluster", "spec.paused", "true"), to31, oneMinor, []string{"Wait Paused Cluster/edge"}},
		"an unhealthy node":    {edge().set("Machine/"+worker, "status.conditions", notReady), to31, oneMinor, []string{"Wait NodeUnhealthy Machine/" + worker}},
		"one that has no Node": {edge().set("Machine/"+worker, "status", "{phase: Provisioning}"), to31, oneMinor, []string{"Wait NodeUnhealthy Machine/" + worker}},
		"a skipped one is excused": {
			edge().set("Machine/"+worker, "status.conditions", notReady), spec{Version: "v1.31.4", Skip: []string{worker}},
			[]string{"edge-cp v1.31.4 3", "edge-gpu v1.31.4 1", "edge-md-0 v1.31.4 1"}, []string{"Warning LeftBehind Machine/" + worker},
		},
		"an unhealthy etcd member": {
			edge().set("Machine/edge-cp-9bw2k", "status.conditions", `[{type: EtcdMemberHealthy, status: "False"}]`), to31, oneMinor, []string{"Wait EtcdUnhealthy Machine/edge-cp-9bw2k"},
		},
		"a rollout": {
			edge().set("Machine/"+worker, "status.conditions", `[{type: UpToDate, status: "False", reason: NotUpToDate}]`), to31, oneMinor,
			[]string{"Wait RolloutInProgress MachineDeployment/edge-md-0"},
		},
		"Windows":               {edge().set("Machine/"+worker, "status.nodeInfo.operatingSystem", "windows"), to31, oneMinor, []string{"Error UnsupportedNode Machine/" + worker}},
		"a removed flag":        {removedFlag(), to34, edgeHops, []string{"Error RemovedSettings KubeadmControlPlane/edge-cp"}},
		"one that is ignored":   {removedFlag(), spec{Version: "v1.34.3", IgnoreChecks: []inplacev1.IgnorableCheck{"RemovedSettings"}}, edgeHops, []string{"Warning RemovedSettings KubeadmControlPlane/edge-cp"}},
		"one without a list":    {removedFlag().without("ReleaseCatalog"), to34, nil, []string{"Error NoVersionList Cluster/edge", "Error RemovedSettings KubeadmControlPlane/edge-cp"}},
		"a MachinePool":         {edge().with(core, "MachinePool", "spot", "{clusterName: edge}"), to31, nil, []string{"Error UnsupportedMachinePool MachinePool/spot"}},
		"one that wasn't saved": {edge().set("Machine/"+worker, "metadata.ownerReferences", "[{kind: MachinePool, name: spot, controller: true}]"), to31, nil, []string{"Error UnsupportedMachinePool MachinePool/spot", "Warning MachinesMissing MachineDeployment/edge-md-0"}},
		"another control plane": {
			edge().without("KubeadmControlPlane", "Machine").set("Cluster", "spec.controlPlaneRef.kind", "RKE2ControlPlane"), to31, nil, []string{"Error UnsupportedControlPlane Cluster/edge"},
		},
		"a worker that wasn't saved": {
			edge().without("Machine/" + worker), to31, []string{"edge-cp v1.31.4 3", "edge-gpu v1.31.4 1", "edge-md-0 v1.31.4 1"}, []string{"Warning MachinesMissing MachineDeployment/edge-md-0"},
		},
		"a version from Git": {
			edge().set("KubeadmControlPlane", "metadata.managedFields", `[{manager: flux, operation: Apply, fieldsV1: {"f:spec": {"f:version": {}}}}]`), to34,
			edgeHops, []string{"Warning AppliedVersion KubeadmControlPlane/edge-cp"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := planBothWays(t, test.objects, test.request)
			NewWithT(t).Expect(unusual(result)).To(Equal(test.findings))
			NewWithT(t).Expect(hops(result)).To(Equal(test.hops))
		})
	}
}

func TestAPolicySetsMethodAndDeclaration(t *testing.T) {
	g := NewWithT(t)
	usual := mustPlan(t, edgeText, to31)
	result := mustPlan(t, edge().with(ours, "UpgradePolicy", "p", "{controlPlane: {method: Stock}, workers: {declare: Before}}").json(), to31)

	g.Expect(result.Status.Estimate.Duration - usual.Status.Estimate.Duration).To(Equal(3 * (3*time.Minute - 35*time.Second)))
	g.Expect(usual.Status.Findings).To(ContainElement(HaveField("Check", "PoolFrozen")))
	g.Expect(result.Status.Findings).NotTo(ContainElement(HaveField("Check", "PoolFrozen")))
}

func TestAPlanSaysThatItHadNoPolicy(t *testing.T) {
	saysSo := ContainElement(HaveField("Message", ContainSubstring("No UpgradePolicy was among the objects")))
	NewWithT(t).Expect(mustPlan(t, edgeText, to31).Status.Findings).To(saysSo)
	NewWithT(t).Expect(mustPlan(t, edge().with(ours, "UpgradePolicy", "p", "{}").json(), to31).Status.Findings).NotTo(saysSo)
}

func TestStrippedObjectsGiveTheSamePlan(t *testing.T) {
	want := mustPlan(t, edgeText, to34).Status
	bare := func() sample {
		return edge().set("", "metadata.uid", "").set("", "metadata.ownerReferences", "").set("", "status", "")
	}
	for name, objects := range map[string]sample{
		"no UIDs":                edge().set("", "metadata.uid", ""),
		"no labels":              edge().set("", "metadata.labels", ""),
		"no status":              edge().set("", "status", ""),
		"no namespaces":          edge().set("", "metadata.namespace", ""),
		"some namespaces":        edge().set("Machine", "metadata.namespace", ""),
		"only labels":            bare(),
		"and no MachineSets":     bare().without("MachineSet"),
		"and no replicas":        bare().set("", "spec.replicas", ""),
		"and no Cluster's names": bare().set("", "spec.clusterName", "").set("Cluster", "spec.controlPlaneRef.apiGroup", ""),
	} {
		t.Run(name, func(t *testing.T) {
			read := must(Read([]string{"-"}, strings.NewReader(objects.json())))
			for range 2 { // The first plan must leave the objects as they were.
				NewWithT(t).Expect(must(read.Plan("", to34, now)).Status).To(Equal(want))
			}
		})
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	for want, objects := range map[string]sample{
		"has Machines but no spec.controlPlaneRef":                                                           withTopology(edge()).set("Cluster", "spec.controlPlaneRef", ""),
		"upgradepolicies,releasecatalogs -o yaml` from the Cluster's namespace and from capi-inplace-system": edge().without("Cluster"),
		"the input has no Cluster":                                                                           edge().without("Cluster"),
		"lacks KubeadmControlPlane/edge-cp, the control plane of Cluster/edge":                               edge().without("KubeadmControlPlane"),
		"lacks MachineSet/edge-gpu-w8f6l, the owner of Machine/" + gpuWorker:                                 edge().without("MachineSet/edge-gpu-w8f6l"),
		"lacks MachineDeployment/edge-gpu, the owner of MachineSet/edge-gpu-w8f6l":                           edge().without("MachineDeployment/edge-gpu"),
		"has no Machine of Cluster/edge":                                                                     edge().without("Machine"),
		"has none of the Machines of MachineDeployment/edge-gpu":                                             edge().without("Machine/" + gpuWorker),
		"has none of the Machines of KubeadmControlPlane/edge-cp":                                            edge().without("Machine/edge-cp-4xq7d", "Machine/edge-cp-9bw2k", "Machine/edge-cp-t6m8z"),
		"Machine/" + worker + " has neither spec.version nor status.nodeInfo":                                edge().set("Machine/"+worker, "status", "").set("Machine/"+worker, "spec.version", ""),
		`KubeadmControlPlane/edge-cp has "latest" as its version`:                                            edge().set("KubeadmControlPlane", "spec.version", "latest"),
		"there are 2 Clusters: edge-sites/core, edge-sites/edge. Choose one by its name":                     edge().with(core, "Cluster", "core", "{}"),
	} {
		_, err := planOf(objects.json(), to34)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestBadRequestsAreErrors(t *testing.T) {
	for want, request := range map[string]spec{
		`"next" is not a full Kubernetes version`:     {Version: "next"},
		`via: "1.x" is not a full Kubernetes version`: {Version: "v1.34.3", Via: []string{"1.x"}},
		"at most 10 minors further":                   {Version: "v1.41.0"},
		"Request a v1.40 release first":               {Version: "1.99999999999"},
		"no Cluster/prod, only edge-sites/edge":       {Version: "v1.34.3", ClusterName: "prod"},
	} {
		_, err := planOf(edgeText, request)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestOneOfSeveralClustersIsChosenByNameAndNamespace(t *testing.T) {
	g := NewWithT(t)
	renamed := strings.NewReplacer("edge-sites", "edge-sites", "edge", "core", "v1.30.3", "v1.31.4", "v1.28.9", "v1.31.4").Replace(edge().without("ReleaseCatalog").json())
	moved := edge().set("", "metadata.namespace", "lab").without("Machine/" + worker).json()
	objects := must(Read([]string{"-"}, strings.NewReader(edge().json()+renamed+moved)))

	g.Expect(hops(must(objects.Plan("edge-sites", spec{ClusterName: "edge", Version: "v1.34.3"}, now)))).To(Equal(edgeHops))
	g.Expect(hops(must(objects.Plan("", spec{ClusterName: "core", Version: "v1.31.4"}, now)))).To(BeEmpty())
	g.Expect(hops(must(objects.Plan("lab", to31, now)))).To(ContainElement("edge-md-0 v1.31.4 1"))
	g.Expect(objects.Plan("", spec{ClusterName: "edge", Version: "v1.34.3"}, now)).Error().To(MatchError(ContainSubstring("2 Clusters: edge-sites/edge, lab/edge")))
}

func TestTheManagersNamespaceIsTheShippedOne(t *testing.T) {
	NewWithT(t).Expect(os.ReadFile("../../config/default/namespace.yaml")).To(ContainSubstring("name: " + managerNamespace + "\n"))
}
