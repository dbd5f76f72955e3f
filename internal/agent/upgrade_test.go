package agent_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func TestEveryHopUpgrades(t *testing.T) {
	for minor := 30; minor < 37; minor++ {
		from, to := fmt.Sprintf("v1.%d.1", minor), fmt.Sprintf("v1.%d.2", minor+1)
		for _, role := range []job.Role{job.ControlPlane, job.Worker} {
			t.Run(fmt.Sprint(role, " to ", to), func(t *testing.T) {
				r := newRigAt(t, role, from, to, "")
				j := r.staged()
				j.Kubeadm.SkipKubeProxy = true
				journal := r.succeeds(j)
				r.Expect(journal.Changed).To(BeTrue())
				r.Expect(journal.Facts.Versions).To(HaveEach(to))
				r.isUpgraded()
			})
		}
	}
}

func TestUpgradeWaitsForTheNewKubeletToRestartTheStaticPods(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	journal := r.succeeds(r.staged())
	r.Expect(journal.Log).To(ContainElement(ContainSubstring("the kubelet has yet to restart")))
	r.Expect(r.Settled()).To(BeTrue())
}

func TestKubeadmGetsPatchesAndSkippedAddons(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, "v1.33.4+vendor.1", "v1.34.3-vendor.2", "")
	r.write("/etc/patches/etcd.yaml", "")
	j := r.staged()
	j.Kubeadm = job.Kubeadm{Apply: true, PatchesDirectory: "/etc/patches", SkipCoreDNS: true, SkipKubeProxy: true}
	r.succeeds(j)
	r.Expect(r.KubeadmUpgrades()).To(ConsistOf("upgrade apply --yes v1.34.3-vendor.2 --kubeconfig=/etc/kubernetes/admin.conf " +
		"--allow-experimental-upgrades --ignore-preflight-errors=CreateJob,CoreDNSUnsupportedPlugins,CoreDNSMigration " +
		"--patches=/etc/patches --skip-phases=addon/coredns,addon/kube-proxy"))
}

func TestLaterControlPlaneNodeWaitsItsTurn(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	j := r.staged()
	j.Kubeadm.Apply = false
	r.failsHarmlessly(j, job.InvalidJob, "has the cluster at v1.33.4")

	r.configure(newVersion, "")
	j.ID = "second-try"
	r.succeeds(j)
	r.Expect(r.KubeadmUpgrades()).To(ConsistOf("upgrade node --kubeconfig=/etc/kubernetes/admin.conf"))
	r.isUpgraded()
}

func TestWorkerNeverOvertakesTheControlPlane(t *testing.T) {
	r := newRig(t, job.Worker)
	r.configure(oldVersion, "")
	r.failsHarmlessly(r.staged(), job.InvalidJob, "has the cluster at v1.33.4")
}

func TestBinariesKeepTheirModeAndLinks(t *testing.T) {
	r := newRig(t, job.Worker)
	r.write("/opt/bin/.keep", "")
	r.Expect(os.Rename(r.Path("/usr/bin/kubeadm"), r.Path("/opt/bin/kubeadm"))).To(Succeed())
	r.Expect(os.Symlink("../../opt/bin/kubeadm", r.Path("/usr/bin/kubeadm"))).To(Succeed())
	r.Expect(os.Chmod(r.Path("/opt/bin/kubeadm"), 0o750)).To(Succeed())

	r.succeeds(r.staged())
	r.isUpgraded()
	r.Expect(os.Readlink(r.Path("/usr/bin/kubeadm"))).To(HaveSuffix("/opt/bin/kubeadm"))
	r.Expect(os.Stat(r.Path("/opt/bin/kubeadm"))).To(HaveField("Mode()", fs.FileMode(0o750)))
}

func TestUpgradeFailsBeforeAnyChangeOn(t *testing.T) {
	t.Run("a version that is not staged", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.failsHarmlessly(r.job(job.Upgrade), job.StepFailed, "kubeadm v1.34.3 is not staged")
	})
	t.Run("a binary that changed after staging", func(t *testing.T) {
		r := newRig(t, job.Worker)
		j := r.staged()
		r.write(stagedDir+newVersion+"/kubectl", "bit rot")
		r.failsHarmlessly(j, job.ChecksumMismatch, "when it was staged")
		r.Expect(r.list(stagedDir + newVersion)).NotTo(ContainElement("kubectl"))
	})
	t.Run("a full disk", func(t *testing.T) {
		r := newRig(t, job.Worker)
		j := r.staged()
		r.Intercept(func(op pretend.Operation) error {
			if op.Name == "write" && strings.HasPrefix(op.Path, "/usr/bin/.kubelet") {
				return syscall.ENOSPC
			}
			return nil
		})
		r.failsHarmlessly(j, job.DiskFull, "no space left")
	})
	t.Run("kubeadm's checks", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.FailKubeadm(pretend.InPreflight, pretend.Always)
		r.failsHarmlessly(r.staged(), job.KubeadmFailed, "[ERROR CreateJob]")
	})
	t.Run("a skipped minor", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, "v1.32.3", newVersion, "")
		r.failsHarmlessly(r.staged(), job.KubeadmFailed, "only 1 minor version at a time")
	})
}

func TestKubeadmIsRetried(t *testing.T) {
	for _, point := range []pretend.KubeadmFault{pretend.InPreflight, pretend.BeforeChange, pretend.AfterChange} {
		t.Run(fmt.Sprint(point), func(t *testing.T) {
			r := newRig(t, job.ControlPlane)
			r.FailKubeadm(point, 2)
			r.succeeds(r.staged())
			r.isUpgraded()
		})
	}
}

func TestKubeadmThatKeepsFailingLeavesTheKubeletAlone(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.FailKubeadm(pretend.AfterChange, pretend.Always)
	r.Expect(r.fails(r.staged(), job.KubeadmFailed, "phase post-upgrade").Changed).To(BeTrue())
	r.Expect(r.KubeadmUpgrades()).To(HaveLen(5))
	r.Expect(r.Installed()).To(HaveKeyWithValue("kubelet", oldVersion))

	r.FailKubeadm(pretend.AfterChange, 0)
	r.succeeds(r.job(job.Upgrade))
	r.isUpgraded()
}

func TestExitCodeOfZeroIsNotSuccess(t *testing.T) {
	for _, component := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		t.Run(component, func(t *testing.T) {
			r := newRig(t, job.ControlPlane)
			r.Expect(r.SetComponentHealthy(component, false)).To(Succeed())
			r.fails(r.staged(), job.Unhealthy, component+" is not healthy")
		})
	}
	t.Run("Node", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.Expect(r.SetNodeReady(false)).To(Succeed())
		r.fails(r.staged(), job.Unhealthy, "Node node1 is not ready")
	})
}

func TestKubeadmThatHangsRunsIntoTheTimeout(t *testing.T) {
	r := newRig(t, job.Worker)
	r.HoldKubeadm()
	j := r.staged()
	j.TimeoutSeconds = 5
	r.fails(j, job.KubeadmFailed, "step RunKubeadm ran into the job's timeout of 5s")
}
