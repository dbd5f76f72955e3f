//go:build e2e && e2efull

package rollouthooks

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// note begins with the time, by which the two nodes' notes are put in order: they share a kernel.
const note = `set -eu
echo $(date +%s%N) $INPLACE_POINT $INPLACE_ROLE $INPLACE_NODE on $(hostname) $(kubelet --version) >>/notes
cp "$INPLACE_CLUSTER_FILE" /data.json
`

func upgrade(s *site) {
	policy := s.policy.DeepCopy()
	policy.Spec.Hooks = []inplacev1.Hook{
		{Name: "first", Point: inplacev1.BeforeUpgrade, Script: note},
		{Name: "before-hop", Point: inplacev1.BeforeHop, Script: note},
		{Name: "before", Point: inplacev1.BeforeMachine, Script: note + "test -e /allowed || { echo not allowed; exit 3; }"},
		{Name: "after", Point: inplacev1.AfterMachine, Script: note},
		{Name: "smoke", Point: inplacev1.AfterMachine, Job: busybox("echo $INPLACE_NODE $INPLACE_FROM_VERSION $INPLACE_TO_VERSION")},
		{Name: "after-hop", Point: inplacev1.AfterHop, Script: note},
		{Name: "last", Point: inplacev1.AfterUpgrade, Script: note},
	}
	s.Expect(theLab.Client.Patch(s.ctx, policy, client.MergeFrom(s.policy))).To(Succeed())
	s.sh("cp1", "touch /allowed")
	before, err := s.Snapshot(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.RequestUpgrade(s.ctx, to)).To(Succeed())

	s.Eventually(func(g Gomega) {
		upgrade, err := s.ClusterUpgrade(s.ctx, to)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(outcome.Of(upgrade).Message).To(And(ContainSubstring("exit status 3"), ContainSubstring("not allowed")))
		g.Expect(outcome.Of(upgrade).Stalled).To(BeTrue())
	}).WithTimeout(10 * time.Minute).Should(Succeed())
	s.Expect(s.CheckRunning(s.ctx, "cp1", to)).To(Succeed())
	s.Consistently(func() error { return s.CheckInstalled(s.ctx, "w1", from) }).WithTimeout(5 * time.Second).WithPolling(time.Second).Should(Succeed())

	s.sh("w1", "touch /allowed")
	for _, run := range s.runsOfUpgrade() {
		if run.Status.Phase == inplacev1.HookRunFailed {
			s.Expect(theLab.Client.Delete(s.ctx, &run)).To(Succeed())
		}
	}
	s.Expect(s.WaitForUpgrade(s.ctx, to, s.t.Logf)).To(Succeed())

	var notes, smoke []string
	for _, line := range slices.Sorted(strings.SplitSeq(strings.TrimSpace(s.sh("cp1", "cat /notes"))+"\n"+strings.TrimSpace(s.sh("w1", "cat /notes")), "\n")) {
		_, text, _ := strings.Cut(line, " ")
		notes = append(notes, strings.Replace(text, "Kubernetes ", "", 1))
	}
	s.Expect(notes).To(Equal([]string{
		"BeforeUpgrade on cp1 " + from,
		"BeforeHop ControlPlane on cp1 " + from,
		"BeforeMachine ControlPlane cp1 on cp1 " + from,
		"AfterMachine ControlPlane cp1 on cp1 " + to,
		"AfterHop ControlPlane on cp1 " + to,
		"BeforeHop Worker on cp1 " + to,
		"BeforeMachine Worker w1 on w1 " + from,
		"BeforeMachine Worker w1 on w1 " + from,
		"AfterMachine Worker w1 on w1 " + to,
		"AfterHop Worker on cp1 " + to,
		"AfterUpgrade on cp1 " + to,
	}))
	for _, run := range s.runsOfUpgrade() {
		if run.Spec.Hook == "smoke" {
			smoke = append(smoke, run.Status.Output...)
		}
	}
	s.Expect(smoke).To(ConsistOf("cp1 "+from+" "+to, "w1 "+from+" "+to))
	for _, node := range []string{"cp1", "w1"} {
		s.expectIntact(s.sh(node, "cat /data.json && test ! -e /injected"))
	}
	s.expectNoJobs()
	s.Expect(s.CheckUpgraded(s.ctx, before, to)).To(Succeed())
}

func (s *site) runsOfUpgrade() []inplacev1.HookRun {
	s.t.Helper()
	var runs inplacev1.HookRunList
	s.Expect(s.List(s.ctx, &runs)).To(Succeed())
	return runs.Items
}
