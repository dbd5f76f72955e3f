package rollout_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestWhatApprovesAWholeHop(t *testing.T) {
	hop := plan.Hop{Pool: "MachineDeployment/md-0", To: version.MustParse("v1.34.3"), Machines: []string{"md-0-a"}}
	for entry, covers := range map[string]bool{
		"md-0": true, "MachineDeployment/md-0": true, "md-0@v1.34.3": true, "MachineDeployment/md-0@1.34.3": true, "md-0@v1.34": true, "v1.34.3": true, "v1.34": true,

		"": false, "@": false, "md-0@": false, "@v1.34.3": false, "md": false, "0": false, "MD-0": false, "MachineSet/md-0": false, "md-0-a": false, "md-0-a@v1.34.3": false,
		"md-0@v1.34.2": false, "md-1@v1.34.3": false, "md-0@v1.34.3@v1.34.3": false, "v1.35": false, "v1.34.30": false, "v1": false, "*": false,
	} {
		NewWithT(t).Expect(rollout.Approvals{"other", entry}.CoverHop(hop)).To(Equal(covers), "%q", entry)
	}
}

func TestApprovalsThatNameNothingAreFound(t *testing.T) {
	pools := []plan.Pool{{ID: "KubeadmControlPlane/cp"}, {ID: "MachineDeployment/md-0", Machines: []plan.Machine{{Name: "md-0-a"}}}}
	hops := []plan.Hop{{Pool: "MachineDeployment/md-0", To: version.MustParse("v1.34.3")}}
	approvals := rollout.Approvals{"md-0-b", "cp", "md-0-a", "md-0@v1.34.3", "cp@v1.34.3", "v1.34", "v1.35.0"}
	g := NewWithT(t)
	g.Expect(approvals.Unknown(pools, hops)).To(Equal([]string{"md-0-b", "cp@v1.34.3", "v1.35.0"}))
	g.Expect(approvals).To(HaveExactElements("md-0-b", "cp", "md-0-a", "md-0@v1.34.3", "cp@v1.34.3", "v1.34", "v1.35.0"), "the spec's own list")
}

func TestALabelApprovesOnlyTheVersionsThatItNames(t *testing.T) {
	stop, final := version.MustParse("v1.33.4"), version.MustParse("v1.34.3+vendor.1")
	for value, approves := range map[string]bool{
		"v1.33.4": true, "v1.34.3_vendor.1": true,
		"v1.34": false, "": false, "true": false, "v1.32.3": false, "v1.34.3_vendor.2": false,
	} {
		NewWithT(t).Expect(rollout.LabelApproves(value, stop, final)).To(Equal(approves), "%q", value)
	}
}
