package lab_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// These tests calibrate the instruments: each check that other tests rely on is seen to fail here.

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Simulated: true, WithoutManager: true}, func(l *lab.Lab) { theLab = l })
}

func setUp(t *testing.T, workers int32) (context.Context, *WithT, *lab.Cluster) {
	t.Helper()
	g := NewWithT(t)
	g.SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: strings.ToLower(t.Name()), Name: "c", Version: lab.OldVersion, ControlPlanes: 1, Workers: workers,
	})
	g.Expect(err).NotTo(HaveOccurred())
	return ctx, g, cluster
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func TestTheLabHasNoWayOut(t *testing.T) {
	NewWithT(t).Expect(net.Interfaces()).To(ConsistOf(HaveField("Name", "lo")))
}

func TestChecksSeeWhatIsWrong(t *testing.T) {
	t.Parallel()
	ctx, g, cluster := setUp(t, 1)
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.CheckUpgraded(ctx, before, lab.OldVersion)).To(Succeed())
	g.Expect(cluster.CheckVersion(ctx, lab.NewVersion)).To(MatchError(And(
		ContainSubstring("KubeadmControlPlane/c-cp is at"), ContainSubstring("MachineSet/"), ContainSubstring("Node/w1 is at"))))

	g.Expect(theLab.Client.Patch(ctx, cluster.Created.MachineDeployment,
		merge(`{"spec":{"rollout":{"after":"`+time.Now().Format(time.RFC3339)+`"}}}`))).To(Succeed())
	g.Eventually(cluster.CheckNothingReplaced).WithContext(ctx).WithArguments(before).Should(MatchError(And(
		ContainSubstring("Node/w1 was deleted"), ContainSubstring("Node/w2 was created"), MatchRegexp(`MachineSet/\S+ was created`))))

	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Expect(theLab.Client.Patch(ctx, cluster.Created.Cluster, merge(`{"spec":{"paused":true}}`))).To(Succeed())
	g.Expect(cluster.Workload.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cp1"}}, merge(`{"spec":{"unschedulable":true}}`))).To(Succeed())
	g.Expect(cluster.CheckNoMarks(ctx)).To(MatchError(And(
		ContainSubstring("LabCluster/c still carries"), ContainSubstring("Cluster/c is paused"), ContainSubstring("Node/cp1 is cordoned"))))
}

func TestEveryKindOfPoolComesAndGoes(t *testing.T) {
	t.Parallel()
	ctx, g, cluster := setUp(t, 0)
	g.Expect(cluster.AddMachineSet(ctx, "set", lab.OldVersion, 1)).Error().NotTo(HaveOccurred())
	g.Expect(cluster.AddMachine(ctx, "single", lab.OldVersion)).Error().NotTo(HaveOccurred())
	g.Expect(cluster.MachineOf(ctx, "w2")).To(HaveField("Name", "single"))

	g.Expect(cluster.Delete(ctx)).To(Succeed())
	g.Expect(cluster.Host("w2")).To(BeNil())
	g.Eventually(func() error { return theLab.Client.Get(ctx, cluster.Key("-kubeconfig"), &corev1.Secret{}) }).WithContext(ctx).
		Should(MatchError(apierrors.IsNotFound, "the garbage collector removes what the Cluster owned"))
}

func TestADelayedWatchBlindsAManager(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	// The core manager's first act on a new Cluster is to add its finalizer.
	createCluster := func(name string) (finalizers func() ([]string, error)) {
		cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
		cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: "example.com", Kind: "Absent", Name: name}
		g.Expect(theLab.Client.Create(t.Context(), cluster)).To(Succeed())
		return func() ([]string, error) {
			err := theLab.Client.Get(t.Context(), client.ObjectKeyFromObject(cluster), cluster)
			return cluster.Finalizers, err
		}
	}
	g.Eventually(createCluster("on-time")).ShouldNot(BeEmpty())

	undo := theLab.DelayWatch(lab.CoreManager, "clusters", time.Hour)
	defer undo()
	late := createCluster("late")
	g.Consistently(late, 3*time.Second, 100*time.Millisecond).Should(BeEmpty())
	undo()
	g.Eventually(late).ShouldNot(BeEmpty())
}
