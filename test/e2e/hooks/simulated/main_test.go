//go:build e2e && e2efull

// Package simulated tests Cluster API's own in-place hooks with its real controllers and simulated nodes.
// It needs no root.
package simulated

import (
	"context"
	"flag"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	nextPatch = "v1.33.5"

	testTimeout = 10 * time.Minute

	// aWhile is how long something that must not happen is watched for. It spans two rounds of the hook's checks.
	aWhile = 12 * time.Second
)

var theLab *lab.Lab

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	if err := downloadCertManager(); err != nil {
		panic(err)
	}
	older := flag.Bool("older-cluster-api", false, "Run Cluster API "+lab.OlderClusterAPI+".")
	flag.Parse()
	lab.Main(m, lab.Options{Simulated: true, OlderClusterAPI: *older}.WithHooks(), func(l *lab.Lab) {
		ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
		defer cancel()
		if err := l.RegisterExtension(ctx); err != nil {
			panic(err)
		}
		theLab = l
	})
}

// cluster is a test's own cluster, in a namespace of its own.
type cluster struct {
	*lab.Cluster
	*WithT
	t   *testing.T
	ctx context.Context

	// before is what must not be replaced.
	before lab.Snapshot
}

func newCluster(t *testing.T, version string, controlPlanes, workers int32, edits ...func(*lab.Objects)) *cluster {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	t.Cleanup(cancel)
	c := &cluster{WithT: NewWithT(t), t: t, ctx: ctx}
	var err error
	c.Cluster, err = theLab.CreateCluster(ctx, lab.ClusterSpec{
		Namespace: strings.ToLower(t.Name()[len("Test"):min(len(t.Name()), 60)]), Name: "demo", Version: version, ControlPlanes: controlPlanes, Workers: workers,
		Edit: func(o *lab.Objects) {
			for _, edit := range append([]func(*lab.Objects){lab.WithoutSurge}, edits...) {
				edit(o)
			}
		},
	})
	c.must(err)
	// It goes in the background, to give its API server's share of the machine back.
	t.Cleanup(func() { c.must(theLab.Client.Delete(context.Background(), c.Created.Cluster)) })
	c.before, err = c.Snapshot(ctx)
	c.must(err)
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) until(what string, happened func() bool) {
	c.t.Helper()
	c.must(theLab.Eventually(c.ctx, func(context.Context) error {
		if happened() {
			return nil
		}
		return errors.New("waiting until " + what)
	}))
}

func (c *cluster) patch(object client.Object, patch string) {
	c.t.Helper()
	c.must(theLab.Client.Patch(c.ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (c *cluster) machine(node string) *clusterv1.Machine {
	c.t.Helper()
	machine, err := c.MachineOf(c.ctx, node)
	c.must(err)
	return machine
}

func (c *cluster) cordoned(name string) bool {
	c.t.Helper()
	node := &corev1.Node{}
	c.must(c.Workload.Get(c.ctx, client.ObjectKey{Name: name}, node))
	return node.Spec.Unschedulable
}

func (c *cluster) upgrades() []inplacev1.MachineUpgrade {
	c.t.Helper()
	upgrades, err := c.MachineUpgrades(c.ctx)
	c.must(err)
	return upgrades
}

// awaitUpdating returns the node of the Machine whose condition Updating comes to have the text.
func (c *cluster) awaitUpdating(text string) (node string) {
	c.t.Helper()
	c.must(theLab.Eventually(c.ctx, func(ctx context.Context) error {
		var machines clusterv1.MachineList
		if err := c.List(ctx, &machines); err != nil {
			return err
		}
		var seen []string
		for _, machine := range machines.Items {
			message := conditions.GetMessage(&machine, clusterv1.MachineUpdatingCondition)
			if node = machine.Status.NodeRef.Name; strings.Contains(message, text) {
				c.t.Logf("%-4s %s", node, message)
				return nil
			}
			seen = append(seen, message)
		}
		return errors.Errorf("no Machine says %q among %q", text, seen)
	}))
	return node
}

// awaitEvent waits for an event on the Cluster.
func (c *cluster) awaitEvent(reason, text string) {
	c.t.Helper()
	c.until("the Cluster has an event "+reason+" with "+text, func() bool {
		var events corev1.EventList
		c.must(theLab.Client.List(c.ctx, &events, client.InNamespace(c.Namespace)))
		for _, event := range events.Items {
			if event.InvolvedObject.Kind == "Cluster" && event.Reason == reason && strings.Contains(event.Message, text) {
				c.t.Logf("%s: %s", reason, event.Message)
				return true
			}
		}
		return false
	})
}

// expectLeftAlone watches that no Machine is replaced, and that those nodes are neither changed nor cordoned.
func (c *cluster) expectLeftAlone(nodes ...string) {
	c.t.Helper()
	c.must(theLab.Consistently(c.ctx, aWhile, func(ctx context.Context) error {
		for _, node := range nodes {
			if c.Host(node).Changed() || c.cordoned(node) {
				return errors.Errorf("node %s was changed or cordoned", node)
			}
		}
		return c.CheckSameMachines(ctx, c.before)
	}))
}

// expectAt waits until Cluster API is content with the same Machines at the version, and checks that they run it.
func (c *cluster) expectAt(version string) {
	c.t.Helper()
	c.must(c.WaitForHooks(c.ctx, c.before, version, c.t.Logf))
	for _, node := range c.before.OfKind("Node") {
		c.Expect(c.Host(node.Name).Running()).To(HaveEach(version), node.Name)
		c.Expect(c.Host(node.Name).Installed()).To(HaveEach(version), node.Name)
	}
	c.expectLeftAlone()
}

// expectWorkersUpgraded is expectAt for a cluster whose control plane stays as it is.
func (c *cluster) expectWorkersUpgraded(version string, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.until(node+" runs "+version, func() bool { return c.Host(node).Running()["kubelet"] == version })
	}
	c.must(c.WaitSettled(c.ctx))
	c.must(theLab.Eventually(c.ctx, c.CheckNoMarks))
	c.expectLeftAlone("cp1")
}

// withdraw takes Cluster API's mark off the node's Machine, as a person does to give its update up.
func (c *cluster) withdraw(node string) {
	c.t.Helper()
	c.patch(c.machine(node), `{"metadata": {"annotations": {"`+clusterv1.UpdateInProgressAnnotation+`": null}}}`)
}
