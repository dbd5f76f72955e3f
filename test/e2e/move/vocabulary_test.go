//go:build e2e && e2efull

package move

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	testTimeout = 12 * time.Minute

	// afterwards is how long to watch for something that must not happen. clusterctl looks at a block again after 5 seconds.
	afterwards = 8 * time.Second
)

// cluster is a test's own cluster, in a namespace of its own, wherever it is now.
type cluster struct {
	*lab.Cluster
	*WithT
	t   *testing.T
	ctx context.Context

	home, away *lab.Lab

	// before is what must not be replaced.
	before []string
}

func newCluster(t *testing.T, namespace string, workers int32, edit func(*lab.Objects)) *cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	c := &cluster{WithT: NewWithT(t), t: t, ctx: ctx, home: first, away: second}
	var err error
	c.Cluster, err = first.CreateCluster(ctx, lab.ClusterSpec{Namespace: namespace, Name: "demo", Version: lab.OldVersion, ControlPlanes: 1, Workers: workers, Edit: edit})
	c.must(err)
	c.before = c.identities()
	c.until("the policy's key is labelled", func() bool { return c.goesAlong(c.Created.Secret) })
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
	c.must(c.home.Eventually(c.ctx, func(context.Context) error {
		if happened() {
			return nil
		}
		return errors.New("waiting until " + what)
	}))
}

// throughout repeats assertions for a while.
func (c *cluster) throughout(assert func()) {
	c.t.Helper()
	c.must(c.home.Consistently(c.ctx, afterwards, func(context.Context) error { assert(); return nil }))
}

// read returns the object as it is now at the cluster's home.
func read[T any, P interface {
	*T
	client.Object
}](c *cluster, object P) P {
	c.t.Helper()
	fresh := P(new(T))
	c.must(c.home.Client.Get(c.ctx, client.ObjectKeyFromObject(object), fresh))
	return fresh
}

func (c *cluster) patch(object client.Object, patch string) {
	c.t.Helper()
	c.must(c.home.Client.Patch(c.ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (c *cluster) goesAlong(secret client.Object) bool {
	c.t.Helper()
	fresh := secret.DeepCopyObject().(client.Object)
	c.must(c.home.Client.Get(c.ctx, client.ObjectKeyFromObject(secret), fresh))
	_, labelled := fresh.GetLabels()[clusterctlv1.ClusterctlMoveLabel]
	return labelled
}

// identities leaves out the UIDs that a move changes. A replacement would have another name.
func (c *cluster) identities() (identities []string) {
	c.t.Helper()
	snapshot, err := c.Snapshot(c.ctx)
	c.must(err)
	for _, record := range snapshot {
		if record.Kind != "Node" {
			record.UID = ""
		}
		c.Expect(record.Deleting).To(BeFalse(), "%s/%s is being deleted", record.Kind, record.Name)
		identities = append(identities, record.Kind+"/"+record.Name+" "+string(record.UID))
	}
	return identities
}

func (c *cluster) machines() []clusterv1.Machine {
	c.t.Helper()
	var machines clusterv1.MachineList
	c.must(c.List(c.ctx, &machines))
	return machines.Items
}

// workers returns their nodes, in the order in which they are upgraded.
func (c *cluster) workers() (nodes []string) {
	for _, machine := range c.machines() {
		if name := machine.Status.NodeRef.Name; strings.HasPrefix(name, "w") {
			nodes = append(nodes, name)
		}
	}
	return nodes
}

func (c *cluster) hostKeys() map[string]string {
	keys := map[string]string{}
	for _, machine := range c.machines() {
		keys[machine.Name] = machine.Annotations[inplacev1.HostKeyAnnotation]
	}
	return keys
}

func (c *cluster) upgrades() []inplacev1.ClusterUpgrade {
	c.t.Helper()
	var upgrades inplacev1.ClusterUpgradeList
	c.must(c.List(c.ctx, &upgrades))
	return upgrades.Items
}

// machineUpgrade returns the node's MachineUpgrade, or an empty one.
func (c *cluster) machineUpgrade(node string) *inplacev1.MachineUpgrade {
	c.t.Helper()
	upgrades, err := c.MachineUpgrades(c.ctx)
	c.must(err)
	for i := range upgrades {
		if upgrades[i].Spec.NodeName == node {
			return &upgrades[i]
		}
	}
	return &inplacev1.MachineUpgrade{}
}

// expectSays waits until the upgrade has that reason, and the text in its message.
func (c *cluster) expectSays(reason, text string) {
	c.t.Helper()
	c.must(c.home.Eventually(c.ctx, func(ctx context.Context) error {
		upgrade, err := c.ClusterUpgrade(ctx, lab.NewVersion)
		if err != nil {
			return err
		}
		shown := outcome.Of(upgrade)
		if shown.Reason != reason || !strings.Contains(shown.Message, text) {
			return errors.Errorf("want %s with %q, and have %s: %s", reason, text, shown.Reason, shown.Message)
		}
		c.t.Logf("%s: %s", shown.Reason, shown.Message)
		return nil
	}))
}

// gate holds the node's upgrade in the middle of kubeadm.
func (c *cluster) gate(node string) (reached, release func()) {
	gate := c.Host(node).HoldKubeadm()
	c.t.Cleanup(gate.Release)
	return func() { c.t.Helper(); c.until("kubeadm runs on "+node, gate.Waiting) }, gate.Release
}

// startMove starts clusterctl, which ends with ctx at the latest. The channel yields its failure, or nil.
func (c *cluster) startMove(ctx context.Context) <-chan error {
	cmd := exec.CommandContext(ctx, first.Dir.Binary("clusterctl"), "move", "-n", c.Namespace,
		"--kubeconfig", c.home.Dir.Kubeconfig(), "--to-kubeconfig", c.away.Dir.Kubeconfig())
	cmd.Env = []string{"HOME=" + c.t.TempDir(), "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off"}
	ended := make(chan error, 1)
	go func() {
		out, err := cmd.CombinedOutput()
		ended <- errors.Wrapf(err, "clusterctl move:\n%s", out)
	}()
	return ended
}

// expectMoved waits for clusterctl, and follows the cluster to its new home.
func (c *cluster) expectMoved(ended <-chan error) {
	c.t.Helper()
	c.must(<-ended)
	c.home, c.away = c.away, c.home
	c.Cluster = c.In(c.home)
	c.expectNothingAway()
}

func (c *cluster) move() {
	c.t.Helper()
	c.expectMoved(c.startMove(c.ctx))
}

func (c *cluster) expectNothingAway() {
	c.t.Helper()
	for _, list := range []client.ObjectList{
		&clusterv1.ClusterList{}, &clusterv1.MachineList{}, &inplacev1.ClusterUpgradeList{}, &inplacev1.MachineUpgradeList{}, &inplacev1.UpgradePolicyList{},
	} {
		c.must(c.away.Client.List(c.ctx, list, client.InNamespace(c.Namespace)))
		c.Expect(meta.ExtractList(list)).To(BeEmpty(), "in the other management cluster")
	}
}

// expectUpgraded waits for success, and checks that it is true, and the work of the one ClusterUpgrade.
func (c *cluster) expectUpgraded() *inplacev1.ClusterUpgrade {
	c.t.Helper()
	c.must(c.WaitForUpgrade(c.ctx, lab.NewVersion, c.t.Logf))
	c.must(c.CheckVersion(c.ctx, lab.NewVersion))
	c.must(c.WaitSettled(c.ctx))
	c.throughout(func() {
		c.Expect(c.identities()).To(Equal(c.before))
		c.Expect(c.upgrades()).To(HaveLen(1))
	})
	c.expectNothingAway()
	return &c.upgrades()[0]
}

func (c *cluster) expectUpgradedOnce(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.Expect(c.Host(node).KubeadmUpgrades()).To(HaveLen(1), node)
		c.Expect(c.Host(node).Running()).To(HaveEach(lab.NewVersion), node)
	}
}
