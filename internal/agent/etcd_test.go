package agent_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	snapshotsDir = wire.StateDir + "/snapshots"
	oldEtcd      = "3.5.33-0"
	newEtcd      = "3.6.34-0"
)

var (
	peerBehind = pretend.EtcdPeer{Version: oldVersion}
	peerAhead  = pretend.EtcdPeer{Version: newVersion}
	peerDown   = pretend.EtcdPeer{Version: oldVersion, Down: true}
)

func warns(check string) OmegaMatcher {
	return HaveField("Facts.Warnings", ContainElement(HaveField("Check", check)))
}

func TestThePointOfNoReturnIsAnnouncedWhileStaging(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.Expect(r.succeeds(r.job(job.Stage)).Facts.Warnings).To(ConsistOf(And(
		HaveField("Check", job.EtcdPointOfNoReturn), HaveField("Message", ContainSubstring("from 3.5 to 3.6")))))
	r.target = "v1.33.5"
	r.Expect(r.succeeds(r.job(job.Stage)).Facts.Warnings).To(BeEmpty())
}

func TestWhichEtcdARollbackLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		peers  []pretend.EtcdPeer
		broken string
		want   string
	}{
		"a sole member that never served":    {nil, "etcd", oldEtcd},
		"a sole member that has served":      {nil, "kube-apiserver", newEtcd},
		"the first of three":                 {[]pretend.EtcdPeer{peerBehind, peerBehind}, "kube-apiserver", oldEtcd},
		"the second of three":                {[]pretend.EtcdPeer{peerAhead, peerBehind}, "kubelet", oldEtcd},
		"the last of three":                  {[]pretend.EtcdPeer{peerAhead, peerAhead}, "kube-apiserver", newEtcd},
		"the last of three, which never ran": {[]pretend.EtcdPeer{peerAhead, peerAhead}, "etcd", oldEtcd},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.ControlPlane)
			r.SetEtcdPeers(c.peers...)
			r.BreakVersion(c.broken, newVersion)
			j := r.staged()

			// A client writes whenever the agent does anything, so also between the snapshot and etcd's end.
			var acknowledged []string
			r.Intercept(func(op pretend.Operation) error {
				if value := fmt.Sprint(len(acknowledged)); op.InUnit && r.EtcdWrite(value) == nil {
					acknowledged = append(acknowledged, value)
				}
				return nil
			})
			journal := r.rollsBack(j, job.Unhealthy, c.broken+" does not work")
			r.Eventually(r.Busy).Should(BeFalse())

			r.Expect(r.EtcdVersion()).To(Equal(c.want))
			r.Expect(r.EtcdData()).To(And(Equal(acknowledged), Not(BeEmpty())))
			r.Expect(warns(job.EtcdKept).Match(journal)).To(Equal(c.want == newEtcd))
			r.Expect(r.list("/var/lib/etcd")).To(ConsistOf("member"))
			log, _ := r.console("logs")
			r.Expect(strings.Contains(log, "Restoring etcd's data")).To(Equal(c.peers == nil && c.broken == "etcd"))
		})
	}
}

func TestALateRollbackKeepsTheEtcdThatTheOthersHaveFollowed(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.SetEtcdPeers(peerBehind, peerBehind)
	r.succeeds(r.staged())
	r.SetEtcdPeers(peerAhead, peerAhead)
	r.rollsBackAtTheConsole()
	r.Expect(r.EtcdVersion()).To(Equal(newEtcd))
}

func TestNoMemberIsRestartedAtTheCostOfTheQuorum(t *testing.T) {
	t.Run("of three with one down", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(peerBehind, peerDown)
		r.failsHarmlessly(r.staged(), job.EtcdQuorumAtRisk, "needs 2 of its 3 members, and would have 1")
	})
	t.Run("of two", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(peerBehind)
		r.failsHarmlessly(r.staged(), job.EtcdQuorumAtRisk, "needs 2 of its 2 members")
	})
	t.Run("though five can spare two", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(peerBehind, peerBehind, peerBehind, peerDown)
		r.succeeds(r.staged())
	})
	t.Run("nor by a rollback, which does the rest and waits", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(peerBehind, peerBehind)
		j, gate := r.inMidUpgrade()
		r.SetEtcdPeers(peerBehind, peerDown)
		gate.Release()
		r.Eventually(func() (job.Journal, error) { return r.journal(j.ID) }).Should(And(
			HaveField("State", job.Running), HaveField("RollbackFailure", And(Not(BeNil()), HaveField("Reason", job.EtcdQuorumAtRisk)))))
		r.Expect(r.EtcdVersion()).To(Equal(newEtcd))
		r.isAtTheOldVersion()

		r.SetEtcdPeers(peerBehind, peerBehind)
		r.Expect(r.fails(j, job.EtcdQuorumAtRisk, "")).To(And(HaveField("RolledBack", true), HaveField("RollbackFailure", BeNil())))
		r.Expect(r.EtcdVersion()).To(Equal(oldEtcd))
	})
}

func TestASnapshotThatFailsItsChecksumStopsTheUpgrade(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.DamageSnapshots(true)
	r.failsHarmlessly(r.staged(), job.StepFailed, "does not match its checksum")
	r.Expect(r.list(snapshotsDir)).To(BeEmpty())
}

func TestRetriesLeaveABoundedNumberOfCopiesAndTheFirstSnapshot(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.FailKubeadm(pretend.AfterChange, pretend.Always)
	for attempt := range 5 {
		r.Expect(r.EtcdWrite(fmt.Sprint("before attempt ", attempt))).To(Succeed())
		r.rollsBack(r.staged(), job.KubeadmFailed, "")
	}
	r.Expect(r.KubeadmUpgrades()).To(HaveLen(25))
	r.Expect(r.list("/etc/kubernetes/tmp")).To(ConsistOf(HavePrefix("kubeadm-backup-etcd")))
	r.Expect(r.list(snapshotsDir)).To(ConsistOf("before-v1.34.3.db", "before-v1.34.3.retry.db"))
	r.Expect(r.ReadFile(snapshotsDir + "/before-v1.34.3.db")).To(And(ContainSubstring("attempt 0"), Not(ContainSubstring("attempt 1"))))
	r.Expect(r.ReadFile(snapshotsDir + "/before-v1.34.3.retry.db")).To(ContainSubstring("attempt 4"))

	r.FailKubeadm(pretend.AfterChange, 0)
	r.target = "v1.34.4"
	r.succeeds(r.staged())
	r.Expect(r.list(snapshotsDir)).To(ConsistOf("before-v1.34.4.db"))
}

func TestAnExternalEtcdIsLeftAlone(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "etcd: {external: {endpoints: ['https://etcd.invalid:2379']}}\n")
	r.BreakVersion("kubelet", newVersion)
	r.Expect(r.succeeds(r.job(job.Stage)).Facts.Warnings).To(BeEmpty())
	r.rollsBack(r.job(job.Upgrade), job.Unhealthy, "kubelet")
	r.Expect(r.list(snapshotsDir)).To(BeEmpty())
	r.Expect(r.list("/etc/kubernetes/manifests")).NotTo(ContainElement("etcd.yaml"))
}

func TestAColdCopyIsNeverRestoredOnceAnAPIServerIsBack(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	manifests := map[string][]byte{"/etc/kubernetes/manifests/etcd.yaml": nil, "/etc/kubernetes/manifests/kube-apiserver.yaml": nil}
	for name := range manifests {
		manifests[name], _ = r.ReadFile(name)
	}
	j := r.staged()
	var stopped atomic.Bool
	r.Intercept(func(op pretend.Operation) error {
		// The disk fails from the moment that the copy is whole.
		if op.InUnit && (stopped.Load() || len(r.list("/var/lib/etcd/.member.cold")) > 0) {
			stopped.Store(true)
			return pretend.ErrCrash
		}
		return nil
	})
	r.leave(j, stopped.Load)
	r.StopAgent()
	r.Intercept(nil)

	for name, content := range manifests {
		r.write(name, string(content))
	}
	r.Expect(r.Exec(t.Context(), []string{"systemctl", "restart", "kubelet"}, nil, nil, nil)).To(BeZero())
	r.Expect(r.EtcdWrite("after the repair by hand")).To(Succeed())
	r.rollsBackAtTheConsole()
	r.Expect(r.EtcdData()).To(ConsistOf("after the repair by hand"))
}

func TestKubeadmsCopiesInsideEtcdsDataGoToo(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.write("/var/lib/etcd/kubeadm-backup-etcd-2026-01-10-02-00-00/member/snap/db", "{}")
	r.succeeds(r.staged())
	r.Expect(r.list("/var/lib/etcd")).To(ConsistOf("member"))
}
