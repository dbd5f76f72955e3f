package machineupgrade

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestLaterHopsGetTheirOwnArtifactsAndImages(t *testing.T) {
	hops := laterHops(inplacev1.MachineUpgradeSpec{
		Version: "v1.33.4+vendor.1",
		Kubeadm: inplacev1.KubeadmOptions{Images: []string{"mirror.example:5000/kube-proxy:v1.33.4_vendor.1", "mirror.example:5000/pause:3.10"}},
		Later:   []inplacev1.Stop{{Version: "v1.34.3+vendor.2", Artifacts: inplacev1.Artifacts{ArtifactVersion: "v1.34.3-7", Checksums: map[string]inplacev1.SHA256{"amd64/kubelet": "AB"}}}},
	})
	NewWithT(t).Expect(hops).To(Equal([]job.Hop{{
		Version: "v1.34.3+vendor.2", ArtifactVersion: "v1.34.3-7", Checksums: map[string]string{"amd64/kubelet": "ab"},
		Images: []string{"mirror.example:5000/kube-proxy:v1.34.3_vendor.2"},
	}}))
}

func TestANodesFindingsAreBoundedPlainAndHaveARemedy(t *testing.T) {
	g, s := NewWithT(t), &scope{upgrade: &inplacev1.MachineUpgrade{Spec: inplacev1.MachineUpgradeSpec{MachineName: "m"}}}
	findings := append([]job.Finding{
		{Reason: job.CgroupV1, Message: "uses v1", Remedy: "Reboot."},
		{Reason: job.DiskFull, Message: "no space"},
	}, slices.Repeat([]job.Finding{{Reason: "no name", Message: "\x1b[2Jodd"}}, 30)...)

	g.Expect(s.blockedBy(job.Failure{Reason: job.CgroupV1, Message: "uses v1", Findings: findings}).Message).To(Equal("Machine/m: uses v1. Reboot."))
	g.Expect(s.upgrade.Status.Findings).To(HaveLen(maxFindings))
	g.Expect(s.upgrade.Status.Findings[:3]).To(Equal([]inplacev1.Finding{
		{Severity: "Error", Check: "CgroupV1", Object: "Machine/m", Message: "uses v1. Reboot."},
		{Severity: "Error", Check: "DiskFull", Object: "Machine/m", Message: "no space. Free space on the node."},
		{Severity: "Error", Check: "StepFailed", Object: "Machine/m", Message: "[2Jodd. Correct that on the node."},
	}))
}

func TestADryRunRepeatsOnlyForABusyNodeAndNotForLong(t *testing.T) {
	repeats := func(reason job.Reason, waited time.Duration) bool {
		s := &scope{upgrade: &inplacev1.MachineUpgrade{
			Spec: inplacev1.MachineUpgradeSpec{DryRun: true}, Status: inplacev1.MachineUpgradeStatus{PhaseSince: metav1.NewTime(time.Now().Add(-waited))},
		}}
		return s.repeats(job.Stage, &job.Journal{Failure: &job.Failure{Reason: reason}})
	}
	NewWithT(t).Expect([]bool{repeats(job.NodeBusy, 0), repeats(job.NodeBusy, time.Hour), repeats(job.DownloadFailed, 0)}).To(Equal([]bool{true, false, false}))
}

func TestWarningOfAnExpiredCertificateGoesWithItsRenewal(t *testing.T) {
	g, s := NewWithT(t), &scope{upgrade: &inplacev1.MachineUpgrade{}}
	s.record(job.Journal{Facts: &job.Facts{Warnings: []job.Warning{{Check: string(job.CertificateExpired)}, {Check: job.PackageNotHeld}}}})
	s.record(job.Journal{})
	g.Expect(s.upgrade.Status.Warnings).To(HaveLen(2))
	s.record(job.Journal{Changed: true})
	g.Expect(s.upgrade.Status.Warnings).To(ConsistOf(HaveField("Check", job.PackageNotHeld)))
}
