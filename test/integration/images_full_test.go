//go:build e2efull

package integration

import (
	"slices"
	"testing"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

func TestFullMachinesFromAnOldImageAreIncludedOrReported(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, withImages, func(o *lab.Objects) { o.Policy.Spec.Workers.Declare = inplacev1.DeclareBefore })
	reached, release := c.gate("w1")
	c.request(nextMinor)
	reached()

	// A pool that declared the older minor could not grow now.
	c.scaleTo(2)
	if declared, runs := c.machine("w2").Spec.Version, c.node("w2").Status.NodeInfo.KubeletVersion; declared != nextMinor || runs != oldVersion {
		t.Fatalf("the new worker declares %s and runs %s", declared, runs)
	}
	c.remember()
	release()
	c.expectUpgraded(nextMinor)
	c.expectFinding("OldImage", "MachineDeployment/demo-md-0", "LabMachineTemplate/demo", "spec.infrastructureTemplates")

	c.scaleTo(3)
	c.remember()
	c.expectFinding("LateJoiner", c.machine("w3").Name, oldVersion, "Request "+nextMinor+" again")
	c.request(nextMinor)
	c.until("the second request has succeeded and no Machine is reported", func() bool {
		upgrades := c.upgrades()
		return len(upgrades) == 2 && !slices.ContainsFunc(upgrades, func(u inplacev1.ClusterUpgrade) bool {
			return u.Status.FinishedAt.IsZero() || slices.ContainsFunc(u.Status.Findings, func(f inplacev1.Finding) bool { return f.Check == "LateJoiner" })
		})
	})
	c.expectUpgraded(nextMinor)

	// The template can also be swapped afterwards.
	swap := &inplacev1.ClusterUpgrade{ObjectMeta: c.meta("swap"), Spec: inplacev1.ClusterUpgradeSpec{
		ClusterName: c.Name, Version: nextMinor, InfrastructureTemplates: map[string]inplacev1.TemplateName{"demo-md-0": newImage},
	}}
	c.must(rig.Client.Create(c.ctx, swap))
	c.until("the swap has succeeded", func() bool { return read(c, swap).Status.Phase == inplacev1.ClusterUpgradeSucceeded })
	c.expectUpgraded(nextMinor)
	c.scaleTo(4)
	if image := read(c, &labv1.LabMachine{ObjectMeta: c.meta(c.machine("w4").Spec.InfrastructureRef.Name)}).Spec.Image; image != nextMinor {
		t.Errorf("the newest worker has the image %q", image)
	}
}
