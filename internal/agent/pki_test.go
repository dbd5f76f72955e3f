package agent_test

import (
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const pkiDir = "/etc/kubernetes/pki"

func (r *rig) certificates() map[string]job.Certificate {
	r.t.Helper()
	found := map[string]job.Certificate{}
	for _, c := range r.succeeds(r.job(job.Inspect)).Facts.Certificates.Certificates {
		found[c.Name] = c
	}
	return found
}

func TestInspectReportsCertificates(t *testing.T) {
	t.Run("by kubeadm's names, with the API server's SANs", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "apiServer: {certSANs: [api.example, '2001:DB8::1']}")
		r.Expect(r.ShortenCertificates(longAgo, "etcd-healthcheck-client")).To(Succeed())
		found := r.certificates()
		r.Expect(found).To(And(HaveLen(13), Not(HaveKey("super-admin.conf")), HaveEach(HaveField("External", false))))
		r.Expect(found["etcd-healthcheck-client"]).To(Equal(job.Certificate{Name: "etcd-healthcheck-client", NotAfter: longAgo, Authority: "etcd-ca"}))
		r.Expect(found["ca"].Authority).To(BeEmpty())

		r.write("/etc/kubernetes/super-admin.conf", r.read(adminConf))
		r.Expect(r.certificates()).To(HaveKey("super-admin.conf"))
		r.Expect(r.succeeds(r.job(job.Stage)).Facts.Certificates.APIServerSANs).To(ContainElements("api.example", "2001:db8::1", "node1"))
	})
	t.Run("as external where their authority has no key", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.remove(pkiDir + "/front-proxy-ca.key")
		for name, c := range r.certificates() {
			r.Expect(c.External).To(Equal(name == "front-proxy-ca" || name == "front-proxy-client"), name)
		}
	})
	t.Run("but for those of an external etcd, and those that are damaged", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "etcd: {external: {endpoints: [https://etcd.invalid]}}")
		r.write("/etc/kubernetes/scheduler.conf", "{")
		r.Expect(r.certificates()).To(And(HaveLen(7), Not(HaveKey(ContainSubstring("etcd"))), Not(HaveKey("scheduler.conf"))))
	})
	t.Run("from the directory that the API server uses", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.ShortenCertificates(longAgo, "etcd-healthcheck-client")).To(Succeed())
		r.FreezeStaticPods()
		r.Expect(os.Rename(r.Path(pkiDir), r.Path("/pki"))).To(Succeed())
		r.editManifest(apiServerManifest, "[kube-apiserver,", "[kube-apiserver, --kubelet-client-certificate=/pki/apiserver-kubelet-client.crt,")
		r.Expect(r.certificates()).To(And(HaveLen(13), HaveKeyWithValue("etcd-healthcheck-client", HaveField("NotAfter", longAgo))))
	})
	t.Run("when all have expired and nothing runs", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.ShortenCertificates(longAgo)).To(Succeed())
		r.Expect(r.RenewKubeconfig(kubeletConf, longAgo)).To(Succeed())
		r.SetAPIAway(true)
		r.Expect(r.Exec(t.Context(), []string{"systemctl", "stop", "kubelet"}, nil, nil, nil)).To(BeZero())
		r.Expect(r.certificates()["apiserver"].NotAfter).To(BeTemporally("<", time.Now()))
		r.Expect(r.succeeds(r.job(job.Inspect)).Facts.Versions).To(And(HaveLen(6), HaveEach(oldVersion)))
	})
	t.Run("on no worker", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.Expect(r.succeeds(r.job(job.Inspect)).Facts.Certificates).To(BeNil())
	})
}
