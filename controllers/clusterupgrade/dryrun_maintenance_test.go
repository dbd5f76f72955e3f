package clusterupgrade

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestADryRunTellsExpiredCertificatesFromItsChores(t *testing.T) {
	s := given(in(inplacev1.MachineUpgradeStaged, inplacev1.GoalStage, "cp1"), rehearsing)
	for from, want := range map[string]bool{
		s.now.AddDate(0, 0, -2).Format(time.DateOnly): true, s.now.AddDate(0, 0, 2).Format(time.DateOnly): false,
		"1.7.27": false, "": false,
	} {
		s.machines["cp1"].Status.Chores = []inplacev1.Chore{{Name: "apiserver", From: from}}
		NewWithT(t).Expect(s.rehearsalFindsExpired("cp1")).To(Equal(want), from)
	}
}
