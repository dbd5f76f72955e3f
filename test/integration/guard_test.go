package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestTheGuardKeepsOneClustersMachinesUntilItIsLiftedByHand(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	worker := c.machine("w1")
	set := read(c, &clusterv1.MachineSet{ObjectMeta: c.meta(c.before.OfKind("MachineSet")[0].Name)})
	c.eventually(func() error {
		return capi.Arm(c.ctx, rig.Client, read(c, c.object()), "MachineDeployment/demo-md-0", version.MustParse(oldVersion))
	})
	c.eventually(func() error { return capi.Pause(c.ctx, rig.Client, read(c, c.object())) })
	c.until("the guard is live", c.guarded)

	dry := client.NewDryRunClient(rig.Client)
	newMachine := func(cluster string) error {
		machine := &clusterv1.Machine{ObjectMeta: c.meta("another"), Spec: worker.Spec}
		machine.Spec.ClusterName = cluster
		return dry.Create(c.ctx, machine)
	}
	denied := func(err error) bool {
		return err != nil && strings.Contains(err.Error(), "Cluster demo is held for an in-place upgrade to "+oldVersion)
	}
	for what, err := range map[string]error{
		"creating a Machine":     newMachine(c.Name),
		"deleting a Machine":     dry.Delete(c.ctx, worker),
		"creating a MachineSet":  dry.Create(c.ctx, &clusterv1.MachineSet{ObjectMeta: c.meta("another"), Spec: set.Spec}),
		"putting a version back": dry.Patch(c.ctx, worker.DeepCopy(), mergePatch(versionPatch, "v1.33.2")),
	} {
		if !denied(err) {
			t.Errorf("%s: got %v, want the guard's refusal", what, err)
		}
	}

	c.must(newMachine("neighbour"))
	c.patch(worker, `{"metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}}}`)
	c.must(dry.Delete(c.ctx, worker))

	manual, err := os.ReadFile("../../docs/recovery.md")
	c.must(err)
	c.patch(c.object(), "%s", regexp.MustCompile(`(?s)kubectl patch cluster prod --type merge -p '(.*?)'`).FindSubmatch(manual)[1])
	c.must(c.CheckNoMarks(c.ctx))
	c.eventually(func() error { return newMachine(c.Name) })
}

func (c *cluster) guarded() bool {
	live, err := capi.GuardIsLive(c.ctx, rig.Client, c.machine("cp1"))
	c.must(err)
	return live
}
