package upkeep

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const running = "v1.34.3"

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// site has the Machines cp1 and cp2 and the workers w1 and w2, with nothing due.
type site struct {
	capi.Parts
	catalog *inplacev1.ReleaseCatalog
	policy  inplacev1.CertificatePolicy
}

func newSite() *site {
	software := inplacev1.Software{Runc: &inplacev1.Program{Version: "1.3.0"}}
	current := func(name string, owner metav1.Object) metav1.ObjectMeta {
		meta := metav1.ObjectMeta{Name: name, UID: types.UID(name), Annotations: map[string]string{inplacev1.SoftwareAnnotation: machineupgrades.SoftwareSet(software)}}
		if owner != nil {
			meta.OwnerReferences = []metav1.OwnerReference{{UID: owner.GetUID(), Controller: new(true)}}
		}
		return meta
	}
	s := &site{catalog: &inplacev1.ReleaseCatalog{Spec: inplacev1.ReleaseCatalogSpec{Releases: []inplacev1.Release{{Version: running, Software: software}}}}}
	s.ControlPlane = &controlplanev1.KubeadmControlPlane{ObjectMeta: current("cp", nil), Spec: controlplanev1.KubeadmControlPlaneSpec{Version: running}}
	s.Sets = []*clusterv1.MachineSet{{ObjectMeta: current("w", nil)}}
	s.Sets[0].Spec.Template.Spec.Version = running
	for _, owner := range []metav1.Object{s.ControlPlane, s.Sets[0]} {
		for _, n := range []string{"1", "2"} {
			s.Machines = append(s.Machines, &clusterv1.Machine{
				ObjectMeta: current(owner.GetName()+n, owner), Spec: clusterv1.MachineSpec{Version: running},
				Status: clusterv1.MachineStatus{NodeInfo: &corev1.NodeSystemInfo{KubeletVersion: running}},
			})
		}
	}
	s.expireIn("cp1", 300)
	s.expireIn("cp2", 300)
	return s
}

func (s *site) machine(name string) *clusterv1.Machine { return s.Snapshot().Machine(name) }

func (s *site) expireIn(name string, days int) {
	s.machine(name).Annotations[inplacev1.CertificatesAnnotation] = certificates.NewRecord(job.CertificateFacts{Certificates: []job.Certificate{
		{Name: "ca", NotAfter: now.AddDate(9, 0, 0)}, {Name: "apiserver", Authority: "ca", NotAfter: now.AddDate(0, 0, days)},
	}}).String()
}

func (s *site) join(name string) *clusterv1.Machine {
	delete(s.machine(name).Annotations, inplacev1.SoftwareAnnotation)
	return s.machine(name)
}

func TestWhatIsRequestedUnasked(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*site)
		want   string
	}{
		{"nothing", func(*site) {}, ""},
		{"a renewal for any node", func(s *site) { s.expireIn("cp2", 10) }, "Certificates [] []"},
		{"or a name", func(s *site) { s.policy.APIServerSANs = []inplacev1.SAN{"api.example"} }, "Certificates [] []"},
		{"but not in a control plane that is between versions", func(s *site) {
			s.expireIn("cp2", 10)
			s.machine("cp1").Status.NodeInfo.KubeletVersion = "v1.34.4"
		}, ""},
		{"software for a Machine that has joined", func(s *site) { s.join("w2") }, "Software [MachineSet/w] []"},
		{"once it has a Node", func(s *site) { s.join("w2").Status.NodeInfo = nil }, "joining"},
		{"and the pool's version", func(s *site) { s.join("w2").Status.NodeInfo.KubeletVersion = "v1.33.4" }, ""},
		{"whatever the other workers have", func(s *site) {
			s.join("w1").Status.NodeInfo.KubeletVersion = "v1.33.4"
			s.join("w2")
		}, "Software [MachineSet/w] [w1]"},
		{"but not the software of a catalog that has changed", func(s *site) {
			s.join("w2")
			s.catalog.Spec.Releases[0].Runc = &inplacev1.Program{Version: "1.3.1"}
		}, ""},
		{"nor in a pool that never had any", func(s *site) {
			s.join("w2")
			s.Sets[0].Annotations = nil
		}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, got := newSite(), ""
			test.change(s)
			n, found := certificatesDue(s.Snapshot(), s.catalog, certificates.Want(s.policy, s.ControlPlane), now)
			joining := false
			if !found {
				n, found, joining = softwareDue(s.Snapshot(), s.catalog)
			}
			if found {
				got = fmt.Sprint(n.spec.Only, " ", n.spec.Pools, " ", n.spec.Skip)
			} else if joining {
				got = "joining"
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
