//go:build e2e && e2efull

package faults

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// Each fault is inflicted before the one before it is repaired, so that the upgrade never gets under way.
func TestWorkerThatFailsItsChecks(t *testing.T) {
	c := newChain(t, lab.ClusterSpec{Name: "checks", ControlPlanes: 1, Workers: 1})
	const network = "/etc/cni/net.d/10-lab.conflist"
	var repairKubelet lab.Repair

	c.then("a node that is not ready makes the upgrade wait", func(l *link) {
		l.must(l.Script(l.ctx, "w1", `mv "$1" /root/network`, network))
		l.Eventually(func() (node corev1.Node, _ error) {
			err := l.Workload.Get(l.ctx, client.ObjectKey{Name: "w1"}, &node)
			return node, err
		}, outage).Should(HaveField("Status.Conditions", ContainElement(And(HaveField("Type", corev1.NodeReady), HaveField("Status", corev1.ConditionFalse)))))
		l.request()
		l.until("it waits for w1", func() bool { return outcome.Of(l.clusterUpgrade()).Reason == "NodeUnhealthy" })
		l.also(l.clusterUpgrade().Status.Message).To(ContainSubstring("w1"))
		l.expectControlPlaneUntouched()
	})

	c.then("a removed flag and too little space block it together", func(l *link) {
		var err error
		repairKubelet, err = l.BreakKubelet(l.ctx, "w1")
		l.must(err)
		// There is room for the kubelet that judges, and not for the rest.
		l.must(l.LimitDisk(l.ctx, "w1", wire.StateDir, 300<<20))
		// The control plane has an admin.conf that is past its time, which must wait for its renewal too.
		l.must(l.Script(l.ctx, "cp1", `
			kubeadm kubeconfig user --client-name kubernetes-admin --org kubeadm:cluster-admins --validity-period 1s > /root/admin.conf
			sleep 2
			cp /root/admin.conf /etc/kubernetes/admin.conf`))
		// containerd notices a write, and not a file that is moved in.
		l.must(l.Script(l.ctx, "w1", `cat /root/network > "$1"`, network))

		l.expectFinding("w1", job.KubeletSettings, "kubelet "+lab.NewVersion+" rejects the flag "+lab.RemovedKubeletFlag+" in /etc/default/kubelet")
		l.also(l.expectFinding("w1", job.DiskSpace, wire.StateDir).Message).To(MatchRegexp(`has \d+ MiB free, and the upgrade needs about \d+ MiB`))
		l.until("cp1 is staged", func() bool { return l.machineUpgrade("cp1").Status.Phase == inplacev1.MachineUpgradeStaged })
		status := l.machineUpgrade("cp1").Status
		l.also(status.Warnings).To(haveWarning(string(job.CertificateExpired)))
		l.also(status.Forecast).To(ConsistOf(HaveField("Components", ContainElement(And(HaveField("Name", "etcd"), HaveField("PointOfNoReturn", true))))))
		l.logf("The forecast is %+v", status.Forecast)
		l.expectControlPlaneUntouched()
		l.also(l.Script(l.ctx, "cp1", "cmp /root/admin.conf /etc/kubernetes/admin.conf")).To(Succeed())
	})

	c.then("the flag alone still blocks it", func(l *link) {
		l.must(l.LimitDisk(l.ctx, "w1", wire.StateDir, roomyDisk))
		l.until("w1 has one finding", func() bool { return len(l.machineUpgrade("w1").Status.Findings) == 1 })
		l.expectFinding("w1", job.KubeletSettings, lab.RemovedKubeletFlag)
		l.expectControlPlaneUntouched()
	})

	c.then("after the repairs it succeeds", func(l *link) {
		l.must(repairKubelet(l.ctx))
		l.expectUpgraded()
		l.also(l.machineUpgrade("w1").Status.Findings).To(BeEmpty())
		l.also(l.Script(l.ctx, "cp1", "kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes")).To(Succeed())
	})
}

// expectFinding waits until the ClusterUpgrade shows what the node's agent has found.
func (l *link) expectFinding(node string, check job.Reason, words string) (found inplacev1.Finding) {
	l.t.Helper()
	l.until(node+" has the finding "+string(check), func() bool {
		findings, machine := l.clusterUpgrade().Status.Findings, "Machine/"+l.machineUpgrade(node).Spec.MachineName
		i := slices.IndexFunc(findings, func(f inplacev1.Finding) bool {
			return f.Check == string(check) && f.Object == machine && f.Severity == "Error" && strings.Contains(f.Message, words)
		})
		if i >= 0 {
			found = findings[i]
		}
		return i >= 0
	})
	l.logf("%s: %s", found.Check, found.Message)
	return found
}

func (l *link) expectControlPlaneUntouched() {
	l.t.Helper()
	l.expectUntouched("cp1")
	l.also(l.held()).To(BeFalse(), "the Cluster is held")
	l.also(l.checkClusterWide(l.ctx, lab.OldVersion)).To(Succeed())
}
