package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// twoMinors is a dry run's result.
func twoMinors() inplacev1.ClusterUpgradeStatus {
	hop := func(pool, role, from, to string, machines []string, components ...inplacev1.Component) inplacev1.Hop {
		components = append([]inplacev1.Component{{Name: "kubeadm", From: from, To: to}, {Name: "kubelet", From: from, To: to}}, components...)
		n := int32(len(machines))
		return inplacev1.Hop{Pool: pool, Role: role, From: from, To: to, Machines: machines, Remaining: n, Drains: n, Components: components}
	}
	var workers []string
	for i := range 10 {
		workers = append(workers, fmt.Sprintf("w%d", i))
	}
	return inplacev1.ClusterUpgradeStatus{
		Version: "v1.34.3", Estimate: &metav1.Duration{Duration: 320 * time.Second},
		Hops: []inplacev1.Hop{
			hop("KubeadmControlPlane/prod-cp", "ControlPlane", "v1.32.3", "v1.33.4", []string{"cp-a"}, inplacev1.Component{Name: "etcd", From: "3.5.16", To: "3.5.21"}),
			hop("KubeadmControlPlane/prod-cp", "ControlPlane", "v1.33.4", "v1.34.3", []string{"cp-a"}, inplacev1.Component{Name: "etcd", From: "3.5.21", To: "3.6.5", PointOfNoReturn: true}),
			hop("MachineDeployment/prod-md", "Worker", "v1.32.3", "v1.34.3", workers),
			{Pool: "MachineDeployment/prod-empty", Role: "Worker", From: "v1.32.3", To: "v1.34.3"},
		},
		Findings: []inplacev1.Finding{{Severity: "Warning", Check: "PoolFrozen", Object: "MachineDeployment/prod-md", Message: "cannot scale up meanwhile."}},
	}
}

func blockedBy(severity string) inplacev1.ClusterUpgradeStatus {
	return inplacev1.ClusterUpgradeStatus{Version: "v1.34.3", Findings: []inplacev1.Finding{
		{Severity: severity, Check: "NodeUnhealthy", Object: "Machine/w1", Message: "is not Ready. Repair it."},
	}}
}

func TestPlan(t *testing.T) {
	r := newRig(t)
	r.plans(twoMinors())
	r.run(0,
		"plan prod --to 1.34",
		"plan prod --to 1.34.3 --via 1.33.4 --pools a,b,a --skip w1 --ignore-checks DiskSpace --policy slow --templates a=new --allow-downgrade -o wide",
		"plan prod --to v1.34.3 -o json",
		"plan prod --to v1.34.3 -o yaml")
	r.plans(inplacev1.ClusterUpgradeStatus{Version: "v1.34.3"})
	r.run(0, "plan prod --to v1.34.3", "plan prod --to v1.34.3 -o json")
	r.golden()
}

func TestPlanIsBlockedByAnythingButAWarning(t *testing.T) {
	r := newRig(t)
	for _, severity := range []string{"Error", "Wait", "FromALaterManager"} {
		r.plans(blockedBy(severity))
		r.run(1, "plan prod --to v1.34.3")
	}
	r.run(1, "plan prod --to v1.34.3 -o json")
	r.golden()
}

func TestPlanRefusesBadInput(t *testing.T) {
	r := newRig(t)
	r.run(2,
		"plan", "plan prod", "plan --to v1.34.3", "plan prod dev --to v1.34.3", "plan prod --to latest", "plan prod --to v1.34.3 --via soon",
		"plan prod --to v1.34.3 -o xml", "plan prod --to v1.34.3 --fast", "plan prod --to v1.34.3 --ignore-checks VersionSkew",
		"plan prod --to v1.34.3 --pools=", "plan prod --to v1.34.3 --objects-only --templates a=new",
		"plan dev --to v1.34.3", "plan edge/prod --to v1.34.3", "plan prod --to v1.34.3 --context nowhere", "pln")
	r.golden()
}

func TestPlanWithoutADryRun(t *testing.T) {
	r := newRig(t)
	r.patience = time.Second
	r.run(2, "plan prod --to v1.34.3")

	r.patience = time.Minute
	r.plans(inplacev1.ClusterUpgradeStatus{Phase: inplacev1.ClusterUpgradeCancelled, FinishedAt: ago(0), Message: "The Cluster is being deleted."})
	r.run(2, "plan prod --to v1.34.3")
	r.plans(running().Status)
	r.run(2, "plan prod --to v1.34.3")
	r.refuse("POST clusterupgrades", forbidden("only reading is allowed"))
	r.run(2, "plan prod --to v1.34.3")
	r.golden()
}

func TestPlanDeletesItsRecordWhenInterrupted(t *testing.T) {
	r := newRig(t)
	r.plans(inplacev1.ClusterUpgradeStatus{Phase: inplacev1.ClusterUpgradeStaging, Message: "Checking Machine/w1."})
	plan := r.start("plan prod --to v1.34.3")
	plan.await("Checking")
	plan.interrupt()
	plan.end(130)
	r.golden()
}

func TestPlanDeletesItsRecordWhenNobodyReads(t *testing.T) {
	r := newSerialRig(t) // Another test's child could hold the pipe open.
	r.plans(twoMinors())
	reader, writer, err := os.Pipe()
	r.Expect(err).NotTo(HaveOccurred())
	defer writer.Close()
	r.Expect(reader.Close()).To(Succeed())

	plan := exec.CommandContext(t.Context(), os.Args[0], "plan", "prod", "--to", "v1.34.3", "--kubeconfig", r.kubeconfig)
	plan.Env, plan.Stdout, plan.Stderr = append(os.Environ(), asProgram+"=clusterctl-inplace"), writer, writer
	r.Expect(plan.Run()).NotTo(Succeed())
	var writes []string
	r.locked(func() { writes = r.writes })
	r.Expect(writes).To(HaveExactElements(HavePrefix("POST"), HavePrefix("DELETE")))
}

// What these plans hold is tested with package offline.
func TestPlanFromObjectsIsTheSameWhereverTheyComeFrom(t *testing.T) {
	r := newRig(t)
	r.putSavedObjects()
	hops := func(line string) []any {
		var plan struct{ Hops []any }
		r.Expect(json.Unmarshal([]byte(r.run(0, line)), &plan)).To(Succeed())
		return plan.Hops
	}
	const request = "plan --to 1.34 -o json "
	fetched := hops(request + "edge -n edge-sites --objects-only")
	r.Expect(fetched).To(ContainElement(And(HaveKeyWithValue("pool", "edge-cp"), HaveKeyWithValue("role", "ControlPlane"), HaveKeyWithValue("to", "v1.31.4"))))
	r.Expect(r.transcript.String()).NotTo(ContainSubstring("# POST"))

	r.Expect(os.WriteFile(r.kubeconfig, []byte("not a kubeconfig"), 0o600)).To(Succeed())
	saved, err := os.ReadFile(savedObjects)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(hops(request + "-f " + savedObjects)).To(Equal(fetched))
	r.Expect(hops(request + "edge -f - -f " + savedObjects + " < " + string(saved))).To(Equal(fetched))

	r.run(1, "plan --to v1.29.1 -f "+savedObjects)
	r.run(2, request+"-f missing.yaml", request+"-f - < {", request+"dev -f "+savedObjects, request+"-n other -f "+savedObjects)
}
