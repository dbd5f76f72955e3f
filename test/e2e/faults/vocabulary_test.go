//go:build e2e && e2efull

package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	// ampleTimeout is for an attempt that is meant to succeed.
	ampleTimeout = 20 * time.Minute
	// failingTimeout lets an attempt get as far as its fault on a busy machine. The agent gives up on a component
	// that keeps exiting before it has passed.
	failingTimeout = 10 * time.Minute
	// outage is how long a connection or a pod stays lost.
	outage = 2 * time.Minute
	// afterthought is how long the manager and Cluster API are given to do what they must not.
	afterthought = 15 * time.Second
)

// What the user does.

func (l *link) request() {
	l.t.Helper()
	l.must(l.RequestUpgrade(l.ctx, lab.NewVersion))
}

func (l *link) retry(node string) {
	l.t.Helper()
	failed := l.machineUpgrade(node)
	l.must(theLab.Client.Delete(l.ctx, failed))
	l.until("a new attempt begins on "+node, func() bool {
		return !slices.Contains([]types.UID{"", failed.UID}, l.machineUpgrade(node).UID)
	})
}

// ignore lets a fault through that a check would find.
func (l *link) ignore(check inplacev1.IgnorableCheck) {
	l.t.Helper()
	l.patch(l.clusterUpgrade(), `{"spec": {"ignoreChecks": [%q]}}`, check)
}

func (l *link) setMachineTimeout(timeout time.Duration) {
	l.t.Helper()
	l.patch(l.Created.Policy.DeepCopy(), `{"spec": {"machineTimeout": %q}}`, timeout)
}

func (l *link) patch(object client.Object, format string, args ...any) {
	l.t.Helper()
	l.must(theLab.Client.Patch(l.ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

// What the user sees.

func (l *link) clusterUpgrade() *inplacev1.ClusterUpgrade {
	l.t.Helper()
	var upgrade *inplacev1.ClusterUpgrade
	l.eventually(func(ctx context.Context) (err error) {
		upgrade, err = l.ClusterUpgrade(ctx, lab.NewVersion)
		return err
	})
	return upgrade
}

// machineUpgrade returns the node's newest MachineUpgrade, or an empty one.
func (l *link) machineUpgrade(node string) *inplacev1.MachineUpgrade {
	l.t.Helper()
	all, err := l.MachineUpgrades(l.ctx)
	l.must(err)
	newest := &inplacev1.MachineUpgrade{}
	for i, m := range all {
		if m.Spec.NodeName == node && m.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			newest = &all[i]
		}
	}
	return newest
}

func (l *link) held() bool {
	l.t.Helper()
	cluster := &clusterv1.Cluster{}
	l.must(theLab.Client.Get(l.ctx, l.Key(""), cluster))
	return ptr.Deref(cluster.Spec.Paused, false)
}

// until waits for a turn in the upgrade, and logs those on the way.
func (l *link) until(what string, happened func() bool) {
	l.t.Helper()
	var last string
	l.must(theLab.Eventually(l.ctx, func(context.Context) error {
		status := l.clusterUpgrade().Status
		if now := fmt.Sprintf("%s: %s", status.Phase, status.Message); now != last {
			last = now
			l.logf("%s", now)
		}
		if happened() {
			return nil
		}
		return errors.Errorf("waiting until %s; the upgrade is at %s", what, last)
	}))
}

// expectStalled waits for a stall that is about the node's Machine, and returns it.
func (l *link) expectStalled(node string) (shown outcome.Outcome) {
	l.t.Helper()
	machine, err := l.MachineOf(l.ctx, node)
	l.must(err)
	l.until("it stalls on "+node, func() bool {
		shown = outcome.Of(l.clusterUpgrade())
		l.Expect(shown.Succeeded).To(BeFalse(), "the upgrade has succeeded in spite of the fault")
		return shown.Stalled && strings.Contains(shown.Message, machine.Name)
	})
	return shown
}

// expectFailed waits until the node's upgrade has failed for good, and the ClusterUpgrade says so.
func (l *link) expectFailed(node string) (inplacev1.MachineUpgradeStatus, outcome.Outcome) {
	l.t.Helper()
	l.until("the upgrade of "+node+" ends", func() bool {
		return slices.Contains([]inplacev1.MachineUpgradePhase{inplacev1.MachineUpgradeFailed, inplacev1.MachineUpgradeSucceeded}, l.machineUpgrade(node).Status.Phase)
	})
	failed := l.machineUpgrade(node)
	l.Expect(failed.Status.Phase).To(Equal(inplacev1.MachineUpgradeFailed))
	return failed.Status, l.expectStalled(node)
}

// expectRolledBack expects a node that is back in service, and a stall that names the component. Its words must
// be in the log that is shown.
func (l *link) expectRolledBack(node, component, words string) inplacev1.MachineUpgradeStatus {
	l.t.Helper()
	status, shown := l.expectFailed(node)
	l.logf("The log of %s:\n%s", component, strings.Join(status.ComponentLog, "\n"))
	l.Expect(status.RolledBack).To(BeTrue(), "the node was not rolled back: %s", shown.Message)
	l.also(shown.Message).To(And(ContainSubstring("rolled back"), ContainSubstring(component), ContainSubstring(words)))
	l.expectMethod(node)
	l.also(status.ComponentLog).To(ContainElement(ContainSubstring(words)))
	l.also(l.CheckInstalled(l.ctx, node, lab.OldVersion)).To(Succeed())
	l.eventually(func(ctx context.Context) error {
		object := &corev1.Node{}
		if err := l.Workload.Get(ctx, client.ObjectKey{Name: node}, object); err != nil {
			return err
		}
		if running := object.Status.NodeInfo.KubeletVersion; object.Spec.Unschedulable || running != lab.OldVersion {
			return errors.Errorf("Node %s reports %s, and unschedulable is %t", node, running, object.Spec.Unschedulable)
		}
		return nil
	})
	return status
}

// expectReleased expects a cluster that is wholly Cluster API's again, at the old version.
func (l *link) expectReleased() {
	l.t.Helper()
	l.until("the Cluster is released", func() bool { return !l.held() })
	l.eventually(l.CheckSettled)
	l.also(l.CheckVersion(l.ctx, lab.OldVersion)).To(Succeed())
	l.also(l.CheckNothingReplaced(l.ctx, l.before)).To(Succeed())
}

// expectUpgraded waits for success, and checks that it is true.
func (l *link) expectUpgraded() {
	l.t.Helper()
	l.until("it succeeds", func() bool {
		for _, node := range l.before.OfKind("Node") {
			l.expectNotFailed(node.Name)
		}
		return outcome.Of(l.clusterUpgrade()).Succeeded
	})
	for _, node := range l.before.OfKind("Node") {
		l.expectAt(node.Name, lab.NewVersion)
		l.expectMethod(node.Name)
	}
	l.must(theLab.Consistently(l.ctx, afterthought, func(ctx context.Context) error { return l.CheckNothingReplaced(ctx, l.before) }))
	l.eventually(func(ctx context.Context) error { return l.CheckUpgraded(ctx, l.before, lab.NewVersion) })
	l.also(l.checkClusterWide(l.ctx, lab.NewVersion)).To(Succeed())
}

func (l *link) expectMachineUpgraded(node string) {
	l.t.Helper()
	l.until(node+" is upgraded", func() bool {
		l.expectNotFailed(node)
		return l.machineUpgrade(node).Status.Phase == inplacev1.MachineUpgradeSucceeded
	})
	l.expectAt(node, lab.NewVersion)
	l.expectMethod(node)
}

func (l *link) expectMethod(node string) {
	l.t.Helper()
	if upgrade := l.machineUpgrade(node); upgrade.Spec.ControlPlane {
		l.also(upgrade.Status.Method).To(BeEquivalentTo(*method))
	}
}

func (l *link) expectNotFailed(node string) {
	l.t.Helper()
	upgrade := l.machineUpgrade(node)
	l.Expect(upgrade.Status.Phase).NotTo(Equal(inplacev1.MachineUpgradeFailed), outcome.Of(upgrade).Message)
}

// What is really so.

func (l *link) expectAt(node, version string) {
	l.t.Helper()
	l.also(l.CheckInstalled(l.ctx, node, version)).To(Succeed())
	l.also(l.CheckRunning(l.ctx, node, version)).To(Succeed())
}

// expectUntouched expects that no upgrade has started on a node, or does for a while.
func (l *link) expectUntouched(node string) {
	l.t.Helper()
	l.Consistently(func() error {
		_, err := l.UpgradeJournal(l.ctx, node)
		return err
	}, afterthought, time.Second).Should(MatchError(lab.ErrNoUpgradeJob))
	l.expectAt(node, lab.OldVersion)
}

// checkClusterWide looks at what kubeadm changes in the cluster rather than on a node.
func (l *link) checkClusterWide(ctx context.Context, version string) error {
	config, proxy := &corev1.ConfigMap{}, &appsv1.DaemonSet{}
	for name, object := range map[string]client.Object{"kubeadm-config": config, "kube-proxy": proxy} {
		if err := l.Workload.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, object); err != nil {
			return err
		}
	}
	if text := config.Data["ClusterConfiguration"]; !strings.Contains(text, "kubernetesVersion: "+version+"\n") {
		return errors.Errorf("kubeadm-config is not at %s:\n%s", version, text)
	}
	if image := proxy.Spec.Template.Spec.Containers[0].Image; !strings.HasSuffix(image, ":"+version) {
		return errors.Errorf("kube-proxy has the image %s, not %s", image, version)
	}
	return nil
}

func (l *link) journal(node string) job.Journal {
	l.t.Helper()
	journal, err := l.UpgradeJournal(l.ctx, node)
	l.must(err)
	return journal
}

// catchMidway waits until one of the control-plane nodes has the new manifest of its API server, and freezes the
// agent there, since OneRestart would be done before a fault could strike. kubeadm, if it runs, goes on.
func (l *link) catchMidway(nodes ...string) (node string, thaw func()) {
	l.t.Helper()
	const script = `
		until grep "image: .*:$1" /etc/kubernetes/manifests/kube-apiserver.yaml; do
			test $((tries = ${tries:-0} + 1)) -lt 10
			sleep 0.05
		done
		systemctl kill --signal=STOP --kill-whom=main 'inplace-agent-upgrading-*'`
	l.until("the API server is replaced", func() bool {
		return slices.ContainsFunc(nodes, func(candidate string) bool {
			l.expectNotFailed(candidate)
			node = candidate
			return l.Script(l.ctx, candidate, script, lab.NewVersion) == nil
		})
	})
	journal := l.journal(node)
	l.Expect(journal.State).To(Equal(job.Running), "the job has ended before the fault")
	l.logf("Caught %s in step %s", node, journal.Steps[len(journal.Steps)-1].Name)
	return node, func() { l.t.Helper(); l.signalAgent(node, "CONT") }
}

func (l *link) signalAgent(node, signal string) {
	l.t.Helper()
	l.must(l.Script(l.ctx, node, `systemctl kill --signal="$1" --kill-whom=main "inplace-agent-$2"`, signal, l.journal(node).JobID))
}

// expectGoesOnUnseen lets an outage last, and expects that the job on the node was none the worse for it.
func (l *link) expectGoesOnUnseen(node string, stillLost func(context.Context) error) {
	l.t.Helper()
	before := l.journal(node)
	l.must(theLab.Consistently(l.ctx, outage, stillLost))
	after := l.journal(node)
	l.also(after).To(And(HaveField("JobID", before.JobID), HaveField("Resumed", 0), HaveField("Failure", BeNil())))
	l.logf("Meanwhile %s went from %s to %s, and is %s", node, before.Steps[len(before.Steps)-1].Name, after.Steps[len(after.Steps)-1].Name, after.State)
}

func haveWarning(check string) OmegaMatcher { return ContainElement(HaveField("Check", check)) }
