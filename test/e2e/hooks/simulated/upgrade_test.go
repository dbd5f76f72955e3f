//go:build e2e && e2efull

package simulated

import (
	"context"
	"errors"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

var controlPlane = []string{"cp1", "cp2", "cp3"}

func except(nodes []string, node string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return name == node })
}

// From 1.35 to 1.36 KCP drops a feature gate from each KubeadmConfig.
func TestEditingTheVersionsUpgradesInPlace(t *testing.T) {
	const target, patches = "v1.36.0", "/etc/kubernetes/patches"
	c := newCluster(t, "v1.35.0", 3, 2, func(o *lab.Objects) {
		spec := &o.ControlPlane.Spec.KubeadmConfigSpec
		spec.Files = append(spec.Files, bootstrapv1.File{Path: patches + "/kubeletconfiguration.yaml", Content: "maxPods: 120\n"})
		spec.InitConfiguration.Patches.Directory, spec.JoinConfiguration.Patches.Directory = patches, patches
	})
	gates := map[string]*pretend.Gate{}
	for _, node := range controlPlane {
		gates[node] = c.Host(node).HoldKubeadm()
		t.Cleanup(gates[node].Release)
	}
	c.must(c.EditControlPlaneVersion(c.ctx, target))
	c.must(c.EditWorkerVersion(c.ctx, target))

	first := c.awaitUpdating("being upgraded")
	c.Expect(controlPlane).To(ContainElement(first))
	c.until("kubeadm runs on "+first, gates[first].Waiting)
	c.awaitUpdating("goes first")
	c.expectLeftAlone(append(except(controlPlane, first), "w1", "w2")...)

	theLab.KillManager()
	for _, gate := range gates {
		gate.Release()
	}
	c.expectAt(target)

	c.Expect(c.Host(first).KubeadmUpgrades()).To(ConsistOf(And(HavePrefix("upgrade apply"), ContainSubstring("--patches="+patches))))
	for _, node := range except(controlPlane, first) {
		c.Expect(c.Host(node).KubeadmUpgrades()).To(ConsistOf(And(HavePrefix("upgrade node"), ContainSubstring("--patches="+patches))), node)
	}
	c.Expect(c.upgrades()).To(And(HaveLen(5), HaveEach(HaveField("OwnerReferences", ConsistOf(HaveField("Kind", "Machine"))))))
}

func TestEditingATopologyUpgradesInPlace(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 3, 1, func(o *lab.Objects) {
		o.UseClusterClass()
		surge := o.MachineDeployment.Spec.Rollout.Strategy.RollingUpdate
		o.Class.Spec.Workers.MachineDeployments[0].Rollout.Strategy = clusterv1.MachineDeploymentClassRolloutStrategy{
			Type:          clusterv1.RollingUpdateMachineDeploymentStrategyType,
			RollingUpdate: clusterv1.MachineDeploymentClassRolloutStrategyRollingUpdate(surge),
		}
	})
	// The lab's class leaves this field to others.
	c.patch(c.Created.ControlPlane, `{"spec": {"rollout": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}}}`)
	c.patch(c.Created.Cluster, `{"spec": {"topology": {"version": "`+lab.NewVersion+`"}}}`)
	c.expectAt(lab.NewVersion)
}

func TestASurgeReplacesOneMachineOfEachPool(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 3, 2, func(o *lab.Objects) {
		o.ControlPlane.Spec.Rollout, o.MachineDeployment.Spec.Rollout = controlplanev1.KubeadmControlPlaneRolloutSpec{}, clusterv1.MachineDeploymentRolloutSpec{}
	})
	c.must(c.EditControlPlaneVersion(c.ctx, lab.NewVersion))
	c.must(c.EditWorkerVersion(c.ctx, lab.NewVersion))
	c.must(theLab.Eventually(c.ctx, func(ctx context.Context) error {
		return errors.Join(c.CheckVersion(ctx, lab.NewVersion), c.CheckSettled(ctx), c.CheckNoMarks(ctx))
	}))
	after, err := c.Snapshot(c.ctx)
	c.must(err)
	c.Expect(c.before.Lost(after).OfKind("Node")).To(ConsistOf(HaveField("Name", HavePrefix("cp")), HaveField("Name", HavePrefix("w"))))
}

func TestAnotherChangeIsLeftToClusterAPI(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 1, 1)
	template := &bootstrapv1.KubeadmConfigTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "other"}, Spec: *c.Created.ConfigTemplate.Spec.DeepCopy()}
	template.Spec.Template.Spec.PreKubeadmCommands = []string{"true"}
	c.must(theLab.Client.Create(c.ctx, template))
	c.patch(c.Created.MachineDeployment, `{"spec": {"template": {"spec": {"version": "`+nextPatch+`", "bootstrap": {"configRef": {"name": "other"}}}}}}`)

	c.awaitEvent("InPlaceUpdateDeclined", "its kubeadm configuration changes too")
	c.until("the worker is replaced", func() bool {
		now, err := c.Snapshot(c.ctx)
		c.must(err)
		return len(c.before.Lost(now).OfKind("Machine")) == 1
	})
	c.must(c.WaitSettled(c.ctx))
	c.Expect(c.upgrades()).To(BeEmpty())
}

func TestAVersionThatTheCatalogLacksReplacesNothing(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 1, 1)
	catalog := &inplacev1.ReleaseCatalog{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "approved"}}
	catalog.Spec.Releases = []inplacev1.Release{{Version: lab.OldVersion}}
	c.must(theLab.Client.Create(c.ctx, catalog))
	c.must(c.EditWorkerVersion(c.ctx, nextPatch))

	c.awaitEvent("InPlaceUpdateBlocked", "ReleaseCatalog/approved: does not list "+nextPatch)
	c.expectLeftAlone("w1")
	c.Expect(c.machine("w1").Spec.Version).To(Equal(lab.OldVersion))

	c.patch(catalog, `{"spec": {"releases": [{"version": "`+nextPatch+`"}]}}`)
	c.expectWorkersUpgraded(nextPatch, "w1")
}

func TestAnUnhealthyNodeHoldsTheUpdateBack(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 1, 1)
	c.must(c.Host("cp1").SetComponentHealthy("kube-scheduler", false))
	c.must(c.EditWorkerVersion(c.ctx, nextPatch))

	c.Expect(c.awaitUpdating("Pod kube-system/kube-scheduler-cp1 is not Ready")).To(Equal("w1"))
	c.expectLeftAlone("w1")

	c.must(c.Host("cp1").SetComponentHealthy("kube-scheduler", true))
	c.expectWorkersUpgraded(nextPatch, "w1")
}

func TestARollbackStopsTheRolloutUntilItIsRetriedOrTakenBack(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 3, 0)
	failKubeadm := func(times int) {
		for _, node := range controlPlane {
			c.Host(node).FailKubeadm(sim.AfterChange, times)
		}
	}
	failKubeadm(sim.Always)
	c.must(c.EditControlPlaneVersion(c.ctx, lab.NewVersion))
	failed := c.awaitUpdating("The node was rolled back, and works")
	c.until(failed+" is uncordoned", func() bool { return !c.cordoned(failed) })
	c.expectLeftAlone(except(controlPlane, failed)...)
	c.Expect(c.Host(failed).Running()).To(HaveEach(lab.OldVersion))

	t.Log("The edit is taken back")
	c.must(c.EditControlPlaneVersion(c.ctx, lab.OldVersion))
	c.withdraw(failed)
	c.expectAt(lab.OldVersion)
	config := &corev1.ConfigMap{}
	c.must(c.Workload.Get(c.ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, config))
	c.Expect(config.Data["ClusterConfiguration"]).To(ContainSubstring("kubernetesVersion: " + lab.OldVersion))

	t.Log("The cause is corrected, and the upgrade tried again")
	failKubeadm(0)
	c.must(c.EditControlPlaneVersion(c.ctx, lab.NewVersion))
	c.must(c.EditWorkerVersion(c.ctx, lab.NewVersion))
	c.Expect(c.awaitUpdating("delete that MachineUpgrade to try again")).To(Equal(failed))
	c.must(theLab.Client.Delete(c.ctx, &c.upgrades()[0]))
	c.expectAt(lab.NewVersion)
}

func TestAnUpdateThatIsWithdrawnLeavesNoMarks(t *testing.T) {
	c := newCluster(t, lab.OldVersion, 3, 0)
	c.pinPodsTo(controlPlane...)
	c.must(c.EditControlPlaneVersion(c.ctx, lab.NewVersion))
	var draining string
	c.until("a node is cordoned", func() bool {
		i := slices.IndexFunc(controlPlane, c.cordoned)
		draining = controlPlane[max(i, 0)]
		return i >= 0
	})

	c.must(c.EditControlPlaneVersion(c.ctx, lab.OldVersion))
	c.withdraw(draining)
	c.expectAt(lab.OldVersion)
	c.Expect(c.upgrades()).To(ConsistOf(HaveField("Status.Phase", inplacev1.MachineUpgradeCancelled)))
}

// pinPodsTo gives each node a pod that may not be evicted.
func (c *cluster) pinPodsTo(nodes ...string) {
	c.t.Helper()
	labels := map[string]string{"app": "pinned"}
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: labels}
	}
	c.must(c.Workload.Create(c.ctx, &policyv1.PodDisruptionBudget{ObjectMeta: meta("pinned"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels}, MaxUnavailable: new(intstr.FromInt32(0)),
	}}))
	for _, node := range nodes {
		pod := &corev1.Pod{ObjectMeta: meta(node), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		c.must(c.Workload.Create(c.ctx, pod))
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		c.must(c.Workload.Status().Update(c.ctx, pod))
	}
}
