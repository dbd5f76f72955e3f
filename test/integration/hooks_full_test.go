//go:build e2efull

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullBadHooksAreRefusedAtAdmission(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	admit := func(hook inplacev1.Hook) error {
		policy := &inplacev1.UpgradePolicy{}
		policy.Namespace, policy.Name, hook.Name, hook.Point = "default", "hooks", "h", inplacev1.BeforeHop
		policy.Spec.Hooks = []inplacev1.Hook{hook}
		return rig.Client.Create(t.Context(), policy, client.DryRunAll)
	}
	g.Expect(admit(inplacev1.Hook{Script: strings.Repeat("é", 32<<10)})).To(Succeed())
	g.Expect(admit(inplacev1.Hook{Script: strings.Repeat("é", 32<<10) + "x"})).To(MatchError(ContainSubstring("at most 64 KiB")))
	g.Expect(admit(inplacev1.Hook{Job: &inplacev1.HookJob{Image: "i", OnNode: true}})).To(MatchError(ContainSubstring("onNode is for BeforeMachine")))
	g.Expect(admit(inplacev1.Hook{Job: &inplacev1.HookJob{Image: "i", Env: []inplacev1.HookVariable{{Name: "INPLACE_NODE"}}}})).To(MatchError(ContainSubstring("reserved")))
}

// It kills the manager, and so is not parallel.
func TestFullHooksRunOnceAndInOrderAcrossAKillAFailureAndANewPolicy(t *testing.T) {
	g := NewWithT(t)
	const note = "echo $INPLACE_HOOK $INPLACE_NODE $INPLACE_ROLE $INPLACE_FROM_VERSION $INPLACE_TO_VERSION >> /hooks\n"
	c := newCluster(t, 1, 1, func(o *lab.Objects) {
		o.Policy.Spec.Hooks = []inplacev1.Hook{
			{Name: "last", Point: inplacev1.AfterUpgrade, Script: note},
			{Name: "first", Point: inplacev1.BeforeUpgrade, Script: note + "until test -e /go; do sleep 1; done"},
			{Name: "ignored", Point: inplacev1.BeforeUpgrade, Script: note + "exit 3", FailurePolicy: inplacev1.FailurePolicyIgnore},
			{Name: "before-hop", Point: inplacev1.BeforeHop, Script: note},
			{Name: "before", Point: inplacev1.BeforeMachine, Script: note + "cat /allowed"},
			{Name: "after", Point: inplacev1.AfterMachine, Script: note},
			{Name: "after-hop", Point: inplacev1.AfterHop, Script: note},
		}
	})
	notes := func(node string) string {
		text, _ := c.ReadFile(c.ctx, node, "/hooks") // No file, no notes.
		return text
	}
	c.must(c.WriteFile(c.ctx, "cp1", "/allowed", "yes"))
	c.request(nextMinor)

	c.until("the first hook runs", func() bool { return notes("cp1") != "" })
	c.patch(c.Created.Policy, `{"spec": {"hooks": [{"name": "last", "point": "AfterUpgrade", "script": "exit 1"}]}}`)
	rig.KillManager()
	c.expectUntouched()
	c.must(c.WriteFile(c.ctx, "cp1", "/go", ""))

	c.expectStalled("HookFailed", "Hook before (BeforeMachine, Machine/"+c.machine("w1").Name, "exit status 1", "/allowed", "Delete HookRun/")
	c.expectUnchanged("w1")
	c.must(c.WriteFile(c.ctx, "w1", "/allowed", "yes"))
	runs := c.hookRuns()
	failed := slices.IndexFunc(runs, func(run inplacev1.HookRun) bool { return run.Spec.Hook == "before" && outcome.Of(&run).Stalled })
	c.must(rig.Client.Delete(c.ctx, &runs[failed]))
	c.expectUpgraded(nextMinor)

	lines := func(each ...string) string {
		return strings.Join(append(each, ""), fmt.Sprintf(" %s %s\n", oldVersion, nextMinor))
	}
	g.Expect(notes("cp1")).To(Equal(lines("first", "ignored", "before-hop ControlPlane", "before cp1 ControlPlane", "after cp1 ControlPlane",
		"after-hop ControlPlane", "before-hop Worker", "after-hop Worker", "last")))
	g.Expect(notes("w1")).To(Equal(lines("before w1 Worker", "before w1 Worker", "after w1 Worker")))
	for _, run := range c.hookRuns() {
		g.Expect(savedstatus.On(&run)).To(BeTrue(), run.Name)
		g.Expect(run.Status.Phase == inplacev1.HookRunFailed).To(Equal(run.Spec.Hook == "ignored"), run.Name)
	}
}

func (c *cluster) hookRuns() []inplacev1.HookRun {
	c.t.Helper()
	var runs inplacev1.HookRunList
	c.must(c.List(c.ctx, &runs))
	return runs.Items
}
