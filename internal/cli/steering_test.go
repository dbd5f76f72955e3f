package cli_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// waitingFor is prod's upgrade between the control plane's hop and the workers'.
func waitingFor(reason, message string) *inplacev1.ClusterUpgrade {
	u := running()
	u.Status.Phase, u.Status.Message, u.Status.Progress, u.Status.ExpectedAt = inplacev1.ClusterUpgradeWaiting, message, "2/3", metav1.Time{}
	u.Status.Hops[0].Remaining, u.Status.Hops[0].HandedBack = 0, true
	outcome.Working(reason, message, 0).SetConditions(u)
	return u
}

func awaitingApproval() *inplacev1.ClusterUpgrade {
	return waitingFor("AwaitingApproval", "MachineDeployment/prod-md: has Machine/worker left, and waits for approval.")
}

func (r *rig) putMachines(cluster string, names ...string) {
	for _, name := range names {
		m := &clusterv1.Machine{TypeMeta: metav1.TypeMeta{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine"}, ObjectMeta: meta(name)}
		m.Labels = map[string]string{clusterv1.ClusterNameLabel: cluster}
		r.put(m)
	}
}

func TestApprove(t *testing.T) {
	r := newRig(t)
	r.putMachines("prod", "cp-a", "cp-b", "worker")
	r.putMachines("dev", "stranger")
	r.run(1, "approve prod")
	r.run(2, "approve nowhere")

	r.put(running())
	r.run(1, "approve prod")
	r.run(2, "approve prod worker stranger prod-md@v1.35.0")
	r.run(0, "approve prod Machine/worker worker", "approve prod worker", "approve prod prod-md KubeadmControlPlane/prod-cp@v1.34.3 v1.34")

	suspended := awaitingApproval()
	suspended.Spec.Suspend = true
	r.put(suspended)
	r.run(0, "__complete approve prod worker <TAB>", "approve prod")

	namesakes := awaitingApproval()
	namesakes.Status.Hops[0].Pool = "KubeadmControlPlane/prod-md"
	r.put(namesakes)
	r.run(0, "approve prod")

	unplanned := running()
	unplanned.Status = inplacev1.ClusterUpgradeStatus{}
	r.put(unplanned)
	r.run(1, "approve prod worker")
	r.golden()
}

func TestApproveKeepsWhatAnotherWritesMeanwhile(t *testing.T) {
	r := newRig(t)
	r.put(awaitingApproval())
	other := awaitingApproval()
	other.Spec.Approved = []string{"worker"}
	r.locked(func() { r.rival = r.convert(other) })
	r.run(0, "approve prod")
	r.Expect(r.run(0, "status prod -o json")).To(MatchRegexp(`"approved": \[\s+"worker",\s+"prod-md@v1.34.3"\s+\]`))

	successor := awaitingApproval()
	successor.UID = "successor"
	r.locked(func() { r.rival = r.convert(successor) })
	r.run(1, "approve prod prod-md")
	r.Expect(r.run(0, "status prod -o json")).NotTo(ContainSubstring("approved"))
}

func TestSuspendAndResume(t *testing.T) {
	r := newRig(t)
	r.run(1, "suspend prod", "resume prod")
	r.midHop(running())
	r.run(0, "resume prod", "suspend prod", "resume prod", "suspend prod", "cancel prod")

	r.put(prod(), running(), machine("cp-b", "Succeeded"), machine("worker", "Upgrading"), machine("worker-2", "Draining"), machine("worker-3", "Verifying"))
	r.run(0, "suspend prod", "cancel prod")

	r.put(running())
	r.refuse("GET machineupgrades", forbidden("not yours"))
	r.run(0, "suspend prod", "suspend prod")

	fromGit := running()
	fromGit.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "kustomize-controller", Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:suspend":{}}}`),
	}}
	fromGit.Spec.Suspend = true
	r.put(fromGit)
	r.run(1, "resume prod")
	r.run(0, "resume prod --force")
	r.golden()
}

func TestIgnoringWindowsAndApprovingAhead(t *testing.T) {
	r := newRig(t)
	r.plans(inplacev1.ClusterUpgradeStatus{Version: "v1.34.3", Hops: running().Status.Hops})
	r.putMachines("prod", "worker")
	r.run(2, "upgrade prod --to v1.34.3 -yd --approve prod-dm")
	r.run(0, "upgrade prod --to v1.34.3 -yd --approve prod-cp,worker --ignore-windows")

	r.put(running())
	r.run(0, "ignore-windows prod", "ignore-windows prod", "ignore-windows prod --undo", "upgrade prod --to v1.34.3 -d --approve prod-md --ignore-windows")
	r.golden("! Dry run: Waiting for the manager.\n", "")
}
