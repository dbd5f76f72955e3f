//go:build e2e && e2efull

package certificates

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestExpiredNodeIsRecovered(t *testing.T) {
	s := newSite(t, "cp1")
	all := append([]string{kubelet}, leaves...)
	s.must(s.Script(s.ctx, "cp1", "mv /etc/kubernetes/manifests/*.yaml /root/"))
	s.Eventually(func() error {
		return s.Script(s.ctx, "cp1", "! pidof etcd kube-apiserver kube-controller-manager kube-scheduler")
	}).Should(Succeed())
	s.age("cp1", -day, all...)
	s.must(s.Script(s.ctx, "cp1", "mv /root/*.yaml /etc/kubernetes/manifests/"))
	s.Eventually(func() error { return s.Script(s.ctx, "cp1", "pidof etcd") }).Should(Succeed())
	s.must(s.Script(s.ctx, "cp1", "systemctl restart kubelet"))
	s.Expect(s.handshake("cp1", "kubernetes")).Error().To(HaveOccurred())

	s.inspect()
	s.awaitUpkeep()
	s.expectRenewed("cp1", all...)

	t.Log("The kubelet still rotates its certificate")
	target := func() (string, error) { return s.Exec(s.ctx, "cp1", "readlink", kubelet) }
	reissued, err := target()
	s.must(err)
	s.age("cp1", 10*day, kubelet)
	s.must(s.Script(s.ctx, "cp1", "systemctl restart kubelet"))
	s.Eventually(target).ShouldNot(Equal(reissued))
	s.expectRenewed("cp1", kubelet)
}
