//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestUpgradeSurvivesAKilledManager(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	cluster := createCluster(t, 1, 1)
	ctx := within(t, 20*time.Minute)
	g.Expect(cluster.WriteFile(ctx, "w1", keepsakePath, t.Name())).To(Succeed())
	g.Expect(cluster.CheckRunning(ctx, "cp1", lab.OldVersion)).To(Succeed())
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	start := time.Now()
	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(theLab.Eventually(within(t, 5*time.Minute), func(ctx context.Context) error {
		_, err := cluster.Exec(ctx, "cp1", "pgrep", "--full", "kubeadm upgrade apply")
		return errors.Wrap(err, "kubeadm does not run")
	})).To(Succeed())
	t.Log("Killing the manager while kubeadm runs on cp1")
	theLab.KillManager()
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	t.Logf("The upgrade took %s", time.Since(start).Round(time.Second))

	expectUpgradedInPlace(t, cluster, before)
	g.Expect(cluster.ReadFile(ctx, "w1", keepsakePath)).To(Equal(t.Name()))

	// The control case: the same lab and the same checks do see a replacement. It also shows that Cluster API
	// is in charge again.
	t.Run("an ordinary rollout replaces the worker and loses its disk", func(t *testing.T) {
		g := NewWithT(t)
		ctx := within(t, 5*time.Minute)
		editMachineDeployment(t, cluster, func(d *clusterv1.MachineDeployment) { d.Spec.Rollout.After = metav1.Now() })
		g.Expect(theLab.Eventually(ctx, func(ctx context.Context) error {
			if _, err := cluster.MachineOf(ctx, "w2"); err != nil {
				return err
			}
			return cluster.CheckSettled(ctx)
		})).To(Succeed())

		g.Expect(cluster.CheckNothingReplaced(ctx, before)).To(MatchError(ContainSubstring("Node/w1 was deleted")))
		g.Expect(cluster.CheckRunning(ctx, "w2", lab.NewVersion)).To(Succeed())
		g.Expect(cluster.ReadFile(ctx, "w2", keepsakePath)).Error().To(MatchError(ContainSubstring("No such file")))
	})
}

func editMachineDeployment(t *testing.T, cluster *lab.Cluster, edit func(*clusterv1.MachineDeployment)) {
	t.Helper()
	g := NewWithT(t)
	deployment := &clusterv1.MachineDeployment{}
	g.Expect(theLab.Client.Get(t.Context(), cluster.Key("-md-0"), deployment)).To(Succeed())
	patch := client.MergeFrom(deployment.DeepCopy())
	edit(deployment)
	g.Expect(theLab.Client.Patch(t.Context(), deployment, patch)).To(Succeed())
}
