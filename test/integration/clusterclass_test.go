package integration

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/errors"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	hooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/util/conditions"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

var withClass = (*lab.Objects).UseClusterClass

// withPatch gives the class a patch that sets a field of every template of a kind, by a Go template.
func withPatch(name, kind, path, value string) func(*lab.Objects) {
	return func(o *lab.Objects) {
		group := map[string]string{
			"LabMachineTemplate": labv1.GroupVersion.String(), "KubeadmControlPlaneTemplate": controlplanev1.GroupVersion.String(),
		}
		o.Class.Spec.Patches = append(o.Class.Spec.Patches, clusterv1.ClusterClassPatch{Name: name, Definitions: []clusterv1.PatchDefinition{{
			Selector: clusterv1.PatchSelector{APIVersion: group[kind], Kind: kind, MatchResources: clusterv1.PatchSelectorMatch{
				ControlPlane: new(true),
			}},
			JSONPatches: []clusterv1.JSONPatch{{Op: "add", Path: "/spec/template/spec/" + path, ValueFrom: &clusterv1.JSONPatchValue{Template: value}}},
		}}})
		if selector := &o.Class.Spec.Patches[len(o.Class.Spec.Patches)-1].Definitions[0].Selector; kind == "LabMachineTemplate" {
			selector.MatchResources.MachineDeploymentClass = &clusterv1.PatchSelectorMatchMachineDeploymentClass{Names: []string{lab.WorkerClass}}
		}
	}
}

var imageByVersion = withPatch("image", "LabMachineTemplate", "image", "{{ .builtin.cluster.topology.version }}")

// expectTopologyAt checks the topology as it is now, since success promises that it is reconciled.
func (c *cluster) expectTopologyAt(version string) {
	c.t.Helper()
	cluster := read(c, c.object())
	if cluster.Spec.Topology.Version != version || !conditions.IsTrue(cluster, clusterv1.ClusterTopologyReconciledCondition) {
		c.t.Errorf("the topology is at %s: %+v", cluster.Spec.Topology.Version, conditions.Get(cluster, clusterv1.ClusterTopologyReconciledCondition))
	}
}

// expectFinding waits for a ClusterUpgrade that has a finding of that check with each of the texts.
func (c *cluster) expectFinding(check string, texts ...string) {
	c.t.Helper()
	c.eventually(func() error {
		var seen []inplacev1.Finding
		for _, upgrade := range c.upgrades() {
			seen = append(seen, upgrade.Status.Findings...)
		}
		if slices.ContainsFunc(seen, func(f inplacev1.Finding) bool {
			return f.Check == check && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(f.Object+": "+f.Message, text) })
		}) {
			return nil
		}
		return errors.Errorf("want the finding %s with %q among %+v", check, texts, seen)
	})
}

func TestAClassThatChangesATemplateByVersionIsRefusedBeforehand(t *testing.T) {
	t.Parallel()
	c := withoutNodes(t)
	var failing atomic.Bool
	patcher, err := rig.StartPatcher(c.ctx, c.Namespace, func(request *hooksv1.GeneratePatchesRequest) (response hooksv1.GeneratePatchesResponse) {
		variables, _ := json.Marshal(request.Variables)
		response.Status = hooksv1.ResponseStatusSuccess
		if !bytes.Contains(variables, []byte(`"version":"`+nextMinor)) {
			return response
		}
		if failing.Load() {
			response.Status, response.Message = hooksv1.ResponseStatusFailure, "no such release"
		}
		for _, item := range request.Items {
			if item.HolderReference.FieldPath == "spec.template.spec.infrastructureRef" {
				response.Items = append(response.Items, hooksv1.GeneratePatchesResponseItem{
					UID: item.UID, PatchType: hooksv1.JSONMergePatchType, Patch: []byte(`{"spec": {"template": {"spec": {"size": "large"}}}}`),
				})
			}
		}
		return response
	})
	c.must(err)
	c.create(oldVersion, 1, 1, withClass, imageByVersion,
		withPatch("greeting", "KubeadmControlPlaneTemplate", "kubeadmConfigSpec/postKubeadmCommands",
			`["echo {{ if semverCompare ">=1.34" .builtin.controlPlane.version }}new{{ else }}old{{ end }}"]`),
		func(o *lab.Objects) {
			o.Class.Spec.Patches = append(o.Class.Spec.Patches, clusterv1.ClusterClassPatch{
				Name: "sizing", External: &clusterv1.ExternalPatchDefinition{GeneratePatchesExtension: patcher.Patch},
			})
		})

	c.request(nextMinor)
	c.expectStalled("ClassChangesTemplate")
	c.expectFinding("ClassChangesTemplate", "KubeadmControlPlane/demo-cp", `"greeting"`, "spec.kubeadmConfigSpec.postKubeadmCommands")
	c.expectFinding("ClassChangesTemplate", "MachineDeployment/demo-md-0", `"sizing"`, "spec.template.spec.size", "LabMachineTemplate")
	c.expectFinding("LifecycleHooksSkipped", patcher.Hook)
	failing.Store(true)
	c.expectStalled("ClassNotPredictable", patcher.Patch, "no such release")
	c.expectUntouched()
	failing.Store(false)

	// The same patches change nothing but the image within a minor.
	c.request(nextPatch)
	c.expectUpgraded(nextPatch)
	c.expectTopologyAt(nextPatch)

	// The control: what was refused does make Cluster API replace every Machine.
	c.eventually(func() error {
		return rig.Client.Patch(c.ctx, c.object(), mergePatch(`{"spec": {"topology": {"version": %q}}}`, nextMinor))
	})
	c.expectReplaced(2)
	if !patcher.Called(patcher.Hook) {
		t.Error("the hook was not called in Cluster API's own upgrade")
	}
}
