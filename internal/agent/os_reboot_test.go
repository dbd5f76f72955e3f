package agent_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// toTheEnd delivers a job once. After a reboot the node has to take it up by itself.
func (r *rig) toTheEnd(j job.Job) (journal job.Journal) {
	r.t.Helper()
	r.submit(j)
	r.Eventually(func() job.State { journal, _ = r.journal(j.ID); return journal.State }).Should(BeElementOf(job.Succeeded, job.Failed))
	return journal
}

func (r *rig) failsForGood(j job.Job, reason job.Reason, message string) {
	r.t.Helper()
	journal := r.toTheEnd(j)
	r.Expect(journal.Failure).To(And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
	r.Expect(journal).To(And(HaveField("Changed", true), HaveField("Irreversible", true), HaveField("RolledBack", false)))
}

func TestNewKernelIsBooted(t *testing.T) {
	withEachManager(t, func(r *rig, manager pretend.PackageManager) {
		r.offerPackages(manager, kernelPackage)
		journal := r.toTheEnd(r.stagedOS(wanting(job.RebootIfNeeded, "kernel")))
		r.Expect(journal.Failure).To(BeNil())
		r.Expect(journal.Boot.Kernel).To(Equal(newKernel))
		r.Expect([]any{r.Kernel(), r.Boots()}).To(HaveExactElements(newKernel, 2))
	})
}

func TestPackageMayAskForAReboot(t *testing.T) {
	withEachManager(t, func(r *rig, manager pretend.PackageManager) {
		r.offerPackages(manager, pretend.Offer{Name: "libc", Version: "2", WantsReboot: true})
		r.Expect(r.toTheEnd(r.stagedOS(wanting("", "libc"))).Failure).To(BeNil())
		r.Expect([]any{r.Kernel(), r.Boots()}).To(HaveExactElements(pretend.FirstKernel, 2))
	})
}

func TestRebootNeverLeavesAWarningAndAChoreForLater(t *testing.T) {
	r := newRig(t, job.Worker)
	r.offerPackages(pretend.Apt, kernelPackage)
	journal := r.succeeds(r.stagedOS(wanting(job.RebootNever, "kernel")))
	r.Expect(journal.Facts.Warnings).To(ConsistOf(And(HaveField("Check", job.RebootRequired), HaveField("Message", ContainSubstring(newKernel)))))
	r.Expect(r.Boots()).To(Equal(1))
	stage, _ := r.maintenance(wanting(job.RebootIfNeeded, "kernel"))
	r.Expect(r.succeeds(stage).Facts.Chores).To(ConsistOf(job.Chore{Name: "reboot", From: pretend.FirstKernel, To: newKernel, Disruptive: true}))
}

func TestKernelWithoutInitramfsIsNotBooted(t *testing.T) {
	withEachManager(t, func(r *rig, manager pretend.PackageManager) {
		bare := kernelPackage
		bare.NoInitramfs = true
		r.offerPackages(manager, bare)
		wanted := wanting(job.RebootAlways, "kernel")
		r.failsForGood(r.stagedOS(wanted), job.InitramfsMissing, newKernel)
		r.write("/boot/initrd.img-"+newKernel, "")
		r.failsForGood(r.stagedOS(wanted), job.InitramfsMissing, newKernel)
		r.Expect(r.Boots()).To(Equal(1))

		r.write("/boot/initrd.img-"+newKernel, "made by hand")
		r.Expect(r.toTheEnd(r.stagedOS(wanted)).Failure).To(BeNil())
		r.Expect(r.Kernel()).To(Equal(newKernel))
	})
}

func TestRebootThatGoesWrongFailsTheJobAndIsNotRepeated(t *testing.T) {
	t.Parallel()
	for message, c := range map[string]struct {
		fault  pretend.BootFault
		reason job.Reason
		boots  int
	}{
		"rebooted into kernel " + pretend.FirstKernel: {pretend.BootsOldKernel, job.WrongKernel, 2},
		"has not reported":                            {pretend.KubeletStaysSilent, job.Unhealthy, 2},
		"block inhibitor":                             {pretend.RefusesReboot, job.RebootFailed, 1},
	} {
		t.Run(message, func(t *testing.T) {
			r := newRig(t, job.Worker)
			r.offerPackages(pretend.Apt, kernelPackage)
			r.SetBootFault(c.fault)
			r.failsForGood(r.stagedOS(wanting("", "kernel")), c.reason, message)
			r.Expect(r.Boots()).To(Equal(c.boots))
		})
	}
}

func TestControlPlaneNodeRebootsOnlyWithAQuorumAndHandsItsLeadershipOver(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	up, down := pretend.EtcdPeer{Version: oldVersion}, pretend.EtcdPeer{Version: oldVersion, Down: true}
	r.offerPackages(pretend.Apt, kernelPackage, pretend.Offer{Name: "slow", Version: "1", Script: func() error { r.SetEtcdPeers(up, down); return nil }})
	wanted := wanting("", "kernel", "slow")
	r.SetEtcdPeers(up, down)
	r.failsHarmlessly(r.stagedOS(wanted), job.EtcdQuorumAtRisk, "etcd needs 2")
	r.SetEtcdPeers(up, up)
	r.failsForGood(r.stagedOS(wanted), job.EtcdQuorumAtRisk, "etcd needs 2")
	r.Expect(r.Boots()).To(Equal(1))

	r.SetEtcdPeers(up, up)
	r.LeadEtcd()
	r.Expect(r.toTheEnd(r.stagedOS(wanted)).Failure).To(BeNil())
	r.Expect(r.TakeEvents()).To(ContainElement(HavePrefix("lead ")))
	r.Expect(r.Kernel()).To(Equal(newKernel))
}

func TestPackagesAndOneRebootSurviveAFaultAtEachPoint(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]error{"kill": pretend.ErrCrash, "power cut": pretend.ErrPowerCut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			point := 0
			for struck := true; struck && !t.Failed(); {
				point++
				t.Run(fmt.Sprint(point), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { struck = maintainDespite(t, fault, int32(point)) })
				})
			}
			NewWithT(t).Expect(point).To(BeNumerically(">", 30))
		})
	}
}

// maintainDespite has the fault strike at one of the job's operations that move it on, and reports whether there are
// so many.
func maintainDespite(t *testing.T, fault error, point int32) bool {
	r := &trial{rig: &rig{WithT: NewWithT(t), t: t, role: job.Worker, cluster: &pretend.MemoryCluster{}}}
	r.boot(false)
	r.deliverAgent()
	r.offerPackages(pretend.Apt, tool, library, kernelPackage)
	r.RefreshPackages()
	r.upgrade = job.Job{
		Format: job.Format, ID: "maintain", Kind: job.Maintain, NodeName: "node1", Role: job.Worker, Version: oldVersion,
		TimeoutSeconds: 60, Maintenance: wanting(job.RebootAlways, "tool", "kernel"),
	}
	var operations atomic.Int32
	r.Intercept(func(op pretend.Operation) error {
		if op.InUnit && (op.Name == "rename" || op.Name == "unpack" || op.Name == "configure") && operations.Add(1) == point {
			return fault
		}
		return nil
	})
	settle := func() { time.Sleep(time.Minute); r.awaitIdle() }
	r.startAndLeave()
	settle()
	struck, mostBoots := operations.Load() >= point, 2
	if struck && errors.Is(fault, pretend.ErrPowerCut) {
		mostBoots++
		r.Expect(r.PowerCut(pretend.LoseUnsynced)).To(Succeed())
		settle()
	}
	if journal := r.lastJournal(); !journal.Changed {
		r.startAndStay() // Until a job changes the node it may wait for whoever has asked for it.
		settle()
	}

	journal := r.lastJournal()
	r.Expect(journal.State).To(Equal(job.Succeeded), "%v %q", journal.Failure, journal.Log)
	r.Expect(r.PackageVersions()).To(Equal(map[string]string{"tool": tool.Version, "library": library.Version, "kernel": kernelPackage.Version}))
	r.Expect(r.Kernel()).To(Equal(newKernel))
	r.Expect(r.Boots()).To(BeNumerically("<=", mostBoots))
	return struck
}
