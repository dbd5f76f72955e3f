package agent_test

import (
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestCleanUpLeavesOnlyTheAgentItsJournalsAndTheLastBackup(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.succeeds(r.staged())
	r.write("/usr/bin/.kubelet.inplace", "left by a crash")
	r.write(wire.AgentsDir+"/older", "agent")
	r.write(wire.AgentsDir+"/upload.abc123", "ag")

	journal := r.succeeds(r.job(job.CleanUp))
	r.Expect(journal.Changed).To(BeFalse())
	r.Expect(journal.Facts.Versions).To(HaveEach(newVersion))
	r.Eventually(r.Busy).Should(BeFalse())
	r.Expect(r.list(wire.StateDir)).To(ConsistOf("admission.lock", "agents", "backup", "jobs", "snapshots", "work.lock"))
	r.Expect(r.list(wire.AgentsDir)).To(ConsistOf("current"))
	r.Expect(r.list(wire.StateDir + "/jobs")).To(HaveLen(3))
	r.Expect(r.list("/usr/bin")).To(ConsistOf(binaryNames))
	r.Expect(r.list("/etc/systemd/system")).To(ConsistOf("multi-user.target.wants"))
	r.Expect(r.list("/etc/kubernetes/tmp")).To(ConsistOf(HavePrefix("kubeadm-backup-etcd"), HavePrefix("kubeadm-backup-manifests")))
	r.isUpgraded()
}

func TestCleanUpSparesLaterHops(t *testing.T) {
	r := newRig(t, job.Worker)
	for _, r.target = range []string{"v1.35.1", "v1.33.9", newVersion} {
		r.succeeds(r.job(job.Stage))
	}
	r.makeReadOnly("/usr")
	r.succeeds(r.job(job.CleanUp))
	r.Expect(r.list(stagedDir)).To(ConsistOf("v1.35.1"))
}

func TestCleanUpKeepsKubeadmsLastBackupsAndWhatIsNotKubeadms(t *testing.T) {
	const dir = "/etc/kubernetes/tmp/"
	r := newRig(t, job.Worker)
	kept := []string{
		"kubeadm-backup-etcd-2025-03-01-10-00-00", "kubeadm-backup-manifests-2025-06-01-10-00-00", "kubeadm-kubelet-config111",
		"kubeadm-backup-etcd-before-the-move", "kubeadm-backup-etcd-2020-01-01-10-00-00.keep", "mine",
	}
	removed := []string{
		"kubeadm-backup-etcd-2024-12-01-10-00-00", "kubeadm-backup-manifests-2025-03-01-10-00-00", "kubeadm-kubelet-config999", "kubeadm-upgraded-manifests42",
	}
	for _, name := range append(kept, removed...) {
		r.write(dir+name+"/file", "")
	}
	r.Expect(os.Chtimes(r.Path(dir+"kubeadm-kubelet-config999"), time.Time{}, time.Now().Add(-time.Hour))).To(Succeed())
	r.Expect(os.Mkdir(r.Path(dir+"kubeadm-backup-etcd-2025-06-01-10-00-00"), 0o700)).To(Succeed())

	other := r.job(job.CleanUp)
	other.NodeName = "node2"
	r.fails(other, job.InvalidJob, "this host is node node1")
	r.Expect(r.list(dir)).To(ContainElements(removed))

	r.succeeds(r.job(job.CleanUp))
	r.Expect(r.list(dir)).To(ConsistOf(kept))
}

func TestAgentTellsItsVersion(t *testing.T) {
	r := newRig(t, job.Worker)
	var out strings.Builder
	r.Expect(r.Exec(t.Context(), []string{agentPath, "version"}, nil, &out, nil)).To(BeZero())
	r.Expect(out.String()).To(Equal(build.Version() + "\n"))
}
