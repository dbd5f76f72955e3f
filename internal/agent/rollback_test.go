package agent_test

import (
	"maps"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	backupDir = wire.StateDir + "/backup"
	vipPath   = "/etc/kubernetes/manifests/kube-vip.yaml"
)

// configuration returns the files that an upgrade rewrites, besides etcd's manifest.
func (r *rig) configuration() map[string]string {
	files := map[string]string{}
	for _, name := range []string{
		"/etc/kubernetes/admin.conf", "/etc/kubernetes/pki/apiserver.crt", "/var/lib/kubelet/config.yaml",
		"/etc/kubernetes/manifests/kube-apiserver.yaml", "/etc/kubernetes/manifests/kube-scheduler.yaml",
	} {
		content, _ := r.ReadFile(name) // A worker has few of them.
		files[name] = string(content)
	}
	return files
}

func (r *rig) isAtTheOldVersion() {
	r.t.Helper()
	r.Expect(r.Installed()).To(And(HaveLen(3), HaveEach(oldVersion)))
	r.Expect(r.Running()).To(HaveEach(oldVersion))
}

func (r *rig) rollsBack(j job.Job, reason job.Reason, message string) job.Journal {
	r.t.Helper()
	before := r.configuration()
	journal := r.fails(j, reason, message)
	r.Expect(journal.RolledBack).To(BeTrue(), strings.Join(journal.Log, "\n"))
	r.isAtTheOldVersion()
	r.Expect(r.configuration()).To(Equal(before))
	return journal
}

func (r *rig) console(args ...string) (output string, code int) {
	var out strings.Builder
	code = r.Exec(r.t.Context(), append([]string{agentPath}, args...), nil, &out, &out)
	return out.String(), code
}

func (r *rig) rollsBackAtTheConsole() string {
	r.t.Helper()
	output, code := r.console("rollback")
	r.Expect(code).To(BeZero(), output)
	r.isAtTheOldVersion()
	r.Eventually(r.Busy).Should(BeFalse())
	return output
}

func TestAComponentThatDoesNotStartIsRolledBackAndQuoted(t *testing.T) {
	for _, c := range []struct {
		role      job.Role
		component string
	}{{job.Worker, "kubelet"}, {job.ControlPlane, "kubelet"}, {job.ControlPlane, "kube-apiserver"}, {job.ControlPlane, "kube-scheduler"}} {
		t.Run(string(c.role)+" "+c.component, func(t *testing.T) {
			r := newRig(t, c.role)
			r.BreakVersion(c.component, newVersion)
			settings, _ := r.cluster.ConfigMap(t.Context(), "kubeadm-config")
			journal := r.rollsBack(r.staged(), job.Unhealthy, c.component+" does not work, and last said")
			r.Expect(journal.Failure.Log).To(ContainElement(ContainSubstring("unknown flag: --retired")))
			r.Expect(r.cluster.ConfigMap(t.Context(), "kubeadm-config")).To(Equal(maps.Clone(settings)))
			r.Expect(r.succeeds(r.job(job.Inspect)).Facts.RolledBackFrom).To(Equal(newVersion))

			r.BreakVersion(c.component, "")
			r.Expect(r.succeeds(r.staged()).Facts.RolledBackFrom).To(BeEmpty())
			r.isUpgraded()
		})
	}
}

func TestTheCauseOutlivesKubeadmsOwnRetreat(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.BreakVersion("kube-scheduler", newVersion)
	r.FailKubeadm(pretend.RevertsManifests, pretend.Always)
	r.Expect(r.rollsBack(r.staged(), job.Unhealthy, "kube-scheduler does not work").Failure.Log).To(ContainElement(ContainSubstring("--retired")))
}

func TestKubeadmThatExitsWithZeroAndDoesNothingIsNoSuccess(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.FailKubeadm(pretend.DoesNothing, pretend.Always)
	r.rollsBack(r.staged(), job.Unhealthy, "the running kube-apiserver is v1.33.4, not v1.34.3")
}

func TestAnOldFileBesideTheDestinationIsNotInstalled(t *testing.T) {
	r := newRig(t, job.Worker)
	j, gate := r.inMidUpgrade()
	r.write("/usr/bin/.kubelet.inplace", string(pretend.Binary("kubelet", oldVersion)))
	gate.Release()
	r.succeeds(j)
	r.isUpgraded()
}

func TestAnAPIThatIsAwayForMinutesIsWaitedFor(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	j, gate := r.staged(), r.HoldKubeadm()
	j.TimeoutSeconds = 24 * 60 * 60
	r.leave(j, gate.Waiting)
	r.SetAPIAway(true)
	gate.Release()
	r.Eventually(func() string { log, _ := r.console("logs"); return log }).Should(ContainSubstring("Waiting: failed to read Node"))
	r.SetAPIAway(false)
	r.Eventually(r.Busy).Should(BeFalse())
	r.Expect(r.journal(j.ID)).To(HaveField("State", job.Succeeded))
}

func TestANodeIsKnownByItsNodesNameAndNotItsHosts(t *testing.T) {
	const name = "node1.site.example"
	r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "", func(o *pretend.Options) { o.Name = name })
	for _, kind := range []job.Kind{job.Stage, job.Upgrade} {
		j := r.job(kind)
		j.NodeName = name
		r.succeeds(j)
	}
	r.isUpgraded()
}

func TestOtherStaticPodsStayAndRestartOnlyForARenewedFile(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	manifest := func(name, mounted string) string {
		return "metadata: {name: " + name + ", namespace: kube-system}\nspec: {containers: [{image: '" + name + ":1'}], volumes: [{hostPath: {path: " + mounted + "}}]}\n"
	}
	r.write(vipPath, manifest("kube-vip", "/etc/kubernetes/admin.conf"))
	r.write("/etc/kubernetes/manifests/haproxy.yaml", manifest("haproxy", "/etc/haproxy"))
	vip, haproxy := r.ContainerOf("kube-vip"), r.ContainerOf("haproxy")
	r.target = "v1.33.5" // A kubelet of a new minor would restart both.
	r.succeeds(r.staged())
	r.Expect(r.ContainerOf("kube-vip")).NotTo(BeElementOf(vip, ""))
	r.Expect(r.ContainerOf("haproxy")).To(Equal(haproxy))

	r.rollsBackAtTheConsole()
	r.Expect(r.ReadFile(vipPath)).To(BeEquivalentTo(manifest("kube-vip", "/etc/kubernetes/admin.conf")))
}

func TestTooLittleSpaceForTheBackupChangesNothing(t *testing.T) {
	for role, purpose := range map[job.Role]string{job.Worker: "the backup", job.ControlPlane: "the snapshot of etcd"} {
		t.Run(purpose, func(t *testing.T) {
			r := newRig(t, role)
			j := r.staged()
			r.Expect(r.SetFreeSpace(10 << 20)).To(Succeed())
			r.failsHarmlessly(j, job.DiskFull, purpose+" needs 64 MiB")
		})
	}
}

func TestAFullDiskTurnsAJobAwayWithoutUsingItUp(t *testing.T) {
	r := newRig(t, job.Worker)
	r.Intercept(func(op pretend.Operation) error {
		if op.Name == "write" {
			return syscall.ENOSPC
		}
		return nil
	})
	j := r.job(job.Stage)
	r.failsHarmlessly(j, job.DiskFull, "no space left")
	r.Intercept(nil)
	r.succeeds(j)
}

func TestARetryKeepsTheBackupOfANodeThatIsHalfUpgraded(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	before := r.configuration()
	r.FailKubeadm(pretend.AfterChange, pretend.Always)
	r.Intercept(func(op pretend.Operation) error {
		if op.Name == "rename" && op.Path == "/etc/kubernetes/admin.conf" {
			return syscall.EIO
		}
		return nil
	})
	r.Expect(r.fails(r.staged(), job.KubeadmFailed, "").RollbackFailure.Message).To(ContainSubstring("failed to restore /etc/kubernetes/admin.conf"))
	r.Expect(r.configuration()).NotTo(Equal(before))

	r.isAtTheOldVersion() // One file does not hold up the others.

	r.Intercept(nil)
	r.target = "v1.34.4"
	r.Expect(r.fails(r.staged(), job.KubeadmFailed, "").RolledBack).To(BeTrue())
	r.isAtTheOldVersion()
	r.Expect(r.configuration()).To(Equal(before))
}

func TestADamagedBackupIsNotInstalled(t *testing.T) {
	r := newRig(t, job.Worker)
	r.succeeds(r.staged())
	r.write(backupDir+"/usr%2Fbin%2Fkubelet", "bit rot")
	output, code := r.console("rollback")
	r.Expect(code).To(Equal(1))
	r.Expect(output).To(ContainSubstring("the backup of /usr/bin/kubelet is damaged"))
	r.isUpgraded()
}

func TestConsoleRollback(t *testing.T) {
	t.Run("undoes a success with no cluster", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		before := r.configuration()
		r.succeeds(r.staged())
		r.succeeds(r.job(job.CleanUp))
		r.SetAPIAway(true)
		r.Expect(r.rollsBackAtTheConsole()).To(And(ContainSubstring("rolled back from v1.34.3 to v1.33.4"), ContainSubstring("etcd stays")))
		r.Expect(r.configuration()).To(Equal(before))
		r.Expect(r.rollsBackAtTheConsole()).NotTo(ContainSubstring("Rolling back"))

		// kubeadm must still find the container runtime, though the Node could not be given its annotation back.
		r.SetAPIAway(false)
		r.succeeds(r.staged())
	})
	t.Run("refuses a node that has moved on", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.succeeds(r.staged())
		r.write("/usr/bin/kubeadm", string(pretend.Binary("kubeadm", "v1.35.0")))
		output, code := r.console("rollback")
		r.Expect(code).To(Equal(1))
		r.Expect(output).To(ContainSubstring("the backup is too old"))
		r.Expect(r.Running()).To(HaveEach(newVersion))
	})
	t.Run("turns a running upgrade back", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		j, _ := r.inMidUpgrade()
		r.rollsBackAtTheConsole()
		r.Expect(r.fails(j, job.RollbackRequested, "on the node").RolledBack).To(BeTrue())
	})
	t.Run("has nothing to do on a node that was never changed", func(t *testing.T) {
		r := newRig(t, job.Worker)
		output, code := r.console("rollback")
		r.Expect(code).To(Equal(1))
		r.Expect(output).To(ContainSubstring("nothing to roll back"))
	})
	t.Run("keeps the certificates of an authority that has been replaced since", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.succeeds(r.staged())
		r.write("/etc/kubernetes/pki/ca.crt", "the next authority")
		renewed := r.configuration()["/etc/kubernetes/pki/apiserver.crt"]
		r.rollsBackAtTheConsole()
		r.Expect(r.configuration()).To(HaveKeyWithValue("/etc/kubernetes/pki/apiserver.crt", renewed))
	})
	t.Run("needs no record of the upgrade, which stays used up", func(t *testing.T) {
		r := newRig(t, job.Worker)
		j, gate := r.inMidUpgrade()
		r.StopAgent()
		gate.Release()
		r.write(wire.StateDir+"/jobs/"+j.ID+"/job.json", "\x00\x00")
		output, code := r.console("status")
		r.Expect(code).To(Equal(1))
		r.Expect(output).To(And(ContainSubstring("stage-1"), ContainSubstring("job upgrade-2 cannot be read")))
		r.rollsBackAtTheConsole()
		r.fails(j, job.JournalDamaged, "job.json")
	})
}

func TestADamagedJournalInMidUpgradeLeadsBack(t *testing.T) {
	for name, content := range map[string]string{
		"torn": `{"format": 1, "sta`, "empty": "", "corrupt": "\x00\xff{", "another job's": `{"format": 1, "jobID": "other", "state": "Running"}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.ControlPlane)
			j, _ := r.inMidUpgrade()
			r.write(wire.StateDir+"/jobs/"+j.ID+"/journal.json", content)
			r.Expect(r.Reboot()).To(Succeed())
			r.Eventually(r.Busy).Should(BeFalse())
			r.Expect(r.fails(j, job.JournalDamaged, "journal.json").RolledBack).To(BeTrue())
			r.isAtTheOldVersion()
		})
	}
}

func TestAnUpgradeThatWasBegunWithoutABackupIsFinished(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	j := r.staged()
	const step = `{"name": "NAME", "startedAt": "2026-01-10T02:00:00Z", "finishedAt": "2026-01-10T02:00:01Z"}`
	var finished []string
	for _, name := range []string{"CheckHost", "PrepareBinaries", "Preflight"} {
		finished = append(finished, strings.Replace(step, "NAME", name, 1))
	}
	dir := wire.StateDir + "/jobs/" + j.ID
	r.write(dir+"/sequence", "2\n")
	r.write(dir+"/job.json", `{"format": 1, "id": "`+j.ID+`", "kind": "Upgrade", "nodeName": "node1", "role": "ControlPlane", "version": "v1.34.3", "timeoutSeconds": 200, "kubeadm": {"apply": true}}`)
	r.write(dir+"/journal.json", `{"format": 1, "jobID": "`+j.ID+`", "state": "Running", "changed": true, "steps": [`+strings.Join(finished, ",")+`]}`)

	r.succeeds(j)
	r.isUpgraded()
	r.Expect(r.list(backupDir)).To(BeEmpty(), "a backup of a node that is half upgraded is none")
}

func TestARollbackLeavesTheClustersSettingsToOthersWhoHaveFollowed(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.SetEtcdPeers(peerBehind, peerBehind)
	r.BreakVersion("kubelet", newVersion)
	j, gate := r.inMidUpgrade()
	r.SetEtcdPeers(peerAhead, peerBehind)
	gate.Release()
	r.Expect(r.fails(j, job.Unhealthy, "kubelet")).To(And(HaveField("RolledBack", true), warns(job.ClusterNotRestored)))
	r.Expect(r.cluster.ConfigMap(t.Context(), "kubeadm-config")).To(ContainElement(ContainSubstring(newVersion)))
}

func TestASettingThatIsMadeAfterStagingStopsTheUpgrade(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.staged()
	r.write("/var/lib/kubelet/config.yaml", r.configuration()["/var/lib/kubelet/config.yaml"]+"maxPods: 250\n")
	r.failsHarmlessly(j, job.LocalChanges, "maxPods=250")
}

func TestACrashLoopIsNotWaitedOut(t *testing.T) {
	for _, component := range []string{"kubelet", "etcd"} {
		t.Run(component, func(t *testing.T) {
			r := newRig(t, job.ControlPlane)
			r.BreakVersion(component, newVersion)
			j := r.staged()
			j.TimeoutSeconds = 24 * 60 * 60
			r.rollsBack(j, job.Unhealthy, "(it keeps crashing)")
		})
	}
}
