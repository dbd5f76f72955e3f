package autoupdate

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

func TestUpgradeRecordsItsRule(t *testing.T) {
	r := newRig(t, "a")
	r.Expect(r.reconcile("a")).To(Succeed())
	r.Expect(r.reconcile("a")).To(Succeed())
	r.Expect(r.upgrades()).To(HaveExactElements(And(
		HaveField("Name", "a-v1.33.4"),
		HaveField("Labels", Equal(map[string]string{clusterv1.ClusterNameLabel: "a", inplacev1.FromRuleLabel: "true"})),
		HaveField("OwnerReferences", HaveExactElements(HaveField("Kind", "Cluster"))),
		HaveField("Spec", Equal(inplacev1.ClusterUpgradeSpec{
			ClusterName: "a", Version: "v1.33.4", Pools: []string{"KubeadmControlPlane/a"},
			Rule: &inplacev1.AppliedRule{Catalog: "sites/catalog", UpdateRule: inplacev1.UpdateRule{From: "1.33.*", To: "v1.33.4", Automatic: "ControlPlane"}},
		})),
	)))
	r.Expect(r.told()).To(HaveExactElements(HavePrefix("Normal AutomaticUpdate ")))
}

func TestBoundHoldsWithACacheThatNeverCatchesUp(t *testing.T) {
	clusters := strings.Split("abcdefghijklmnopqrst", "")
	r := newRig(t, clusters...)
	r.cached = r.initial()
	for range 2 {
		var group errgroup.Group
		for _, name := range clusters {
			group.Go(func() error { return r.reconcile(name) })
		}
		r.Expect(group.Wait()).To(Succeed())
	}
	r.Expect(r.upgrades()).To(HaveLen(2))
	r.Expect(r.told()).To(And(HaveLen(len(clusters)), ContainElement(HavePrefix("Normal TooManyUpdates "))), "each is told once")
}

func TestNothingStartsOnTheWordOfALateCache(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"the policy opts out": func(r *rig) {
			r.patch(&inplacev1.UpgradePolicy{ObjectMeta: named("policy")}, `{"spec":{"autoUpdate":false}}`)
		},
		"the target is unlisted": func(r *rig) {
			r.patch(&inplacev1.ReleaseCatalog{ObjectMeta: named("catalog")}, `{"spec":{"releases":[]}}`)
		},
		"the Cluster is paused": func(r *rig) { r.patch(&clusterv1.Cluster{ObjectMeta: named("a")}, `{"spec":{"paused":true}}`) },
		"another Cluster stalls": func(r *rig) {
			r.Expect(r.reconcile("b")).To(Succeed())
			stalled := &r.upgrades()[0]
			outcome.Stalled("RolledBack", "").SetConditions(stalled)
			r.Expect(r.api.Update(r.ctx, stalled)).To(Succeed())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "a", "b")
			r.cached = r.initial()
			change(r)
			r.Expect(r.reconcile("a")).To(Succeed())
			r.Expect(r.upgrades()).NotTo(ContainElement(HaveField("Spec.ClusterName", "a")))
		})
	}
}

func TestCancelledUpdateStaysAwayWhereverTheManagerDies(t *testing.T) {
	for writes := range 3 {
		r := newRig(t, "a")
		r.Expect(r.reconcile("a")).To(Succeed())
		r.Expect(r.api.Delete(r.ctx, &r.upgrades()[0])).To(Succeed())
		r.writesLeft = writes
		r.Expect(r.reconcile("a") == nil).To(Equal(writes == 2))

		r.writesLeft = -1
		r.restart()
		r.Expect(r.reconcile("a")).To(Succeed())
		r.Expect(r.upgrades()).To(BeEmpty())
		r.Expect(r.told()).To(HaveExactElements(HavePrefix("Normal Declined ")))

		r.patch(&clusterv1.Cluster{ObjectMeta: named("a")}, `{"metadata":{"annotations":null}}`)
		r.Expect(r.reconcile("a")).To(Succeed())
		r.Expect(r.upgrades()).To(HaveLen(1), "once it is asked for again")
	}
}

func TestWhichEndsDeclineTheVersionAfterAMove(t *testing.T) {
	for name, test := range map[string]struct {
		succeeded bool
		skip      []string
		declined  string
	}{
		"success":   {succeeded: true},
		"a skip":    {succeeded: true, skip: []string{"w1"}, declined: "v1.33.4"},
		"abandoned": {declined: "v1.33.4"},
	} {
		t.Run(name, func(t *testing.T) {
			r, cluster := newRig(t, "a"), &clusterv1.Cluster{ObjectMeta: named("a")}
			r.Expect(r.reconcile("a")).To(Succeed())
			moved := &r.upgrades()[0]
			outcome.Outcome{Reason: "Ended", Succeeded: test.succeeded}.SetConditions(moved)
			moved.Status.FinishedAt, moved.Spec.Skip = metav1.Now(), test.skip
			savedstatus.SaveCluster(moved)
			moved.Status = inplacev1.ClusterUpgradeStatus{}
			r.Expect(r.api.Update(r.ctx, moved)).To(Succeed())
			if test.declined == "" {
				r.patch(&controlplanev1.KubeadmControlPlane{ObjectMeta: named("a")}, `{"spec":{"version":"v1.33.4"}}`)
			}

			r.patch(cluster, `{"spec":{"paused":true}}`)
			r.Expect(r.reconcile("a")).To(Succeed())
			r.patch(cluster, `{"spec":{"paused":false}}`)
			r.Expect(cluster.Annotations).To(BeEmpty(), "while the Cluster may be moving")

			r.Expect(r.reconcile("a")).To(Succeed())
			r.Expect(r.api.Get(r.ctx, client.ObjectKeyFromObject(cluster), cluster)).To(Succeed())
			r.Expect(cluster.Annotations[inplacev1.DeclinedUpdatesAnnotation]).To(Equal(test.declined))
			r.Expect(r.upgrades()).To(HaveExactElements(HaveField("Finalizers", BeEmpty())))
		})
	}
}

func TestIdleClusterNeedsOnlyTheCache(t *testing.T) {
	r, controlPlane := newRig(t, "a"), &controlplanev1.KubeadmControlPlane{ObjectMeta: named("a")}
	r.patch(controlPlane, `{"spec":{"version":"v1.33.4"}}`)
	r.Expect(r.reconcile("a")).To(Succeed())

	live := r.Client
	r.Client, r.Policies.Client = nil, nil // Any use of them panics.
	r.Expect(r.reconcile("a")).To(Succeed())
	r.Expect(r.told()).To(BeEmpty())

	r.Client, r.Policies.Client = live, live
	r.patch(controlPlane, `{"metadata":{"generation":2},"spec":{"version":"v1.33.3"}}`)
	r.Expect(r.reconcile("a")).To(Succeed())
	r.Expect(r.upgrades()).To(HaveLen(1))
}
