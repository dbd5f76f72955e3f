//go:build e2e && e2efull

// Package hooks upgrades real kubeadm nodes through Cluster API's own in-place hooks. It needs root on Linux.
package hooks

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// afterthought is how long Cluster API is given to change its mind and replace something after all.
const afterthought = 30 * time.Second

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{}.WithHooks(), func(l *lab.Lab) { theLab = l })
}

func TestEditingTheVersionsUpgradesInPlace(t *testing.T) {
	g := NewWithT(t)
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Minute)
	defer cancel()
	g.Expect(theLab.RegisterExtension(ctx)).To(Succeed())

	patches := bootstrapv1.Patches{Directory: "/etc/kubernetes/patches"}
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: "hooks", Name: "e2e", Version: lab.OldVersion, ControlPlanes: 3, Workers: 2, Transport: lab.Pod,
		Edit: func(o *lab.Objects) {
			lab.WithoutSurge(o)
			spec := &o.ControlPlane.Spec.KubeadmConfigSpec
			spec.Files = append(spec.Files, bootstrapv1.File{Path: patches.Directory + "/kubeletconfiguration.yaml", Content: "maxPods: 120\n"})
			spec.InitConfiguration.Patches, spec.JoinConfiguration.Patches = patches, patches
		},
	})
	g.Expect(err).NotTo(HaveOccurred())
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	start := time.Now()
	g.Expect(cluster.EditControlPlaneVersion(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.EditWorkerVersion(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.WaitForHooks(ctx, before, lab.NewVersion, t.Logf)).To(Succeed())
	t.Logf("The upgrade took %s", time.Since(start).Round(time.Second))

	g.Expect(theLab.Consistently(ctx, afterthought, func(ctx context.Context) error { return cluster.CheckSameMachines(ctx, before) })).To(Succeed())
	for _, node := range before.OfKind("Node") {
		g.Expect(cluster.CheckRunning(ctx, node.Name, lab.NewVersion)).To(Succeed())
		g.Expect(cluster.CheckInstalled(ctx, node.Name, lab.NewVersion)).To(Succeed())
		g.Expect(theLab.Eventually(ctx, func(ctx context.Context) error {
			return errors.Wrap(cluster.CheckProcess(ctx, node.Name, "kube-proxy", lab.NewVersion), node.Name)
		})).To(Succeed())
	}
	for _, node := range []string{"cp1", "cp2", "cp3"} {
		g.Expect(cluster.ReadFile(ctx, node, "/var/lib/kubelet/config.yaml")).To(ContainSubstring("maxPods: 120"), "%s has lost its patch", node)
	}

	g.Eventually(func(g Gomega) {
		var namespaces corev1.NamespaceList
		g.Expect(cluster.Workload.List(ctx, &namespaces)).To(Succeed())
		g.Expect(namespaces.Items).NotTo(ContainElement(HaveField("Name", HavePrefix("capi-inplace-agent"))))
	}, 2*time.Minute, time.Second).Should(Succeed())

	upgrades, err := cluster.MachineUpgrades(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(upgrades).To(And(HaveLen(5), HaveEach(HaveField("Status.Phase", inplacev1.MachineUpgradeSucceeded))))
	var applied []inplacev1.MachineUpgrade
	g.Expect(upgrades).To(ContainElement(HaveField("Spec.Kubeadm.Apply", true), &applied))
	g.Expect(applied).To(HaveLen(1))
	for _, m := range upgrades {
		t.Logf("%-4s method %q, warnings %v", m.Spec.NodeName, m.Status.Method, m.Status.Warnings)
	}
}
