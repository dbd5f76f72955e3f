package agent_test

import (
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const newKernel = "6.1.0-10-generic"

var (
	tool          = pretend.Offer{Name: "tool", Version: "2.0-1", Needs: "library"}
	library       = pretend.Offer{Name: "library", Version: "1.1-1"}
	kernelPackage = pretend.Offer{Name: "kernel", Version: "6.1.0-10", Kernel: newKernel}
)

func (r *rig) offerPackages(manager pretend.PackageManager, offers ...pretend.Offer) {
	r.Expect(r.UsePackageManager(manager, map[string]string{"tool": "1.0-1"})).To(Succeed())
	r.Publish(offers...)
}

func wanting(reboot job.Reboot, packages ...string) job.Maintenance {
	return job.Maintenance{OS: &job.OperatingSystem{Packages: packages, Reboot: reboot}}
}

// stagedOS stages m and returns the job that carries it out.
func (r *rig) stagedOS(m job.Maintenance) job.Job {
	r.t.Helper()
	stage, maintain := r.maintenance(m)
	r.succeeds(stage)
	return maintain
}

func withEachManager(t *testing.T, test func(*rig, pretend.PackageManager)) {
	t.Parallel()
	for _, manager := range []pretend.PackageManager{pretend.Apt, pretend.Dnf} {
		t.Run(string(manager), func(t *testing.T) { test(newRig(t, job.Worker), manager) })
	}
}

func TestPackagesAreStagedThenInstalledAndThenNoLongerDue(t *testing.T) {
	withEachManager(t, func(r *rig, manager pretend.PackageManager) {
		r.offerPackages(manager, tool, library, pretend.Offer{Name: "g++", Version: "3-1"})
		wanted := wanting("", "tool", "g++=3-1")
		stage, maintain := r.maintenance(wanted)
		r.Expect(r.succeeds(stage).Facts.Chores).To(ConsistOf(
			job.Chore{Name: "tool", From: "1.0-1", To: "2.0-1", Disruptive: true},
			job.Chore{Name: "library", To: "1.1-1", Disruptive: true},
			job.Chore{Name: "g++", To: "3-1", Disruptive: true},
		))
		r.Expect(r.DownloadedPackages()).To(ConsistOf("tool", "library", "g++"))
		r.Expect(r.PackageVersions()).To(Equal(map[string]string{"tool": "1.0-1"}))

		r.Expect(r.succeeds(maintain).Boot).To(BeNil())
		r.Expect(r.PackageVersions()).To(Equal(map[string]string{"tool": "2.0-1", "library": "1.1-1", "g++": "3-1"}))
		r.Expect(r.Boots()).To(Equal(1))
		stage, _ = r.maintenance(wanted)
		r.Expect(r.succeeds(stage).Facts.Chores).To(BeEmpty())
	})
}

func TestDryRunGoesByTheListsThatTheNodeHasAndDownloadsNothing(t *testing.T) {
	withEachManager(t, func(r *rig, manager pretend.PackageManager) {
		r.offerPackages(manager, library)
		dryRun := func() *job.Facts {
			stage, _ := r.maintenance(wanting("", "library"))
			stage.DryRun = true
			return r.succeeds(stage).Facts
		}
		r.Expect(dryRun().Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("which a dry run does not refresh"))))
		r.RefreshPackages()
		r.Expect(dryRun().Chores).To(HaveLen(1))
		r.Expect(r.DownloadedPackages()).To(BeEmpty())
	})
}

func TestStagingRefusesPackagesThatWouldHarmTheNode(t *testing.T) {
	withEachManager(t, func(r *rig, manager pretend.PackageManager) {
		r.offerPackages(manager,
			pretend.Offer{Name: "rival", Version: "1", Conflicts: "tool"},
			pretend.Offer{Name: "bundle", Version: "1", Needs: "kubelet"}, pretend.Offer{Name: "kubelet", Version: "1.35.0"},
			pretend.Offer{Name: "vendor-node", Version: "2"})
		r.AddPackage(pretend.Package{Tool: pretend.RPM, Name: "vendor-node", Version: "1", File: "/usr/bin/kubeadm"})
		refuses := func(name string, reason job.Reason, message string) {
			stage, _ := r.maintenance(wanting("", name))
			r.failsHarmlessly(stage, reason, message)
		}
		refuses("rival", job.PackagesRefused, "would remove tool")
		refuses("bundle", job.PackagesRefused, "would install kubelet 1.35.0")
		refuses("vendor-node", job.PackagesRefused, "would install vendor-node 2")
		refuses("tool+", job.PackagesFailed, "tool+")
		refuses("tool=1.0-", job.InvalidJob, "not a package's name")
		r.Expect(r.DownloadedPackages()).To(BeEmpty())
	})
}

func TestHostWithoutAptOrDnfIsRefusedPackagesAndCanStillReboot(t *testing.T) {
	r := newRig(t, job.Worker)
	stage, _ := r.maintenance(wanting("", "tool"))
	r.failsHarmlessly(stage, job.PackagesFailed, "neither apt nor dnf")
	r.Expect(r.toTheEnd(r.stagedOS(wanting(job.RebootAlways))).State).To(Equal(job.Succeeded))
	r.Expect(r.Boots()).To(Equal(2))
}

func TestLockedPackageManagerIsWaitedFor(t *testing.T) {
	withEachManager(t, func(r *rig, manager pretend.PackageManager) {
		r.offerPackages(manager, library)
		maintain := r.stagedOS(wanting("", "library"))
		r.LockPackages(true)
		r.failsHarmlessly(maintain, job.PackagesLocked, "812")

		_, maintain = r.maintenance(maintain.Maintenance)
		var waiting string
		r.Intercept(func(pretend.Operation) error {
			if journal, _ := r.journal(maintain.ID); journal.Waiting != "" {
				waiting = journal.Waiting
				r.LockPackages(false)
			}
			return nil
		})
		r.Expect(r.succeeds(maintain).Waiting).To(BeEmpty())
		r.Expect(waiting).To(And(ContainSubstring("the package manager is locked"), ContainSubstring("812")))
		r.Expect(r.PackageVersions()).To(HaveKey("library"))
	})
}

func TestPackageThatAppearsAfterAnIdleStagingIsLeftForANodeThatIsDrained(t *testing.T) {
	r := newRig(t, job.Worker)
	r.offerPackages(pretend.Apt)
	maintain := r.stagedOS(wanting("", "tool"))
	r.Publish(tool, library)
	r.RefreshPackages()
	r.Expect(r.succeeds(maintain).Changed).To(BeFalse())
	r.succeeds(r.stagedOS(maintain.Maintenance))
	r.Expect(r.PackageVersions()).To(HaveKeyWithValue("tool", tool.Version))
}

func TestFailedPackageLeavesTheVerifiedUpgradeAndIsFinishedByTheNextJob(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	broken := errors.New("the post-installation script has failed")
	r.offerPackages(pretend.Apt, pretend.Offer{Name: "tool", Version: "2", Script: func() error { return broken }})
	stage, upgrade := r.job(job.Stage), r.job(job.Upgrade)
	stage.Maintenance, upgrade.Maintenance = wanting("", "tool"), wanting("", "tool")
	r.succeeds(stage)
	r.Expect(r.fails(upgrade, job.PackagesFailed, broken.Error())).To(And(HaveField("Irreversible", true), HaveField("RolledBack", false)))
	r.isUpgraded()

	r.fails(r.stagedOS(upgrade.Maintenance), job.PackagesFailed, broken.Error())
	broken = nil
	stage, maintain := r.maintenance(upgrade.Maintenance)
	r.Expect(r.succeeds(stage).Facts.Chores).To(ConsistOf(HaveField("From", "interrupted")))
	r.succeeds(maintain)
	r.Expect(r.PackageVersions()).To(HaveKeyWithValue("tool", "2"))
	r.isUpgraded()
}

func TestFailedUpgradeIsRolledBackBeforeAnyPackageIsInstalled(t *testing.T) {
	r := newRig(t, job.Worker)
	r.offerPackages(pretend.Apt, library)
	r.BreakVersion("kubelet", newVersion)
	stage, upgrade := r.job(job.Stage), r.job(job.Upgrade)
	stage.Maintenance, upgrade.Maintenance = wanting("", "library"), wanting("", "library")
	r.succeeds(stage)
	r.Expect(r.fails(upgrade, job.Unhealthy, "kubelet")).To(And(HaveField("Irreversible", false), HaveField("RolledBack", true)))
	r.Expect(r.PackageVersions()).NotTo(HaveKey("library"))
}

func TestTimeoutLeavesTheInstallationRunning(t *testing.T) {
	r := newRig(t, job.Worker)
	slow := make(chan struct{})
	defer close(slow)
	r.offerPackages(pretend.Apt, pretend.Offer{Name: "tool", Version: "2", Script: func() error { <-slow; return nil }})
	maintain := r.stagedOS(wanting("", "tool"))
	maintain.TimeoutSeconds = 6
	r.Expect(r.fails(maintain, job.PackagesFailed, "was left running").Irreversible).To(BeTrue())
	slow <- struct{}{}
	r.Eventually(r.PackageVersions).Should(HaveKeyWithValue("tool", "2"))
}

func TestRollbackAtTheConsoleSaysThatPackagesStay(t *testing.T) {
	r := newRig(t, job.Worker)
	r.offerPackages(pretend.Apt, library)
	r.succeeds(r.stagedOS(wanting("", "library")))
	var out strings.Builder
	r.Expect(r.Exec(t.Context(), []string{agentPath, "rollback"}, nil, &out, &out)).To(BeZero(), out.String())
	r.Expect(out.String()).To(And(ContainSubstring("has installed stay"), ContainSubstring("never rolled back")))
	r.Expect(r.PackageVersions()).To(HaveKey("library"))
}
