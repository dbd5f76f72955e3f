//go:build e2e && e2efull

package certificates

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestThreeNodesAreRenewedAndRenamed(t *testing.T) {
	s := newSite(t, "cp1", "cp2", "cp3")
	api, err := s.StartAPIProbe(s.ctx)
	s.must(err)

	t.Log("Certificates that end in ten days are renewed")
	due := map[string][]string{"cp1": leaves, "cp2": {apiServer, scheduler}, "cp3": {etcdPeer, admin}}
	etcd, untouched := map[string]string{}, s.read("cp3", apiServer)
	for node, files := range due {
		s.age(node, 10*day, files...)
		etcd[node] = s.processes(node, "etcd")
	}
	s.inspect()
	s.awaitUpkeep()
	for node, files := range due {
		s.expectRenewed(node, files...)
		s.Expect(s.processes(node, "etcd") == etcd[node]).To(Equal(node == "cp2"), "whether etcd on %s has kept running", node)
	}
	s.Expect(s.read("cp3", apiServer)).To(Equal(untouched))

	t.Log("A SAN is added with no restart, and outlasts a renewal by kubeadm")
	const name = "api.example.com"
	server := s.processes("cp1", "kube-apiserver")
	s.patch(s.Created.Policy, `{"spec": {"certificates": {"apiServerSANs": [%q]}}}`, name)
	s.awaitUpkeep()
	s.expectSAN(name, true)
	s.must(s.Script(s.ctx, "cp2", "kubeadm certs renew apiserver"))
	s.Expect(s.certificate("cp2", apiServer).DNSNames).To(ContainElement(name))

	t.Log("It is removed")
	s.patch(s.Created.Policy, `{"spec": {"certificates": {"apiServerSANs": null}}}`)
	s.awaitUpkeep()
	s.expectSAN(name, false)
	s.Expect(s.processes("cp1", "kube-apiserver")).To(Equal(server))

	record := api.Stop()
	t.Log(record.Summary())
	s.Expect(record.Failed().String()).To(BeEmpty(), "requests failed")
}

func (s *site) expectSAN(name string, present bool) {
	s.t.Helper()
	verifies, listed, mentioned := Succeed(), ContainElement(name), ContainSubstring(name)
	if !present {
		verifies, listed, mentioned = MatchError(ContainSubstring("not "+name)), Not(listed), Not(mentioned)
	}
	for _, node := range s.nodes {
		_, err := s.handshake(node, name)
		s.Expect(err).To(verifies, node)
		s.Expect(s.handshake(node, "kubernetes.default.svc")).NotTo(BeNil())

		config := &bootstrapv1.KubeadmConfig{}
		s.must(theLab.Client.Get(s.ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.machine(node).Spec.Bootstrap.ConfigRef.Name}, config))
		s.Expect(config.Spec.ClusterConfiguration.APIServer.CertSANs).To(listed, "the KubeadmConfig of %s", node)
	}
	kcp, configMap := &controlplanev1.KubeadmControlPlane{}, &corev1.ConfigMap{}
	s.must(theLab.Client.Get(s.ctx, s.Key("-cp"), kcp))
	s.Expect(kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.CertSANs).To(listed)
	s.must(s.Workload.Get(s.ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, configMap))
	s.Expect(configMap.Data["ClusterConfiguration"]).To(mentioned)
}
