package agent_test

import (
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	adminConf    = "/etc/kubernetes/admin.conf"
	kubeletConf  = "/etc/kubernetes/kubelet.conf"
	kubeadmFlags = "/var/lib/kubelet/kubeadm-flags.env"
)

var longAgo = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

func finding(reason job.Reason, message string) OmegaMatcher {
	return And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

// finds expects these findings and no others, on a node that has not changed.
func (r *rig) finds(j job.Job, findings ...OmegaMatcher) job.Journal {
	r.t.Helper()
	journal, complaint := r.submit(j)
	r.Expect(journal.State).To(Equal(job.Failed), complaint)
	r.Expect(journal.Failure.Findings).To(ConsistOf(findings))
	r.Expect(journal.Failure.Findings[0]).To(finding(journal.Failure.Reason, journal.Failure.Message))
	r.Expect(r.Changed()).To(BeFalse())
	return journal
}

func (r *rig) read(name string) string {
	content, err := r.ReadFile(name)
	r.Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func TestEachRejectedKubeletSettingIsNamedWithItsFileAndFirstHop(t *testing.T) {
	r := newRigAt(t, job.Worker, "v1.30.3", "v1.31.4", "")
	r.write(kubeadmFlags, `KUBELET_KUBEADM_ARGS="--keep-terminated-pod-volumes=false"`)
	r.Expect(r.SetKubeletFlags("--cloud-config /etc/cloud.conf --feature-gates=MemoryQoS=true,AppArmor=true")).To(Succeed())
	r.Expect(r.ConfigureKubelet("featureGates: {CPUManager: true}\n")).To(Succeed())
	r.finds(r.through("v1.33.4", "v1.34.3"),
		finding(job.KubeletSettings, "kubelet v1.31.4 rejects the flag --keep-terminated-pod-volumes in "+kubeadmFlags),
		finding(job.KubeletSettings, "kubelet v1.33.4 rejects the feature gate AppArmor in /etc/default/kubelet"),
		finding(job.KubeletSettings, "kubelet v1.33.4 rejects the feature gate CPUManager in /var/lib/kubelet/config.yaml"),
		finding(job.KubeletSettings, "kubelet v1.34.3 rejects the flag --cloud-config in /etc/default/kubelet"))
}

func TestKubeletFlagThatIsAddedAfterStagingStopsTheUpgrade(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.staged()
	r.Expect(r.SetKubeletFlags("--register-schedulable")).To(Succeed())
	r.finds(j, finding(job.KubeletSettings, "--register-schedulable"))
	r.Expect(r.SetKubeletFlags("")).To(Succeed())
	r.succeeds(r.job(job.Upgrade))
}

func TestFlagThatKubeadmWroteIsRemovedOnTheWay(t *testing.T) {
	const flag = "--pod-infra-container-image"
	t.Run("from a worker that skips the kubeadm that would, and a rollback returns it", func(t *testing.T) {
		r := newRigAt(t, job.Worker, "v1.34.3", "v1.37.0", "")
		r.succeeds(r.staged())
		r.Expect(r.read(kubeadmFlags)).To(Equal("KUBELET_KUBEADM_ARGS=\"--container-runtime-endpoint=unix:///run/containerd/containerd.sock\"\n"))
		r.succeeds(r.job(job.Rollback))
		r.Expect(r.read(kubeadmFlags)).To(ContainSubstring(flag))
	})
	t.Run("before OneRestart starts the new kubelet", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, "v1.34.3", "v1.35.2", "").byOneRestart()
		r.Expect(r.succeeds(r.staged()).Method).To(Equal(job.OneRestart))
	})
	t.Run("but not from a person's file", func(t *testing.T) {
		r := newRigAt(t, job.Worker, "v1.34.3", "v1.35.2", "")
		r.Expect(r.SetKubeletFlags(flag + "=pause")).To(Succeed())
		r.finds(r.through(), finding(job.KubeletSettings, flag+" in /etc/default/kubelet"))
	})
}

func TestEachGateThatAKubeadmRejectsIsNamedButTheManagersOwn(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, "v1.30.3", "v1.31.4", "featureGates: {EtcdLearnerMode: true, PublicKeysECDSA: true, ControlPlaneKubeletLocalMode: true}")
	r.finds(r.through("v1.33.4", "v1.36.1", "v1.37.0"),
		finding(job.KubeadmSettings, "kubeadm v1.33.4 rejects the feature gate EtcdLearnerMode"),
		finding(job.KubeadmSettings, "kubeadm v1.37.0 rejects the feature gate PublicKeysECDSA"))
}

func TestCgroupV1BlocksAPathThatReaches135(t *testing.T) {
	r := newRig(t, job.Worker)
	r.Expect(r.UseCgroupV1()).To(Succeed())
	r.ignored = []string{string(job.CgroupV1)}
	r.finds(r.through("v1.35.2", "v1.36.1"), finding(job.CgroupV1, "v1.35.2"))
	r.succeeds(r.staged())
}

func TestTooLittleSpaceBlocksBeforeItIsTaken(t *testing.T) {
	t.Run("for the path, though one hop would fit", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.SetFreeSpace(1 << 30)).To(Succeed())
		r.finds(r.through("v1.35.2"), finding(job.DiskSpace, "has 1024 MiB free, and the upgrade needs about 1728 MiB there for the backup, binaries, images, snapshots of etcd"))
		r.Expect(r.Pulled()).To(BeEmpty())
		r.Expect(r.mirror.count("kubectl")).To(BeZero())
		r.succeeds(r.through())
	})
	t.Run("even for the binaries that judge", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.Expect(r.SetFreeSpace(10 << 20)).To(Succeed())
		journal := r.finds(r.through(), finding(job.DiskSpace, "has 10 MiB free"))
		r.Expect(journal.Facts.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("settings were not checked"))))
		r.Expect(r.mirror.count("kubelet")).To(BeZero())
	})
	t.Run("but what is there already does not count", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.succeeds(r.through())
		r.Expect(r.SetFreeSpace(100 << 20)).To(Succeed())
		r.succeeds(r.through())
	})
}

func TestExpiredKubeletCertificateIsNamed(t *testing.T) {
	r := newRig(t, job.Worker)
	r.Expect(r.RenewKubeconfig(kubeletConf, longAgo)).To(Succeed())
	expired := And(finding(job.CertificateExpired, kubeletConf+" expired on 2020-02-03 04:05:06 UTC"), HaveField("Remedy", ContainSubstring("--client-name system:node:node1")))
	r.finds(r.through(), expired)

	r.Expect(r.Exec(t.Context(), []string{"systemctl", "stop", "kubelet"}, nil, nil, nil)).To(BeZero())
	r.Expect(r.fails(r.job(job.Inspect), job.CertificateExpired, kubeletConf).Failure.Findings).To(ConsistOf(expired))
}

func TestExpiredAdminConf(t *testing.T) {
	const expired = adminConf + " expired on 2020-02-03"
	t.Run("is renewed by the upgrade, and not before", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.RenewKubeconfig(adminConf, longAgo)).To(Succeed())
		before := r.read(adminConf)
		for _, j := range []job.Job{dry(r.through()), r.through()} {
			r.Expect(r.succeeds(j).Facts.Warnings).To(ContainElement(HaveField("Message", ContainSubstring(expired))))
			r.Expect(r.read(adminConf)).To(Equal(before))
		}
		r.succeeds(r.job(job.Upgrade))
		r.succeeds(r.job(job.Rollback))
		r.Expect(r.succeeds(r.through()).Facts.Warnings).NotTo(ContainElement(HaveField("Check", "CertificateExpired")))
	})
	t.Run("is whole whenever the power fails, and keeps its other users", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.RenewKubeconfig(adminConf, longAgo)).To(Succeed())
		r.write(adminConf, strings.Replace(r.read(adminConf), "users: [", "users: [{name: other, user: {token: kept}}, ", 1))
		j := r.staged()
		r.remove(stagedDir) // The job then ends right after the renewal.
		r.Expect(r.SyncDisk()).To(Succeed())
		var mu sync.Mutex
		survivors := map[string]bool{}
		foresee := func() error {
			mu.Lock()
			defer mu.Unlock()
			return r.ForeseePowerCut(func(_ pretend.Loss, name string, _ fs.FileMode, content []byte) {
				if strings.HasSuffix(name, "/admin.conf") && !strings.Contains(name, "scratch") {
					survivors[string(content)] = true
				}
			})
		}
		before := r.read(adminConf)
		r.Intercept(func(op pretend.Operation) error {
			if strings.HasPrefix(op.Path, "/etc/kubernetes") {
				return foresee()
			}
			return nil
		})
		r.submit(j)
		r.Expect(foresee()).To(Succeed())
		r.Expect(r.read(adminConf)).To(ContainSubstring("token: kept"))
		r.Expect(survivors).To(And(HaveLen(2), HaveKey(before), HaveKey(r.read(adminConf))))
	})
	t.Run("blocks without the authority's key", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.RenewKubeconfig(adminConf, longAgo)).To(Succeed())
		r.remove("/etc/kubernetes/pki/ca.key")
		r.finds(r.through(), And(finding(job.CertificateExpired, expired), HaveField("Remedy", ContainSubstring("kubeadm certs renew admin.conf"))))
	})
	t.Run("blocks if a new one does not help", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.RenewKubeconfig(adminConf, longAgo)).To(Succeed())
		r.SetAPIAway(true)
		r.finds(r.through(), And(finding(job.CertificateExpired, expired), HaveField("Remedy", ContainSubstring("kubeadm certs renew all"))))
	})
}

func TestAllFindingsComeAtOnceAndOnlySomeCanBeIgnored(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "featureGates: {EtcdLearnerMode: true}")
	r.Expect(r.SetKubeletFlags("--register-schedulable")).To(Succeed())
	r.Expect(r.SetFreeSpace(100 << 20)).To(Succeed())
	r.Expect(r.UseCgroupV1()).To(Succeed())
	r.write("/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\nmaxPods: 7\n")
	cgroups, local := finding(job.CgroupV1, "cgroup v1"), finding(job.LocalChanges, "maxPods")
	r.finds(r.through("v1.35.2"), cgroups, local,
		finding(job.DiskSpace, "100 MiB free"), finding(job.KubeletSettings, "--register-schedulable"), finding(job.KubeadmSettings, "EtcdLearnerMode"))

	r.ignored = []string{"DiskSpace", "KubeletSettings", "KubeadmSettings", "CgroupV1"}
	warnings := r.finds(r.through("v1.35.2"), cgroups, local).Facts.Warnings
	r.Expect(warnings).To(ContainElements(HaveField("Check", "DiskSpace"), HaveField("Check", "KubeletSettings"), HaveField("Check", "KubeadmSettings")))
}

func TestKubeadm1350NeverMeetsAFileWithoutFlags(t *testing.T) {
	const only = `KUBELET_KUBEADM_ARGS="--pod-infra-container-image=pause"`
	for name, c := range map[string]struct {
		role   job.Role
		method job.Method
		flags  string
	}{
		"OneRestart":        {job.ControlPlane, job.OneRestart, only},
		"Stock":             {job.ControlPlane, job.Stock, only},
		"a worker":          {job.Worker, "", only},
		"empty from before": {job.Worker, "", `KUBELET_KUBEADM_ARGS=""`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigAt(t, c.role, "v1.34.3", "v1.35.0", "")
			r.method = c.method
			r.write(kubeadmFlags, c.flags+"\n")
			r.FailKubeadm(pretend.AfterChange, 1)
			r.Expect(r.succeeds(r.staged()).Method).To(Equal(c.method))
			r.isUpgraded()
		})
	}
}

func TestRemediesWarnOfReplacedMachines(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "featureGates: {EtcdLearnerMode: true}")
	r.Expect(r.SetKubeletFlags("--register-schedulable")).To(Succeed())
	warns := HaveField("Remedy", ContainSubstring("makes Cluster API replace its Machines"))
	r.finds(r.through(), warns, warns)
}

func TestBinaryThatContradictsItsPinIsNotRun(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.succeeds(r.through())
	// The staged kubelet would object to this. kubeadm's download fails first, so nothing removes that kubelet.
	r.Expect(r.SetKubeletFlags("--register-schedulable")).To(Succeed())
	j := r.through()
	j.Source.Checksums = map[string]string{}
	for _, name := range []string{"amd64/kubeadm", "amd64/kubelet", "arm64/kubeadm", "arm64/kubelet"} {
		j.Source.Checksums[name] = strings.Repeat("0", 64)
	}
	r.finds(j, finding(job.ChecksumMismatch, "kubeadm"))
	r.Expect(r.list(stagedDir + newVersion)).To(ContainElement("kubelet"))
}

func TestIgnoredFindingThatTheUpgradeMeetsFirstIsAWarning(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.ignored = []string{string(job.KubeadmSettings)}
	j := r.staged()
	r.configure(oldVersion, "featureGates: {EtcdLearnerMode: true}")
	r.Expect(r.succeeds(j).Facts.Warnings).To(ContainElement(HaveField("Check", "KubeadmSettings")))
}

func TestSpaceThatKeepsTheKubeletFromEvictingIsLeftAlone(t *testing.T) {
	r := newRig(t, job.Worker)
	r.Expect(r.SetCapacity(100 << 30)).To(Succeed())
	r.Expect(r.SetFreeSpace(15<<30 + 10<<20)).To(Succeed())
	for _, j := range []job.Job{dry(r.through()), r.through()} {
		r.finds(j, finding(job.DiskSpace, "the 15360 MiB below which the kubelet evicts pods"))
	}
	r.Expect(r.mirror.count("kubelet")).To(BeZero())
	r.Expect(r.SetKubeletFlags("--eviction-hard=nodefs.available<0%,nodefs.inodesFree<0%,imagefs.available<0%")).To(Succeed())
	r.succeeds(r.through())
}

func TestSpaceForImages(t *testing.T) {
	t.Run("is not asked of a dry run that has them", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.succeeds(r.through("v1.35.2"))
		r.remove(stagedDir)
		r.Expect(r.SetFreeSpace(100 << 20)).To(Succeed())
		r.succeeds(dry(r.through("v1.35.2")))
		r.succeeds(r.through("v1.35.2"))
		r.Expect(r.list(stagedDir + "v1.35.2")).To(ContainElement("kubectl"))
	})
	t.Run("is asked once for each", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.Expect(r.SetFreeSpace(100 << 20)).To(Succeed())
		j := r.through("v1.35.2")
		j.Kubeadm.Images = []string{"registry.k8s.io/kube-proxy:v1.35.2"}
		j.Later[0].Images = j.Kubeadm.Images
		r.finds(j, finding(job.DiskSpace, "about 192 MiB"))
	})
}

func TestSpaceThatAnEarlierHopHasTakenForEtcdIsCredited(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.succeeds(r.through("v1.35.2"))
	r.Expect(r.SetFreeSpace(1 << 20)).To(Succeed())
	takeUp := func(name string) {
		r.write(name, "")
		r.Expect(os.Truncate(r.Path(name), 10<<20)).To(Succeed())
	}
	takeUp("/var/lib/etcd/member/snap/1.snap")
	r.finds(r.through("v1.35.2"), finding(job.DiskSpace, "about 94 MiB"))
	takeUp("/var/lib/inplace-agent/snapshots/before-" + oldVersion + ".db")
	takeUp("/etc/kubernetes/tmp/kubeadm-backup-etcd-2020-02-03-04-05-06/member/snap/db")
	r.finds(r.through("v1.35.2"), finding(job.DiskSpace, "about 74 MiB"))

	// The upgrade finds room for kubeadm's new copy only once the old one is gone.
	takeUp("/var/lib/etcd/member/wal/0.wal")
	r.Expect(r.SetFreeSpace(80 << 20)).To(Succeed())
	r.Intercept(func(op pretend.Operation) error {
		if strings.HasPrefix(op.Name, "remove") && strings.Contains(op.Path, "kubeadm-backup-etcd-2020") {
			return r.SetFreeSpace(90 << 20)
		}
		return nil
	})
	r.succeeds(r.job(job.Upgrade))
}
