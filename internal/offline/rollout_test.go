package offline

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func under(policy string) sample { return edge().with(ours, "UpgradePolicy", "p", policy) }

func TestDrainsFollowThePolicy(t *testing.T) {
	patch := spec{Version: "v1.30.9", Pools: []string{"edge-cp"}}
	for _, test := range []struct {
		when    string
		request spec
		drains  int32
	}{{"Auto", to31, 3}, {"Auto", patch, 0}, {"Always", patch, 3}, {"Never", to31, 0}} {
		result := planBothWays(t, under("{drain: {when: "+test.when+"}}"), test.request)
		NewWithT(t).Expect(result.Status.Hops[0].Drains).To(Equal(test.drains), "%+v", test)
	}
}

func TestTheEstimateFollowsEachPoolsPace(t *testing.T) {
	const turn = 15 * time.Second
	usual := mustPlan(t, edgeText, to31).Status.Estimate.Duration
	for _, test := range []struct {
		objects sample
		more    time.Duration
	}{
		{under("{workers: {maxUnavailable: 100%}}").set("Machine", "spec.failureDomain", ""), -turn},
		{under("{workers: {maxUnavailable: 100%}}").set("Machine/"+worker, "spec.failureDomain", "apart"), 0},
		{under("{workers: {soak: 1h}}"), time.Hour},
		{under("{workers: {pools: [{selector: {matchLabels: {role: storage}}, soak: 1h}]}}"), 0},
	} {
		NewWithT(t).Expect(planBothWays(t, test.objects, to31).Status.Estimate.Duration - usual).To(Equal(test.more))
	}
}

func TestAPlanSaysWhatItWouldWaitForOrStumbleOn(t *testing.T) {
	const (
		manual  = "{controlPlane: {approval: Manual}, workers: {approval: Manual}}"
		nightly = "{windows: [{schedule: '0 2 * * *', duration: 4h, timeZone: Europe/Berlin}]}"
		hooks   = "Warning LifecycleHooksSkipped Cluster/edge"
	)
	approving := func(entries ...string) spec { return spec{Version: "v1.34.3", Approved: entries} }
	for name, test := range map[string]struct {
		objects  sample
		request  spec
		findings []string
		says     string
	}{
		"approval of what is left": {
			under(manual), approving("edge-cp@v1.31.4", "v1.34", "edge-gpu", worker),
			[]string{"Warning NeedsApproval KubeadmControlPlane/edge-cp", "Warning NeedsApproval MachineDeployment/edge-md-0"}, "goes to v1.32.3 and to v1.33.4.",
		},
		"none after a label": {
			under(manual).set("Machine/"+gpuWorker, "metadata.labels", "{"+inplacev1.ApprovedLabel+": v1.34.3, cluster.x-k8s.io/cluster-name: edge}"), approving("edge-cp", "edge-md-0"), nil, "",
		},
		"an approval of nothing": {edge(), approving("edge-dm"), []string{"Warning InvalidApproval Cluster/edge"}, `"edge-dm"`},
		"a window":               {under(nightly), to31, []string{"Warning OutsideWindow UpgradePolicy/p"}, "2026-03-15 02:00 CET"},
		"not if it is ignored":   {under(nightly), spec{Version: "v1.31.4", IgnoreWindows: true}, nil, ""},
		"nor if it is open":      {under("{windows: [{schedule: '0 9 * * *', duration: 1h}]}"), to31, nil, ""},
		"a bad time zone, and nothing that follows from it": {
			under("{windows: [{schedule: '0 2 * * *', duration: 4h, timeZone: Mars}]}"), to34, []string{"Error InvalidPolicy UpgradePolicy/p"}, "timeZone",
		},
		"half an IPv6 address": {under("{certificates: {apiServerSANs: ['2001:db8::1', api.example, '1:2:3']}}"), to34, []string{"Error InvalidPolicy UpgradePolicy/p"}, "apiServerSANs[2]"},
		"a bad CA bundle":      {under("{source: {caBundle: none}}"), to34, []string{"Error InvalidPolicy UpgradePolicy/p"}, "caBundle"},
		"a skipped Machine that holds a topology back": {
			withTopology(edge()).set("MachineDeployment/edge-gpu", "metadata.labels", "{topology.cluster.x-k8s.io/owned: ''}"),
			spec{Version: "v1.31.9", Skip: []string{gpuWorker}}, nil, "is skipped at v1.28.9",
		},
		"a stop that a topology would never see reached": {
			withTopology(edge()).with(ours, "ReleaseCatalog", "c", "{releases: [{version: v1.30.3}, {version: v1.31.9, reportedVersion: v1.31.9-vendor}, {version: v1.32.5}]}"),
			spec{Version: "v1.32.5"}, []string{"Error PartialTopology Cluster/edge", hooks}, "kubelets report v1.31.9-vendor",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, result := NewWithT(t), planBothWays(t, test.objects, test.request)
			g.Expect(result.Status.Findings).To(ContainElement(HaveField("Message", ContainSubstring(test.says))))
			if test.findings != nil || test.says == "" {
				g.Expect(unusual(result)).To(Equal(test.findings))
			}
		})
	}
}
