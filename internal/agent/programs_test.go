package agent_test

import (
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	labmirror "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

type versions = map[job.ProgramName]string

var (
	oldPrograms = versions{job.Containerd: "2.2.0", job.Runc: "1.3.0", job.CNIPlugins: "1.7.1"}
	newPrograms = versions{job.Containerd: "2.2.1", job.Runc: "1.3.4", job.Crictl: "1.34.0", job.CNIPlugins: "1.8.0"}

	offered = job.Source{Directory: "/srv/releases"}
)

// offer puts releases into a directory on the node, and returns the maintenance that asks for them.
func (r *rig) offer(wanted versions) (m job.Maintenance) {
	for _, name := range []job.ProgramName{job.Containerd, job.Runc, job.Crictl, job.CNIPlugins} {
		if version := wanted[name]; version != "" {
			m.Programs = append(m.Programs, r.offerDownload(name, version, pretend.ProgramRelease(name, version)))
		}
	}
	return m
}

func (r *rig) offerDownload(name job.ProgramName, version string, download []byte) job.Program {
	p := job.Program{Name: name, Version: version, Checksums: map[string]string{runtime.GOARCH: strings.TrimSpace(sum(download))}}
	r.write(offered.Directory+"/"+p.Path(runtime.GOARCH), string(download))
	return p
}

func (r *rig) programJobs(wanted versions) (stage, maintain job.Job) {
	stage, maintain = r.maintenance(r.offer(wanted))
	stage.Source = offered
	return stage, maintain
}

// stagedWithPrograms is like staged, for an upgrade that also brings the new programs.
func (r *rig) stagedWithPrograms() job.Job {
	r.t.Helper()
	stage, _ := r.programJobs(newPrograms)
	r.succeeds(stage)
	upgrade := r.staged()
	upgrade.Maintenance = stage.Maintenance
	return upgrade
}

func (r *rig) atConsole(args ...string) string {
	r.t.Helper()
	var out strings.Builder
	r.Expect(r.Exec(r.t.Context(), append([]string{agentPath}, args...), nil, &out, &out)).To(BeZero(), out.String())
	r.Eventually(r.Busy).Should(BeFalse())
	return out.String()
}

func TestProgramsAreReplacedAndKubernetesIsNot(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.Expect(os.Chmod(r.Path(pretend.ProgramsDir+"/runc"), 0o750)).To(Succeed())
	stage, maintain := r.programJobs(newPrograms)
	r.Expect(r.succeeds(stage).Facts.Chores).To(Equal([]job.Chore{
		{Name: "containerd", From: "2.2.0", To: "2.2.1", Disruptive: true}, {Name: "runc", From: "1.3.0", To: "1.3.4", Disruptive: true},
		{Name: "crictl", To: "1.34.0"}, {Name: "cni-plugins", From: "1.7.1", To: "1.8.0"},
	}))
	r.Expect(r.Programs()).To(Equal(oldPrograms))

	r.succeeds(maintain)
	r.Expect(r.Programs()).To(Equal(newPrograms))
	r.Expect(r.ReadFile(pretend.ProgramsDir + "/ctr")).To(Equal(pretend.Binary("ctr", "2.2.1")))
	r.Expect(r.list(pretend.ProgramsDir)).To(ConsistOf("containerd", "containerd-shim-runc-v2", "ctr", "runc"))
	r.Expect(r.list(pretend.CNIDir)).To(ConsistOf("bridge", "loopback"))
	r.Expect(os.Stat(r.Path(pretend.ProgramsDir + "/runc"))).To(HaveField("Mode()", os.FileMode(0o750)))
	r.Expect(r.list(wire.StateDir + "/programs")).To(BeEmpty())
	r.Expect(r.Changed()).To(BeFalse(), "Kubernetes was touched")
	r.Expect(r.KubeadmCalls()).To(BeEmpty())

	stage, _ = r.maintenance(stage.Maintenance)
	r.Expect(r.succeeds(stage).Facts.Chores).To(BeEmpty())
}

func TestOnlyANewContainerdIsRestarted(t *testing.T) {
	r := newRig(t, job.Worker)
	stage, maintain := r.programJobs(versions{job.Containerd: "2.2.0", job.Runc: "1.3.4"})
	r.Expect(r.succeeds(stage).Facts.Chores).To(ConsistOf(HaveField("Name", "runc")))
	r.succeeds(maintain)
	r.Expect(r.ContainerdStarts()).To(Equal(1))
}

func TestContainerdThatWasNeverRestartedIsDue(t *testing.T) {
	r := newRig(t, job.Worker)
	r.write(pretend.ProgramsDir+"/containerd", string(pretend.Binary("containerd", "2.2.1")))
	stage, _ := r.programJobs(versions{job.Containerd: "2.2.1"})
	r.Expect(r.succeeds(stage).Facts.Chores).To(ConsistOf(HaveField("From", "2.2.0")))
}

func TestRuntimeThatDoesNotWorkIsRolledBack(t *testing.T) {
	for broken, c := range map[string]struct{ version, complaint string }{
		"containerd":              {"2.2.1", `containerd does not start, and last said "containerd: failed to load`},
		"containerd-shim-runc-v2": {"2.2.1", "failed to start a container: containerd-shim-runc-v2"},
		"runc":                    {"1.3.4", "failed to start a container: runc"},
	} {
		t.Run(broken, func(t *testing.T) {
			r := newRig(t, job.Worker)
			r.BreakVersion(broken, c.version)
			stage, maintain := r.programJobs(newPrograms)
			r.succeeds(stage)
			r.Expect(r.fails(maintain, job.RuntimeUnhealthy, c.complaint).RolledBack).To(BeTrue())
			r.Expect(r.Programs()).To(Equal(oldPrograms))
			r.Expect(r.list(pretend.CNIDir)).To(ConsistOf("bridge"))
			r.Expect(r.succeeds(r.job(job.Inspect)).Facts.RolledBackFrom).To(Equal(oldVersion))

			r.BreakVersion(broken, "")
			_, maintain = r.maintenance(stage.Maintenance)
			r.Expect(r.succeeds(maintain).Facts.RolledBackFrom).To(BeEmpty())
			r.Expect(r.Programs()).To(Equal(newPrograms))
		})
	}
}

func TestNodeThatRunsNoContainerIsNotChanged(t *testing.T) {
	r := newRig(t, job.Worker)
	stage, maintain := r.programJobs(newPrograms)
	r.succeeds(stage)
	r.BreakVersion("runc", "1.3.0")
	r.failsHarmlessly(maintain, job.RuntimeUnhealthy, "cannot start a container as it is")
}

func TestContainerdIsNotReplacedUnlessEtcdCanSpareTheNode(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.SetEtcdPeers(pretend.EtcdPeer{Version: oldVersion})
	stage, maintain := r.programJobs(newPrograms)
	r.succeeds(stage)
	r.failsHarmlessly(maintain, job.EtcdQuorumAtRisk, "etcd")
}

func TestProgramsComeBeforeKubernetesAndGoBackWithIt(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	upgrade := r.stagedWithPrograms()
	r.BreakVersion("kubelet", newVersion)
	journal := r.fails(upgrade, job.Unhealthy, "kubelet")
	var steps []string
	for _, step := range journal.Steps {
		steps = append(steps, step.Name)
	}
	r.Expect(strings.Join(steps, " ")).To(ContainSubstring("InstallPrograms RestartContainerd VerifyRuntime InstallKubeadm"))
	r.Expect(journal.RolledBack).To(BeTrue())
	r.Expect(r.Programs()).To(Equal(oldPrograms))

	r.BreakVersion("kubelet", "")
	upgrade.ID = "again"
	r.succeeds(upgrade)
	r.isUpgraded()
	r.Expect(r.Programs()).To(Equal(newPrograms))
}

func TestConsoleUndoesMaintenanceAndOnlyOnRequestTheUpgradeBefore(t *testing.T) {
	r := newRig(t, job.Worker)
	r.succeeds(r.staged())
	stage, maintain := r.programJobs(newPrograms)
	r.succeeds(stage)
	r.succeeds(maintain)
	_, idle := r.maintenance(stage.Maintenance)
	r.succeeds(idle)
	r.Expect(r.atConsole("status")).To(ContainSubstring("has had maintenance in job " + maintain.ID))

	for range 2 {
		r.Expect(r.atConsole("rollback")).To(ContainSubstring("The maintenance of job " + maintain.ID + " was rolled back."))
		r.Expect(r.Programs()).To(Equal(oldPrograms))
		r.isUpgraded()
	}
	r.Expect(r.atConsole("rollback", "upgrade")).To(ContainSubstring("rolled back from " + newVersion + " to " + oldVersion))
	r.Expect(r.Running()).To(HaveEach(oldVersion))
}

func TestUpgradeEndsTheBackupOfEarlierMaintenance(t *testing.T) {
	r := newRig(t, job.Worker)
	stage, maintain := r.programJobs(newPrograms)
	r.succeeds(stage)
	r.succeeds(maintain)
	r.succeeds(r.staged())
	r.atConsole("rollback")
	r.Expect(r.Running()).To(HaveEach(oldVersion))
	r.Expect(r.Programs()).To(Equal(newPrograms))
}

func TestBadReleaseIsRefusedWhenStaged(t *testing.T) {
	archive := func(name string, content []byte) []byte {
		download, err := labmirror.Archive(map[string][]byte{name: content})
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return download
	}
	sound := pretend.ProgramRelease(job.Containerd, "2.2.1")
	for complaint, c := range map[string]struct {
		download []byte
		reason   job.Reason
		edit     func(*rig, *job.Program)
	}{
		"but its pin says":         {sound, job.ChecksumMismatch, func(_ *rig, p *job.Program) { p.Checksums[runtime.GOARCH] = strings.Repeat("0", 64) }},
		"has no checksum for":      {sound, job.ChecksumMismatch, func(_ *rig, p *job.Program) { p.Checksums = nil }},
		"the node has no /srv":     {sound, job.VersionNotFound, func(_ *rig, p *job.Program) { p.Version = "2.2.2" }},
		"rejects the node's conf":  {sound, job.ContainerdSettings, func(r *rig, _ *job.Program) { r.BreakVersion(pretend.ContainerdSettings, "2.2.1") }},
		"could not be rolled back": {sound, job.ContainerdSettings, func(r *rig, _ *job.Program) { r.BreakVersion(pretend.ContainerdSettings, "2.2.0") }},
		"failed to pull pause:9": {sound, job.ImagePullFailed, func(r *rig, _ *job.Program) {
			r.write(pretend.ContainerdConfig, "[plugins.'io.containerd.cri.v1.images'.pinned_images]\nsandbox = 'pause:9'\n")
			r.WithholdImages("pause")
		}},
		"invalid header":           {[]byte("<html>Please log in</html>"), job.ChecksumMismatch, nil},
		"unexpected EOF":           {sound[:len(sound)/2], job.ChecksumMismatch, nil},
		"no executable containerd": {archive("../bin/containerd", pretend.Binary("containerd", "2.2.1")), job.ChecksumMismatch, nil},
		"does not run on this":     {archive("bin/containerd", []byte("ELF")), job.ChecksumMismatch, nil},
		`reports version "2.0.0"`:  {pretend.ProgramRelease(job.Containerd, "2.0.0"), job.ChecksumMismatch, nil},
	} {
		t.Run(complaint, func(t *testing.T) {
			r := newRig(t, job.Worker)
			p := r.offerDownload(job.Containerd, "2.2.1", c.download)
			if c.edit != nil {
				c.edit(r, &p)
			}
			stage, maintain := r.maintenance(job.Maintenance{Programs: []job.Program{p}})
			stage.Source = offered
			r.failsHarmlessly(stage, c.reason, complaint)
			journal, _ := r.submit(maintain)
			r.Expect(journal).To(And(HaveField("State", job.Failed), HaveField("Changed", false)))
		})
	}
}

func TestProgramThatChangedSinceStagingIsNotInstalled(t *testing.T) {
	r := newRig(t, job.Worker)
	stage, maintain := r.programJobs(newPrograms)
	r.succeeds(stage)
	r.write(wire.StateDir+"/programs/containerd-2.2.1/ctr", "rot")
	r.failsHarmlessly(maintain, job.ChecksumMismatch, "ctr has changed since it was staged")
}

func TestProgramsComeFromTheMirrorWithItsCredentialsAndADryRunKeepsNone(t *testing.T) {
	r := newRig(t, job.Worker)
	stage, _ := r.maintenance(r.offer(versions{job.Runc: "1.3.4"}))
	stage.DryRun, stage.Source.Credentials.Token = true, "secret"
	r.mirror.answer("runc."+runtime.GOARCH, 1, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/runc/v1.3.4/runc."+runtime.GOARCH && request.Header.Get("Authorization") == "Bearer secret" {
			_, _ = w.Write(pretend.ProgramRelease(job.Runc, "1.3.4"))
		}
	})
	r.Expect(r.succeeds(stage).Facts.Chores).To(HaveLen(1))
	r.Expect(r.list(wire.StateDir)).NotTo(ContainElement(BeElementOf("programs", "scratch")))
}

func TestPackageThatOwnsAProgramIsWarnedOf(t *testing.T) {
	r := newRig(t, job.Worker)
	r.AddPackage(pretend.Package{Tool: pretend.Deb, Name: "containerd.io", Version: "2.2.0-1", File: pretend.ProgramsDir + "/containerd"})
	stage, maintain := r.programJobs(newPrograms)
	r.Expect(r.succeeds(stage).Facts.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("apt-mark hold containerd.io"))))
	r.Expect(r.succeeds(maintain).Facts.Warnings).To(ConsistOf(HaveField("Check", job.PackageDatabaseBehind)))
}

func TestEachHopIsHeldToTheContainerdThatItWillHave(t *testing.T) {
	r := newRigAt(t, job.Worker, "v1.35.0", "v1.36.0", "")
	r.Expect(r.SetContainerd("1.7.28")).To(Succeed())
	r.Expect(r.succeeds(r.job(job.Stage)).Facts.Warnings).To(ConsistOf(HaveField("Check", string(job.ContainerRuntime))))

	stage := r.job(job.Stage)
	stage.Later = []job.Hop{{Version: "v1.37.0"}, {Version: "v1.38.0"}}
	r.failsHarmlessly(stage, job.ContainerRuntime, "Kubernetes v1.38.0 does not work with containerd 1.7.28")
	stage.ID, stage.Later[0].ContainerdVersion = "listed", "2.3.0"
	r.succeeds(stage)
}

func TestMaintenanceIsStagedOnANodeThatIsDown(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.SetAPIAway(true)
	r.Expect(r.Exec(t.Context(), []string{"systemctl", "stop", "kubelet"}, nil, nil, nil)).To(BeZero())
	stage, maintain := r.programJobs(newPrograms)
	facts := r.succeeds(stage).Facts
	r.Expect(facts.Chores).To(HaveLen(4))
	r.Expect(facts.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("the kubelet is not running"))))
	r.Expect(r.fails(maintain, job.Unhealthy, "the kubelet is not running").Changed).To(BeFalse())
}
