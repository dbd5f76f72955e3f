package extension

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

type (
	machineRequest = runtimehooksv1.CanUpdateMachineRequest
	setRequest     = runtimehooksv1.CanUpdateMachineSetRequest
)

func canUpdateRequest(from, to string) *machineRequest {
	objects := func(version string) runtimehooksv1.CanUpdateMachineRequestObjects {
		return runtimehooksv1.CanUpdateMachineRequestObjects{
			Machine:               clusterv1.Machine{ObjectMeta: named("cp1"), Spec: clusterv1.MachineSpec{Version: version}},
			InfrastructureMachine: raw(`{"spec": {"image": "a"}}`),
			BootstrapConfig:       raw(`{"spec": {"format": "cloud-config"}}`),
		}
	}
	return &machineRequest{Current: objects(from), Desired: objects(to)}
}

func canUpdateSetRequest(from, to string) *setRequest {
	objects := func(version string) (o runtimehooksv1.CanUpdateMachineSetRequestObjects) {
		o.MachineSet.ObjectMeta, o.MachineSet.Spec.Template.Spec.Version = named("workers"), version
		o.InfrastructureMachineTemplate = raw(`{"spec": {"template": {"spec": {"image": "a"}}}}`)
		o.BootstrapConfigTemplate = raw(`{"spec": null}`)
		return o
	}
	return &setRequest{Current: objects(from), Desired: objects(to)}
}

// gates sets the two sides' feature gates, each as the members of a JSON object.
func gates(current, desired string) func(*machineRequest) {
	config := func(members string) string {
		if members == "" {
			return `{"spec": {"format": "cloud-config"}}`
		}
		return `{"spec": {"format": "cloud-config", "clusterConfiguration": {"featureGates": {` + members + `}}}}`
	}
	return func(request *machineRequest) {
		request.Current.BootstrapConfig, request.Desired.BootstrapConfig = raw(config(current)), raw(config(desired))
	}
}

func withoutTheVersionInTheCatalog(r *rig) {
	r.create(&inplacev1.ReleaseCatalog{ObjectMeta: named("approved"), Spec: inplacev1.ReleaseCatalogSpec{Releases: []inplacev1.Release{{Version: "v1.20.0"}}}})
}

func TestWhatIsTakenOnForAMachine(t *testing.T) {
	const localMode, noLocalMode = `"ControlPlaneKubeletLocalMode": true`, `"ControlPlaneKubeletLocalMode": false`
	for name, test := range map[string]struct {
		from, to string
		request  func(*machineRequest)
		given    func(*rig)

		// With neither declined nor blocked, the change is taken on.
		declined, blocked, configPatch string
	}{
		"the next minor": {},
		"a patch":        {to: nextPatch},
		"KCP adds its gate": {
			from: "v1.30.9", to: "v1.31.5", request: gates("", localMode),
			configPatch: `{"spec":{"clusterConfiguration":{"featureGates":{"ControlPlaneKubeletLocalMode":true}}}}`,
		},
		"KCP drops its gate": {
			from: "v1.35.0", to: "v1.36.0", request: gates(localMode, ""), configPatch: `{"spec":{"clusterConfiguration":null}}`,
			given: func(r *rig) {
				edit(r, "cp", func(kcp *controlplanev1.KubeadmControlPlane) { kcp.Spec.Version = "v1.36.0" })
			},
		},
		"a version is taken back that the node never ran": {
			from: nextMinor, to: oldVersion, given: func(r *rig) { r.run(oldVersion, "cp1"); withoutTheVersionInTheCatalog(r) },
		},
		"the claim of a ClusterUpgrade that is gone": {given: func(r *rig) {
			edit(r, "edge", func(c *clusterv1.Cluster) { c.Annotations = map[string]string{inplacev1.ClaimAnnotation: "gone"} })
		}},

		"the same version":            {to: oldVersion, declined: "no new version"},
		"a downgrade":                 {to: "v1.33.3", declined: "would be a downgrade"},
		"two minors":                  {from: "v1.32.3", declined: "would skip a minor"},
		"a person turns the gate off": {request: gates(localMode, noLocalMode), declined: "feature gates change too"},
		"a person drops the gate":     {request: gates(localMode, ""), declined: "feature gates change too"},
		"another gate":                {request: gates(localMode, localMode+`, "RootlessControlPlane": true`), declined: "feature gates change too"},
		"a new image":                 {request: func(q *machineRequest) { q.Desired.InfrastructureMachine = raw(`{"spec": {"image": "b"}}`) }, declined: "infrastructure changes too"},
		"a new failure domain":        {request: func(q *machineRequest) { q.Desired.Machine.Spec.FailureDomain = "b" }, declined: "failure domain changes too"},
		"a field that we do not know": {
			request: func(q *machineRequest) {
				q.Desired.BootstrapConfig = raw(`{"spec": {"format": "cloud-config", "novelty": 1}}`)
			},
			declined: "kubeadm configuration changes too",
		},
		"another architecture":                      {given: func(r *rig) { r.editNode("cp1", func(s *corev1.NodeStatus) { s.NodeInfo.Architecture = "s390x" }) }, declined: "is s390x"},
		"another manager's label":                   {given: func(r *rig) { r.WatchFilter = "other" }, declined: "--watch-filter"},
		"another manager's namespace":               {given: func(r *rig) { r.Namespace = "other" }, declined: "--namespace"},
		"a replacement waits for no ClusterUpgrade": {to: oldVersion, given: (*rig).claimForClusterUpgrade, declined: "no new version"},

		"a mistyped minor":                 {to: "v1.43.3", blocked: "no kubelet may be ahead"},
		"a version that the catalog lacks": {given: withoutTheVersionInTheCatalog, blocked: "ReleaseCatalog/approved: does not list " + nextMinor},
		"a policy without its Secret": {blocked: "Secret/login", given: func(r *rig) {
			r.create(&inplacev1.UpgradePolicy{ObjectMeta: named("ssh"), Spec: inplacev1.UpgradePolicySpec{Access: inplacev1.Access{SSH: &inplacev1.SSHAccess{SecretName: "login"}}}})
		}},
		"a cluster that cannot be read": {blocked: "Cluster/edge: cannot be observed", given: func(r *rig) {
			r.must(r.workload.Delete(r.t.Context(), &corev1.ConfigMap{ObjectMeta: system("kubeadm-config")}))
		}},
		"a ClusterUpgrade at work": {given: (*rig).claimForClusterUpgrade, blocked: "ClusterUpgrade/annotated: is working on this Cluster"},
		"a hold that was left": {blocked: "is still held", given: func(r *rig) {
			edit(r, "edge", func(c *clusterv1.Cluster) {
				c.Annotations = map[string]string{inplacev1.HoldStateAnnotation: "Released"}
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, from, to := newRig(t), cmp.Or(test.from, oldVersion), cmp.Or(test.to, nextMinor)
			r.run(from, "cp1")
			if test.given != nil {
				test.given(r)
			}
			request, response := canUpdateRequest(from, to), &runtimehooksv1.CanUpdateMachineResponse{}
			if test.request != nil {
				test.request(request)
			}
			err := r.canUpdateMachine(t.Context(), request, response)

			r.Expect(string(response.BootstrapConfigPatch.Patch)).To(Equal(test.configPatch))
			r.Expect(response.InfrastructureMachinePatch).To(BeZero())
			r.expectAnswer(err, response.Message, response.MachinePatch, test.blocked, test.declined, `{"spec": {"version": "`+to+`"}}`)
		})
	}
}

func TestWhatIsTakenOnForAMachineSet(t *testing.T) {
	for name, test := range map[string]struct {
		request           func(*setRequest)
		given             func(*rig)
		declined, blocked string
	}{
		"the next minor": {},
		"only a template's labels differ": {request: func(q *setRequest) {
			q.Desired.InfrastructureMachineTemplate = raw(`{"spec": {"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"image": "a"}}}}`)
		}},
		"one node runs Windows": {given: func(r *rig) { r.editNode("w2", func(s *corev1.NodeStatus) { s.NodeInfo.OperatingSystem = "windows" }) }, declined: "Node w2 runs Windows"},
		"one node lags":         {given: func(r *rig) { r.run("v1.32.3", "w2") }, declined: "Machine/w2 is at v1.32.3"},
		"a new image": {
			request: func(q *setRequest) {
				q.Desired.InfrastructureMachineTemplate = raw(`{"spec": {"template": {"spec": {"image": "b"}}}}`)
			},
			declined: "infrastructure changes too",
		},
		"another bootstrap provider": {declined: "not bootstrapped by kubeadm", request: func(q *setRequest) {
			q.Desired.MachineSet.Spec.Template.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{APIGroup: "bootstrap.cluster.x-k8s.io", Kind: "TalosConfigTemplate", Name: "a"}
		}},
		"another control plane": {declined: "no KubeadmControlPlane", given: func(r *rig) {
			edit(r, "edge", func(c *clusterv1.Cluster) { c.Spec.ControlPlaneRef.Kind = "KamajiControlPlane" })
		}},
		"ahead of the control plane": {blocked: "KubeadmControlPlane/cp: declares " + oldVersion, given: func(r *rig) {
			edit(r, "cp", func(kcp *controlplanev1.KubeadmControlPlane) { kcp.Spec.Version = oldVersion })
		}},
		"a ClusterUpgrade at work": {given: (*rig).claimForClusterUpgrade, blocked: "ClusterUpgrade/annotated"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if test.given != nil {
				test.given(r)
			}
			request, response := canUpdateSetRequest(oldVersion, nextMinor), &runtimehooksv1.CanUpdateMachineSetResponse{}
			if test.request != nil {
				test.request(request)
			}
			err := r.canUpdateMachineSet(t.Context(), request, response)

			r.Expect([]runtimehooksv1.Patch{response.BootstrapConfigTemplatePatch, response.InfrastructureMachineTemplatePatch}).To(HaveEach(BeZero()))
			r.expectAnswer(err, response.Message, response.MachineSetPatch, test.blocked, test.declined, `{"spec": {"template": {"spec": {"version": "`+nextMinor+`"}}}}`)
		})
	}
}

func (r *rig) expectAnswer(err error, message string, patch runtimehooksv1.Patch, blocked, declined, takenOn string) {
	r.t.Helper()
	switch {
	case blocked != "":
		r.Expect(err).To(MatchError(ContainSubstring(blocked)))
	case declined != "":
		r.must(err)
		r.Expect(message).To(ContainSubstring(declined))
		r.Expect(patch).To(BeZero())
	default:
		r.must(err)
		r.Expect(message).To(BeEmpty())
		r.Expect(patch.Patch).To(MatchJSON(takenOn))
	}
	r.Expect(r.upgrades()).To(BeEmpty())
}
