//go:build e2e && e2efull

package faults

import (
	"fmt"
	"net/http"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	// crampedDisk has room for the agent, its records and a snapshot of etcd, but not for the node's three binaries.
	crampedDisk = 100 << 20
	roomyDisk   = 2 << 30
)

func TestInterruptedNode(t *testing.T) {
	c := newChain(t, lab.ClusterSpec{Name: "interrupt", ControlPlanes: 1})

	c.then("rebooted half-way, it finishes by itself", func(l *link) {
		const bootID = "/proc/sys/kernel/random/boot_id"
		firstBoot, err := l.ReadFile(l.ctx, "cp1", bootID)
		l.must(err)
		l.request()
		l.catchMidway("cp1")
		l.must(l.Reboot(l.ctx, "cp1"))
		l.Expect(l.ReadFile(l.ctx, "cp1", bootID)).NotTo(Equal(firstBoot))

		// A manager that got through would start the job again, which must not be needed.
		reconnect := l.inflicted(l.CutSSH(l.ctx, "cp1"))
		l.until("the job ends", func() bool { return l.journal("cp1").State != job.Running })
		reconnect()
		l.expectUpgraded()
		l.also(l.journal("cp1").Resumed).To(Equal(1))
	})

	c.then("the console rolls it back with nobody connected", func(l *link) {
		l.rollBackAtTheConsole("cp1")
		l.also(l.CheckRunningWithEtcdOf(l.ctx, "cp1", lab.OldVersion, lab.NewVersion)).To(Succeed())
	})

	c.then("a full disk stalls the staging", func(l *link) {
		l.must(l.LimitDisk(l.ctx, "cp1", wire.StateDir, crampedDisk))
		l.requestAgain()
		l.expectFinding("cp1", job.DiskSpace, wire.StateDir)
		l.ignore(inplacev1.DiskSpaceCheck)
		l.expectFinding("cp1", job.DiskFull, wire.StateDir)
		l.expectDiskFull(l.expectStalled("cp1").Reason)
		l.also(l.held()).To(BeFalse(), "the Cluster is held")
	})

	c.then("a full disk fails the backup, before anything has changed", func(l *link) {
		l.must(l.LimitDisk(l.ctx, "cp1", wire.StateDir, l.sizeOfNewBinaries()+crampedDisk))
		status, shown := l.expectFailed("cp1")
		l.expectDiskFull(shown.Reason)
		l.also(status).To(And(HaveField("Step", "Backup"), HaveField("NodeChanged", false)))
		l.also(l.Script(l.ctx, "cp1", `test ! -e "$1/backup.new"`, wire.StateDir)).To(Succeed(), "half a backup was left")
	})

	c.then("with room a retry succeeds, though the agent is killed half-way", func(l *link) {
		l.must(l.LimitDisk(l.ctx, "cp1", wire.StateDir, roomyDisk))
		l.retry("cp1")
		l.catchMidway("cp1")
		l.signalAgent("cp1", "KILL")
		l.expectUpgraded()
		l.also(l.journal("cp1").Resumed).To(Equal(1))
	})
}

// expectDiskFull expects a message that says where room is needed, and a node that runs what it did.
func (l *link) expectDiskFull(reason string) {
	l.t.Helper()
	l.also(reason).To(BeEquivalentTo(job.DiskFull))
	l.also(l.clusterUpgrade().Status.Message).To(ContainSubstring(wire.StateDir))
	l.also(l.CheckInstalled(l.ctx, "cp1", lab.OldVersion)).To(Succeed())
	l.also(l.CheckRunningWithEtcdOf(l.ctx, "cp1", lab.OldVersion, lab.NewVersion)).To(Succeed())
}

func (l *link) sizeOfNewBinaries() (size int64) {
	l.t.Helper()
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		response, err := http.Head(fmt.Sprintf("%s/%s/bin/linux/%s/%s", theLab.Mirror.URL, lab.NewVersion, runtime.GOARCH, name))
		l.must(err)
		l.must(response.Body.Close())
		size += response.ContentLength
	}
	return size
}
