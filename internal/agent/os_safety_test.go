package agent_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func (r *rig) hasKernel(release string, since time.Time) {
	for _, name := range []string{"/boot/vmlinuz-" + release, "/boot/initrd.img-" + release} {
		r.write(name, "image")
		r.Expect(os.Chtimes(r.Path(name), since, since)).To(Succeed())
	}
}

func TestInstallationThatOutlivesItsJobHoldsUpPackagesAndAReboot(t *testing.T) {
	r := newRig(t, job.Worker)
	slow := make(chan struct{})
	defer close(slow)
	r.offerPackages(pretend.Dnf, pretend.Offer{Name: "tool", Version: "2", Script: func() error { <-slow; return nil }})
	maintain := r.stagedOS(wanting("", "tool"))
	maintain.TimeoutSeconds = 10
	r.fails(maintain, job.PackagesFailed, "was left running")

	stage, _ := r.maintenance(maintain.Maintenance)
	r.fails(stage, job.PackagesLocked, "inplace-agent-packages.scope")
	r.failsForGood(r.stagedOS(wanting(job.RebootAlways)), job.PackagesLocked, "inplace-agent-packages.scope")
	r.Expect(r.Boots()).To(Equal(1))

	slow <- struct{}{}
	r.Expect(r.toTheEnd(r.stagedOS(wanting(job.RebootAlways, "tool"))).Failure).To(BeNil())
	r.Expect(r.Boots()).To(Equal(2))
}

func TestBusyDpkgIsNotTakenForAnInterruptedOne(t *testing.T) {
	r := newRig(t, job.Worker)
	r.offerPackages(pretend.Apt, pretend.Offer{Name: "tool", Version: "2", Script: func() error { return errors.New("half-way") }})
	r.fails(r.stagedOS(wanting("", "tool")), job.PackagesFailed, "half-way")
	r.LockPackages(true)
	stage, _ := r.maintenance(wanting("", "tool"))
	stage.DryRun = true // A refresh would meet the lock first, since a pretend host has only one.
	r.fails(stage, job.PackagesLocked, "812")
}

func TestRunningKernelThatLostItsInitramfsIsNotRebooted(t *testing.T) {
	r := newRig(t, job.Worker)
	r.hasKernel(pretend.FirstKernel, time.Now())
	r.offerPackages(pretend.Apt, pretend.Offer{Name: "microcode", Version: "2", WantsReboot: true, Script: func() error {
		return os.Remove(r.Path("/boot/initrd.img-" + pretend.FirstKernel))
	}})
	for range 2 {
		r.failsForGood(r.stagedOS(wanting("", "microcode")), job.InitramfsMissing, pretend.FirstKernel)
	}
	r.Expect(r.Boots()).To(Equal(1))
}

func TestRunningKernelThatNeverHadAnInitramfsIsRebooted(t *testing.T) {
	r := newRig(t, job.Worker)
	r.write("/boot/vmlinuz-"+pretend.FirstKernel, "image")
	r.Expect(r.toTheEnd(r.stagedOS(wanting(job.RebootAlways))).Failure).To(BeNil())
	r.Expect(r.Boots()).To(Equal(2))
}

func TestKernelThatTheNodeDoesNotBootCallsForNoReboot(t *testing.T) {
	r := newRig(t, job.Worker)
	r.write("/proc/stat", fmt.Sprintln("btime", time.Now().Add(-time.Hour).Unix()))
	r.hasKernel("6.1.0-20-rt-generic", time.Now())
	r.hasKernel(newKernel, time.Now().Add(-day))
	r.offerPackages(pretend.Apt, pretend.Offer{Name: "microcode", Version: "2", WantsReboot: true, Script: func() error {
		return r.WriteFile("/boot/initrd.img-"+newKernel, []byte("made anew"))
	}})
	stage, maintain := r.maintenance(wanting("", "microcode"))
	facts := r.succeeds(stage).Facts
	r.Expect(facts.Chores).To(ConsistOf(HaveField("Name", "microcode")))
	r.Expect(facts.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("though it had "+newKernel))))
	r.Expect(r.toTheEnd(maintain).Failure).To(BeNil())
	r.Expect([]any{r.Kernel(), r.Boots()}).To(HaveExactElements(pretend.FirstKernel, 2))
}

func TestKernelOfAnotherFlavourIsBootedIfTheJobHasInstalledIt(t *testing.T) {
	r := newRig(t, job.Worker)
	const realtime = "6.1.0-20-rt-generic"
	r.offerPackages(pretend.Apt, pretend.Offer{Name: "kernel-rt", Version: "20", Kernel: realtime})
	r.Expect(r.toTheEnd(r.stagedOS(wanting("", "kernel-rt"))).Failure).To(BeNil())
	r.Expect(r.Kernel()).To(Equal(realtime))
}
