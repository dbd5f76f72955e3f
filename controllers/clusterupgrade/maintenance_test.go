package clusterupgrade

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
)

func TestDecisionsWithoutAChangeOfVersion(t *testing.T) {
	// Such a hop counts as untouched while it has a machine left.
	renewedOne := all(midControlPlane, editPool("cp", func(p *pool) { p.touched, p.unrecorded = false, false }), func(s *situation) {
		s.machines["cp1"].Spec.KeepsVersion, s.machines["cp1"].Status.PhaseSince = true, metav1.NewTime(s.now)
	})
	nothingDue := func(phase inplacev1.MachineUpgradePhase) change {
		return all(in(phase, inplacev1.GoalStage, "w1"), editPool("md", func(p *pool) { p.remaining = nil }), func(s *situation) {
			s.machines["w1"].Spec.KeepsVersion, s.machines["w1"].Status.NothingDue = true, true
		})
	}
	for _, test := range []struct {
		name string
		when *situation
		want string
	}{
		{"one control-plane machine follows another under the hold", given(renewedOne), "drain cp2"},
		{"which ends with the window", given(renewedOne, closed), "retreat"},
		{"with a suspension", given(renewedOne, suspended), "retreat"},
		{"with a cancel", given(renewedOne, withdrawn), "retreat"},
		{"and with a failure", given(renewedOne, rolledBack("cp2")), "retreat"},
		{"but not while the last restart shows", given(renewedOne, unhealthy), "wait Releasing"},
		{"a node with nothing due is let go at the end", given(controlPlaneBack, nothingDue(inplacev1.MachineUpgradeStaged)), "stop w1"},
		{"and holds up no success", given(controlPlaneBack, nothingDue(inplacev1.MachineUpgradeCancelled)), "succeed"},
		{"a node is staged anew when more is wanted of it", given(staged, editMember(func(m *member) { m.equipment.controlPlane = true }, "cp1", "cp2"),
			func(s *situation) { s.certificates = &certificates.Wanted{} }), "discard cp1 cp2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if next := decide(test.when); inShort(next) != test.want {
				t.Errorf("decided %q (%s), want %q", inShort(next), next.Message, test.want)
			}
		})
	}
}
