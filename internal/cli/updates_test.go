package cli_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestStatusShowsUpdates(t *testing.T) {
	r := newRig(t)
	member := func(name string) metav1.ObjectMeta {
		m := meta(name)
		m.Labels = map[string]string{clusterv1.ClusterNameLabel: "prod"}
		return m
	}
	cluster := prod()
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "prod-cp"}
	cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterAvailableCondition, Status: metav1.ConditionTrue}}
	workers := &clusterv1.MachineDeployment{TypeMeta: metav1.TypeMeta{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineDeployment"}, ObjectMeta: member("prod-md-0")}
	workers.Spec.Template.Spec.Version = "v1.33.1"
	catalog := &inplacev1.ReleaseCatalog{TypeMeta: ours("ReleaseCatalog"), ObjectMeta: meta("approved"), Spec: inplacev1.ReleaseCatalogSpec{
		Releases: []inplacev1.Release{{Version: "v1.33.4"}, {Version: "v1.34.3"}},
		Updates:  []inplacev1.UpdateRule{{From: "1.33.*", To: "v1.33.4", Automatic: inplacev1.AutomaticControlPlaneAndWorkers}, {From: "1.33.2", To: "v1.34.3"}},
	}}
	catalog.Namespace = "capi-inplace-system"
	r.put(cluster, workers, catalog, &controlplanev1.KubeadmControlPlane{
		TypeMeta: metav1.TypeMeta{APIVersion: controlplanev1.GroupVersion.String(), Kind: "KubeadmControlPlane"}, ObjectMeta: member("prod-cp"),
		Spec: controlplanev1.KubeadmControlPlaneSpec{Version: "v1.33.2", Replicas: new(int32(0))},
	})
	r.run(0, "status")

	policy := &inplacev1.UpgradePolicy{TypeMeta: ours("UpgradePolicy"), ObjectMeta: meta("automatic"), Spec: inplacev1.UpgradePolicySpec{AutoUpdate: true}}
	r.put(policy)
	r.run(0, "status -A", "status other")

	policy.Spec.Windows = []inplacev1.Window{{Schedule: "0 2 29 2 *", Duration: metav1.Duration{Duration: time.Hour}}}
	r.put(policy)
	r.run(0, "status prod -o json")

	// What is under way is no longer on offer.
	catalog.Spec.Updates = append(catalog.Spec.Updates, inplacev1.UpdateRule{From: "\x1b[2Jlatest", To: "v1.34.3"})
	r.put(catalog, running())
	r.run(0, "status prod")

	r.refuse("GET machines", forbidden("not for you"))
	r.run(0, "status prod")
	r.golden()
}
