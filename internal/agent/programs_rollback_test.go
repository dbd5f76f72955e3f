package agent_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func TestNewMajorOfContainerdStaysOnceContainersRunUnderIt(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.Expect(r.SetContainerd("1.7.28")).To(Succeed())
	upgrade := r.stagedWithPrograms()
	r.BreakVersion("kubelet", newVersion)
	journal := r.fails(upgrade, job.Unhealthy, "kubelet")
	r.Expect(journal.RolledBack).To(BeTrue())
	r.Expect(journal.Facts.Warnings).To(ContainElement(HaveField("Check", job.ContainerdKept)))
	r.Expect(r.Running()).To(HaveEach(oldVersion))
	r.Expect(r.Programs()).To(Equal(versions{job.Containerd: "2.2.1", job.Runc: "1.3.0", job.CNIPlugins: "1.7.1"}))
	for _, name := range []string{"containerd", "containerd-shim-runc-v2"} {
		r.Expect(r.ReadFile(pretend.ProgramsDir + "/" + name)).To(Equal(pretend.Binary(name, "2.2.1")))
	}
}

func TestNewMajorOfContainerdGoesBackIfItHasStartedNothing(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.Expect(r.SetContainerd("1.7.28")).To(Succeed())
	stage, maintain := r.programJobs(versions{job.Containerd: "2.2.1"})
	r.succeeds(stage)
	r.BreakVersion("containerd-shim-runc-v2", "2.2.1")
	r.Expect(r.fails(maintain, job.RuntimeUnhealthy, "").RolledBack).To(BeTrue())
	r.Expect(r.Programs()).To(HaveKeyWithValue(job.Containerd, "1.7.28"))

	r.BreakVersion("containerd-shim-runc-v2", "")
	_, maintain = r.maintenance(stage.Maintenance)
	r.succeeds(maintain)
	r.Expect(r.atConsole("rollback")).NotTo(ContainSubstring("containerd stays"))
	r.Expect(r.Programs()).To(HaveKeyWithValue(job.Containerd, "1.7.28"))
}

func TestCrossingOfAMajorOfContainerdIsJudged(t *testing.T) {
	r := newRig(t, job.Worker)
	staging := func(version string) job.Job {
		stage, _ := r.programJobs(versions{job.Containerd: version})
		return stage
	}
	r.Expect(r.succeeds(staging("1.7.28")).Facts.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("cannot take up the containers"))))
	r.Expect(r.succeeds(staging("2.0.5")).Facts.Warnings).To(BeEmpty())

	r.Expect(r.SetContainerd("1.6.20~ds1")).To(Succeed())
	for _, version := range []string{"2.0.5", "2.1.1"} {
		r.failsHarmlessly(staging(version), job.ContainerRuntime, "cannot reliably restart a container")
	}
	for _, version := range []string{"2.0.6", "2.1.2", "2.2.0"} {
		r.Expect(r.succeeds(staging(version)).Facts.Warnings).To(BeEmpty())
	}
	later := r.job(job.Stage)
	later.Later = []job.Hop{{Version: "v1.35.0", ContainerdVersion: "2.1.0"}}
	r.failsHarmlessly(later, job.ContainerRuntime, "cannot reliably restart a container")
}

func TestRollbackWaitsForAQuorumDespiteOtherTroubleAndRestartsContainerdOnce(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.SetEtcdPeers(peerBehind, peerBehind)
	upgrade := r.stagedWithPrograms()
	r.BreakVersion("kubelet", newVersion)
	r.Intercept(func(op pretend.Operation) error {
		if op.Name == "rename" && op.Path == "/usr/bin/kubelet" && r.Programs()[job.Runc] == newPrograms[job.Runc] {
			r.SetEtcdPeers(peerBehind, peerDown)
			r.BreakVersion("runc", oldPrograms[job.Runc])
		}
		return nil
	})
	ended := make(chan job.Journal, 1)
	go func() { journal, _ := r.submit(upgrade); ended <- journal }()
	r.Eventually(func() (job.Journal, error) { return r.journal(upgrade.ID) }).Should(
		HaveField("RollbackFailure", And(Not(BeNil()), HaveField("Reason", job.EtcdQuorumAtRisk))))
	r.BreakVersion("runc", "")
	r.SetEtcdPeers(peerBehind, peerBehind)
	r.Eventually(ended).Should(Receive(HaveField("RolledBack", true)))
	r.Expect(r.ContainerdStarts()).To(Equal(3), "at boot, for the new one and for the old one")
}

func TestRenewalDoesNotAdoptTheBackupOfUnfinishedPrograms(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	stage, maintain := r.programJobs(versions{job.Containerd: "2.2.1"})
	r.succeeds(stage)
	r.BreakVersion("containerd-shim-runc-v2", "2.2.1")
	r.Intercept(func(pretend.Operation) error {
		if r.ContainerdStarts() > 1 {
			r.BreakVersion("runc", oldPrograms[job.Runc])
		}
		return nil
	})
	r.Expect(r.fails(maintain, job.RuntimeUnhealthy, "").RolledBack).To(BeFalse())
	r.Intercept(func(pretend.Operation) error { return nil })
	r.BreakVersion("runc", "")
	r.Expect(r.SetContainerd("2.2.2")).To(Succeed())

	r.maintain(keepCertificates([]string{"api.example.com"}, nil))
	r.atConsole("rollback")
	r.Expect(r.Programs()).To(HaveKeyWithValue(job.Containerd, "2.2.2"))
}
