package integration

import (
	"os/exec"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

// It stops the manager that all tests share, and so runs alone.
func TestDocumentedCommandsLiftAHoldWithTheManagerGone(t *testing.T) {
	c := withoutNodes(t)
	var err error
	// The name is the one in the docs.
	c.Cluster, err = rig.CreateCluster(c.ctx, lab.ClusterSpec{
		Namespace: c.Namespace, Name: "prod", Version: oldVersion, ControlPlanes: 3,
		Edit: func(o *lab.Objects) { o.MachineDeployment = nil },
	})
	c.must(err)
	c.remember()
	nodes := c.nodes("cp")
	kept := c.machine(nodes[0])

	reached, release := c.gate(nodes[1])
	c.request(nextMinor)
	reached()
	startManager, err := rig.StopManager()
	c.must(err)
	t.Cleanup(startManager)
	release()
	c.until(nodes[1]+" has finished by itself", func() bool { return c.node(nodes[1]).Status.NodeInfo.KubeletVersion == nextMinor })
	if err := rig.Client.Delete(c.ctx, c.machine(nodes[2]), client.DryRunAll); err == nil || !c.paused() {
		t.Fatal("the hold has gone with the manager")
	}

	c.runRecipe("Freeing the pools by hand")
	// The docs say this in words.
	c.patch(c.Created.ControlPlane, `{"spec": {"version": %q}}`, nextMinor)
	for _, node := range nodes[:2] {
		c.patch(c.machine(node), `{"spec": {"version": %q}}`, nextMinor)
	}
	c.runRecipe("Lifting a hold by hand")

	c.eventually(func() error { return c.CheckVersion(c.ctx, nextMinor) })
	c.must(c.WaitSettled(c.ctx))
	c.expectReplaced(1)
	if c.machine(nodes[0]).UID != kept.UID {
		t.Fatal("an upgraded Machine was replaced")
	}

	c.withdraw()
	startManager()
	c.eventually(func() error { return c.CheckNoMarks(c.ctx) })
	c.expectSucceeded(nextMinor) // Though cancelled, it finds every Machine at its version.
	c.expectReplaced(1)
	c.must(rig.Client.Delete(c.ctx, c.object()))
}

// runRecipe runs the commands under a heading of the docs, with a kubectl for the cluster's namespace.
func (c *cluster) runRecipe(heading string) {
	c.t.Helper()
	recipe, err := rig.Recipe(heading)
	c.must(err)
	cmd := exec.CommandContext(c.ctx, "sh", "-euc", `kubectl() { "$KUBECTL" --namespace "$NAMESPACE" "$@"; }`+"\n"+recipe)
	cmd.Env = append(cmd.Environ(), "KUBECTL="+rig.Dir.Binary("kubectl"), "KUBECONFIG="+rig.Dir.Kubeconfig(), "NAMESPACE="+c.Namespace)
	_, err = process.Output(cmd)
	c.must(err)
}
