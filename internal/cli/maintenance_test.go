package cli_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func certified(name string, all ...job.Certificate) *clusterv1.Machine {
	m := &clusterv1.Machine{TypeMeta: metav1.TypeMeta{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine"}, ObjectMeta: meta(name)}
	m.Labels, m.Spec.ClusterName = map[string]string{clusterv1.MachineControlPlaneLabel: ""}, "prod"
	if len(all) > 0 {
		record := certificates.Record{Format: 1, CertificateFacts: job.CertificateFacts{Certificates: all}}
		m.Annotations = map[string]string{inplacev1.CertificatesAnnotation: record.String()}
	}
	return m
}

func TestCertificates(t *testing.T) {
	r := newRig(t)
	r.run(0, "certificates", "certificates -o json")
	r.run(2, "certificates dev")

	valid := func(name, authority string, days int) job.Certificate {
		return job.Certificate{Name: name, Authority: authority, NotAfter: now.AddDate(0, 0, days), External: authority == "etcd-ca"}
	}
	worker, elsewhere := certified("worker"), certified("dev-cp", valid(hostile, "ca", 40))
	worker.Labels, elsewhere.Namespace, elsewhere.Spec.ClusterName = nil, "lab", "dev"
	r.put(worker, elsewhere, certified("cp-c"),
		certified("cp-a", valid("ca", "", 3000), valid("apiserver", "ca", 10), valid("admin.conf", "ca", -1)),
		certified("cp-b", valid("etcd-ca", "", 200), valid("etcd-peer", "etcd-ca", 100)))
	r.run(0, "certificates prod", "certificates -A", "certificates prod -o yaml")
	r.golden()
}

func TestRequestsThatChangeNoVersion(t *testing.T) {
	r := newRig(t)
	r.run(2, "plan prod --only kernel", "plan prod --only software", "plan prod --only certificates --pools prod-cp",
		"upgrade prod --only software --to v1.33.4 --via v1.32.3", "plan prod --only certificates")

	cluster := prod()
	cluster.Spec.ControlPlaneRef.Name = "prod-cp"
	r.put(cluster, &controlplanev1.KubeadmControlPlane{
		TypeMeta:   metav1.TypeMeta{APIVersion: controlplanev1.GroupVersion.String(), Kind: "KubeadmControlPlane"},
		ObjectMeta: meta("prod-cp"), Spec: controlplanev1.KubeadmControlPlaneSpec{Version: "v1.33.4"},
	})
	planned := func(drains int32, components ...inplacev1.Component) inplacev1.ClusterUpgradeStatus {
		return inplacev1.ClusterUpgradeStatus{Version: "v1.33.4", Estimate: &metav1.Duration{Duration: time.Minute}, Hops: []inplacev1.Hop{{
			Pool: "KubeadmControlPlane/prod-cp", Role: "ControlPlane", From: "v1.33.4", To: "v1.33.4", Machines: []string{"cp-a"}, Drains: drains, Components: components,
		}}}
	}
	r.plans(planned(1, inplacev1.Component{Name: "coredns", From: "v1.12.0", To: "v1.12.1"}, inplacev1.Component{Name: "crictl", To: "1.33.0"}, inplacev1.Component{Name: "reboot"}))
	r.run(0, "plan prod --to v1.33.4")
	r.plans(inplacev1.ClusterUpgradeStatus{Version: "v1.33.4"})
	r.run(0, "upgrade prod --only software --to v1.33.4", "plan prod --only certificates -o json")

	renewal := running()
	renewal.ObjectMeta, renewal.Spec.Version, renewal.Spec.Only = meta("prod-v1.33.4"), "v1.33.4", inplacev1.ScopeCertificates
	renewal.Status = planned(0, inplacev1.Component{Name: "apiserver", From: "2026-03-24", To: "2027-03-14"})
	r.plans(renewal.Status)
	r.run(0, "upgrade prod --only certificates --detach < y", "upgrade prod --only certificates --detach")
	r.run(1, "upgrade prod --to v1.33.4 --yes")
	r.put(ended(renewal, inplacev1.ClusterUpgradeSucceeded))
	r.run(0, "status prod --watch", "history")
	r.golden()
}
