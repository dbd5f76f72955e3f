package extension

import (
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestAMachineIsDrainedAsThePolicySaysAtItsTurn(t *testing.T) {
	r := newRig(t)
	r.create(&inplacev1.UpgradePolicy{ObjectMeta: named("policy")})
	r.bringTo(inplacev1.MachineUpgradeStaged)

	drain := inplacev1.DrainPolicy{When: inplacev1.DrainNever, DrainOptions: inplacev1.DrainOptions{EmptyDirPods: inplacev1.PodKeep}}
	edit(r, "policy", func(p *inplacev1.UpgradePolicy) { p.Spec.Drain = drain })
	r.update("cp1", nextMinor)
	r.expectGoal(inplacev1.GoalDrain)
	r.Expect(r.upgrades()[0].Spec).To(And(HaveField("Drain", false), HaveField("DrainOptions", drain.DrainOptions)))
}
