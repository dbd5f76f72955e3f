package integration

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	oldVersion = lab.OldVersion
	nextPatch  = "v1.33.5"
	nextMinor  = lab.NewVersion

	// testTimeout ends a test that hangs. On two busy cores, a sound one can take over ten minutes.
	testTimeout = 25 * time.Minute

	// afterwards is how long a finished upgrade is watched for a rollout that starts late.
	afterwards = 5 * time.Second
)

// cluster is a test's own cluster, in a namespace of its own.
type cluster struct {
	*lab.Cluster
	t   *testing.T
	ctx context.Context

	// before is what must not be replaced.
	before lab.Snapshot
}

func newCluster(t *testing.T, controlPlanes, workers int32, edits ...func(*lab.Objects)) *cluster {
	t.Helper()
	return newClusterAt(t, oldVersion, controlPlanes, workers, edits...)
}

func newClusterAt(t *testing.T, version string, controlPlanes, workers int32, edits ...func(*lab.Objects)) *cluster {
	t.Helper()
	c := withoutNodes(t)
	c.create(version, controlPlanes, workers, edits...)
	return c
}

func (c *cluster) create(version string, controlPlanes, workers int32, edits ...func(*lab.Objects)) {
	c.t.Helper()
	created, err := rig.CreateCluster(c.ctx, lab.ClusterSpec{
		Namespace: c.Namespace, Name: c.Name, Version: version, ControlPlanes: controlPlanes, Workers: workers,
		Edit: func(o *lab.Objects) {
			for _, edit := range edits {
				edit(o)
			}
		},
	})
	c.must(err)
	c.Cluster = created
	c.t.Cleanup(func() {
		// It goes in the background, to give its API server's share of the machine back.
		c.must(client.IgnoreNotFound(rig.Client.Delete(context.Background(), c.object())))
	})
	c.remember()
}

// withoutNodes returns a cluster of which nothing exists yet.
func withoutNodes(t *testing.T) *cluster {
	t.Helper()
	namespace := fmt.Sprintf("t-%.4x", sha256.Sum256(fmt.Append(nil, t.Name(), time.Now())))
	t.Logf("namespace %s", namespace)
	c := &cluster{Cluster: &lab.Cluster{Namespace: namespace, Name: "demo"}, t: t}
	c.restartClock()
	return c
}

// within returns the same cluster for use in a subtest.
func (c cluster) within(t *testing.T) *cluster {
	c.t = t
	c.restartClock()
	return &c
}

// restartClock gives the test its whole time from now on.
func (c *cluster) restartClock() {
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(context.Background(), testTimeout)
	c.t.Cleanup(cancel)
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) eventually(check func() error) {
	c.t.Helper()
	c.must(rig.Eventually(c.ctx, func(context.Context) error { return check() }))
}

func (c *cluster) until(what string, happened func() bool) {
	c.t.Helper()
	c.eventually(func() error {
		if happened() {
			return nil
		}
		return errors.New("waiting until " + what)
	})
}

func (c *cluster) throughout(period time.Duration, check func() error) {
	c.t.Helper()
	c.must(rig.Consistently(c.ctx, period, func(context.Context) error { return check() }))
}

func (c *cluster) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name}
}

func (c *cluster) object() *clusterv1.Cluster { return &clusterv1.Cluster{ObjectMeta: c.meta(c.Name)} }

// read returns the object as it is now in the management cluster.
func read[T client.Object](c *cluster, object T) T {
	c.t.Helper()
	fresh := reflect.New(reflect.TypeOf(object).Elem()).Interface().(T)
	c.must(rig.Client.Get(c.ctx, client.ObjectKeyFromObject(object), fresh))
	return fresh
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func (c *cluster) patch(object client.Object, format string, args ...any) {
	c.t.Helper()
	c.must(rig.Client.Patch(c.ctx, object.DeepCopyObject().(client.Object), mergePatch(format, args...)))
}

func (c *cluster) machine(node string) *clusterv1.Machine {
	c.t.Helper()
	machine, err := c.MachineOf(c.ctx, node)
	c.must(err)
	return machine
}

func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	node := &corev1.Node{}
	c.must(c.Workload.Get(c.ctx, client.ObjectKey{Name: name}, node))
	return node
}

// nodes returns the names of the nodes with that prefix, in the order in which they are upgraded.
func (c *cluster) nodes(prefix string) []string {
	c.t.Helper()
	var machines clusterv1.MachineList
	c.must(c.List(c.ctx, &machines))
	var names []string
	for _, machine := range machines.Items {
		if name := machine.Status.NodeRef.Name; name != "" && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}

// gate holds the node's upgrade in the middle of kubeadm.
func (c *cluster) gate(node string) (reached, release func()) {
	gate := c.Host(node).HoldKubeadm()
	c.t.Cleanup(gate.Release)
	return func() { c.t.Helper(); c.until("kubeadm runs on "+node, gate.Waiting) }, gate.Release
}

func (c *cluster) remember() {
	c.t.Helper()
	var err error
	c.before, err = c.Snapshot(c.ctx)
	c.must(err)
}

func (c *cluster) request(version string) {
	c.t.Helper()
	c.must(c.RequestUpgrade(c.ctx, version))
}

func (c *cluster) withdraw() {
	c.t.Helper()
	c.patch(c.Created.LabCluster, `{"metadata": {"annotations": {%q: null}}}`, inplacev1.VersionAnnotation)
}

func (c *cluster) paused() bool { return ptr.Deref(read(c, c.object()).Spec.Paused, false) }

// expect waits for a ClusterUpgrade in that phase with that reason, whose message has each of the texts.
func (c *cluster) expect(phase inplacev1.ClusterUpgradePhase, reason string, texts ...string) *inplacev1.ClusterUpgrade {
	c.t.Helper()
	var found *inplacev1.ClusterUpgrade
	c.eventually(func() error {
		var upgrades inplacev1.ClusterUpgradeList
		if err := rig.Client.List(c.ctx, &upgrades, client.InNamespace(c.Namespace)); err != nil {
			return err
		}
		var seen []string
		for i := range upgrades.Items {
			found = &upgrades.Items[i]
			shown := outcome.Of(found)
			if found.Status.Phase == phase && shown.Reason == reason && shown.Stalled == (phase == inplacev1.ClusterUpgradeStalled) &&
				!slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown.Message, text) }) {
				return nil
			}
			seen = append(seen, fmt.Sprintf("%s is %s, %s: %s", found.Name, found.Status.Phase, shown.Reason, shown.Message))
		}
		return errors.Errorf("want %s, %s with %q; %s", phase, reason, texts, strings.Join(seen, "; "))
	})
	c.t.Logf("%s, %s: %s", phase, reason, found.Status.Message)
	return found
}

func (c *cluster) expectStalled(reason string, texts ...string) {
	c.t.Helper()
	c.expect(inplacev1.ClusterUpgradeStalled, reason, texts...)
}

func (c *cluster) expectWaiting(reason string, texts ...string) {
	c.t.Helper()
	c.expect(inplacev1.ClusterUpgradeWaiting, reason, texts...)
}

// expectUnchanged checks that nothing that runs on those nodes has been touched.
func (c *cluster) expectUnchanged(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		if c.Host(node).Changed() || c.node(node).Spec.Unschedulable {
			c.t.Fatalf("node %s was changed or cordoned", node)
		}
	}
}

// expectUntouched checks what bad input must leave: no node changed, and the Cluster not paused.
func (c *cluster) expectUntouched() {
	c.t.Helper()
	c.expectUnchanged(c.nodes("")...)
	if c.paused() {
		c.t.Fatal("the Cluster is paused")
	}
}

func (c *cluster) expectSucceeded(version string) *inplacev1.ClusterUpgrade {
	c.t.Helper()
	return c.expect(inplacev1.ClusterUpgradeSucceeded, "Succeeded", version)
}

// expectUpgraded waits for success, and checks that it is true: every node runs the version, Cluster API
// agrees, no mark is left, and nothing was or is being replaced.
func (c *cluster) expectUpgraded(version string) *inplacev1.ClusterUpgrade {
	c.t.Helper()
	upgrade := c.expectSucceeded(version)
	c.must(c.CheckNoMarks(c.ctx))
	c.must(c.CheckVersion(c.ctx, version))
	c.must(c.nodesAreAt(version))
	c.must(c.WaitSettled(c.ctx))
	c.throughout(afterwards, c.nothingReplaced)
	return upgrade
}

// nodesAreAt checks every binary and every running component.
func (c *cluster) nodesAreAt(version string) error {
	for _, node := range c.nodes("") {
		for _, versions := range []map[string]string{c.Host(node).Installed(), c.Host(node).Running()} {
			for program, has := range versions {
				if has != version {
					return errors.Errorf("%s on %s is at %s, want %s", program, node, has, version)
				}
			}
		}
	}
	return nil
}

func (c *cluster) nothingReplaced() error { return c.CheckNothingReplaced(c.ctx, c.before) }

// expectReplaced waits until Cluster API has replaced that many of the Machines.
func (c *cluster) expectReplaced(machines int) {
	c.t.Helper()
	c.eventually(func() error {
		now, err := c.Snapshot(c.ctx)
		if err != nil {
			return err
		}
		if lost := len(c.before.Lost(now).OfKind("Machine")); lost != machines {
			return errors.Errorf("%d Machines were replaced, want %d", lost, machines)
		}
		return nil
	})
}

// machineUpgrade returns the node's MachineUpgrade, or an empty one.
func (c *cluster) machineUpgrade(node string) *inplacev1.MachineUpgrade {
	c.t.Helper()
	upgrades, err := c.MachineUpgrades(c.ctx)
	c.must(err)
	if i := slices.IndexFunc(upgrades, func(m inplacev1.MachineUpgrade) bool { return m.Spec.NodeName == node }); i >= 0 {
		return &upgrades[i]
	}
	return &inplacev1.MachineUpgrade{}
}

// retry deletes the node's MachineUpgrade, as a user does once the cause of its failure is corrected.
func (c *cluster) retry(node string) {
	c.t.Helper()
	c.must(rig.Client.Delete(c.ctx, c.machineUpgrade(node)))
}
