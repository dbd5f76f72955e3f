package agent_test

import (
	"crypto/x509"
	"encoding/base64"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// loaded are the certificates that a component reads.
var loaded = []string{
	"apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-client", "etcd-server", "etcd-peer",
	"controller-manager.conf", "scheduler.conf",
}

func keepCertificates(add, remove []string) job.Maintenance {
	return job.Maintenance{Certificates: &job.Certificates{RenewBeforeSeconds: int64(30 * day / time.Second), AddSANs: add, RemoveSANs: remove}}
}

// age has certificates end after that long, as they would have when the node last booted. No name stands for all.
func (r *rig) age(left time.Duration, names ...string) {
	r.t.Helper()
	r.Expect(r.ShortenCertificates(time.Now().Add(left), names...)).To(Succeed())
	r.Expect(r.Reboot()).To(Succeed())
	r.TakeEvents()
}

func (r *rig) certificate(name string) *x509.Certificate {
	r.t.Helper()
	certificate, err := r.Certificate(name)
	r.Expect(err).NotTo(HaveOccurred())
	return certificate
}

func (r *rig) usesWhatIsOnDisk() {
	r.t.Helper()
	for _, name := range loaded {
		r.Expect(r.certificate(name).Equal(r.LoadedCertificate(name))).To(BeTrue(), "%s is not the one in use", name)
	}
}

// maintain expects the chores by name, does them, and expects that none is left.
func (r *rig) maintain(m job.Maintenance, chores ...string) job.Journal {
	r.t.Helper()
	stage, maintain := r.maintenance(m)
	var names []string
	for _, chore := range r.succeeds(stage).Facts.Chores {
		names = append(names, chore.Name)
		r.Expect(chore.Disruptive).To(BeFalse())
	}
	if len(chores) > 0 {
		r.Expect(names).To(ConsistOf(chores))
	}
	journal := r.succeeds(maintain)
	stage, _ = r.maintenance(m)
	r.Expect(r.succeeds(stage).Facts.Chores).To(BeEmpty())
	return journal
}

// takeStops returns what has happened to the static pods, but for their starts, which come in any order.
func (r *rig) takeStops() (events []string) {
	for _, event := range r.TakeEvents() {
		if !strings.HasPrefix(event, "start ") {
			events = append(events, strings.Split(event, " within")[0])
		}
	}
	return events
}

func lastsAbout(period time.Duration) OmegaMatcher {
	return HaveField("NotAfter", BeTemporally("~", time.Now().Add(period), day))
}

func hasWarning(check, text string) OmegaMatcher {
	return ContainElement(And(HaveField("Check", check), HaveField("Message", ContainSubstring(text))))
}

func TestRenewalRestartsOnlyWhatReadsTheCertificate(t *testing.T) {
	for name, stops := range map[string][]string{
		"etcd-healthcheck-client": nil,
		"admin.conf":              {"stop kube-vip"},
		"scheduler.conf":          {"stop kube-scheduler"},
		"front-proxy-client":      {"stop kube-apiserver"},
		"apiserver":               {"stop kube-apiserver"},
		"etcd-peer":               {"stop kube-apiserver", "lead https://192.0.2.2:2379", "stop etcd"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "certificateValidityPeriod: 2400h").withPeers(oldVersion)
			r.write(vipPath, "metadata: {name: kube-vip, namespace: kube-system}\nspec: {containers: [{image: 'v:1'}], volumes: [{hostPath: {path: "+adminConf+"}}]}")
			r.age(10*day, name)
			r.LeadEtcd()
			old, other := r.certificate(name), r.certificate("controller-manager.conf")

			r.maintain(keepCertificates(nil, nil), name)
			r.Expect(r.takeStops()).To(Equal(stops))
			r.Expect(r.certificate(name)).To(And(lastsAbout(100*day), HaveField("DNSNames", old.DNSNames)))
			r.Expect(r.certificate("controller-manager.conf").Raw).To(Equal(other.Raw))
			r.usesWhatIsOnDisk()
		})
	}
}

func TestWhatCannotBeRenewedIsAWarningAndNoChore(t *testing.T) {
	for check, c := range map[string]struct {
		config  string
		prepare func(*rig)
		text    string
	}{
		job.ExternalAuthority:      {"", func(r *rig) { r.age(10*day, "scheduler.conf"); r.remove(pkiDir + "/ca.key") }, "scheduler.conf on "},
		job.AuthorityExpiring:      {"", func(r *rig) { r.age(10*day, "etcd-ca", "etcd-peer") }, "etcd-ca ends on"},
		job.CertificateUnreadable:  {"", func(r *rig) { r.write(pkiDir+"/etcd/healthcheck-client.crt", "") }, "holds no certificate"},
		job.CertificatesShortLived: {"certificateValidityPeriod: 480h", func(*rig) {}, "renewed 240h0m0s before"},
	} {
		t.Run(check, func(t *testing.T) {
			r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, c.config)
			c.prepare(r)
			stage, _ := r.maintenance(keepCertificates(nil, nil))
			r.Expect(r.succeeds(stage).Facts).To(And(HaveField("Chores", BeEmpty()), HaveField("Warnings", hasWarning(check, c.text))))
		})
	}
}

func TestFailedRenewalIsRolledBack(t *testing.T) {
	t.Run("before anything is written, if etcd cannot spare its member", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(pretend.EtcdPeer{Version: oldVersion}, pretend.EtcdPeer{Version: oldVersion, Down: true})
		r.age(10 * day)
		_, maintain := r.maintenance(keepCertificates(nil, nil))
		r.Expect(r.fails(maintain, job.EtcdQuorumAtRisk, "needs 2 of its 3").Changed).To(BeFalse())
	})
	t.Run("with no restart, if kubeadm renews nothing", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.age(10 * day)
		r.FailKubeadm(pretend.DoesNothing, pretend.Always)
		_, maintain := r.maintenance(keepCertificates(nil, nil))
		r.Expect(r.fails(maintain, job.KubeadmFailed, "has not renewed").RolledBack).To(BeTrue())
		r.Expect(r.takeStops()).To(BeEmpty())
	})
	t.Run("to the old certificates, but to none that has expired", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.age(10 * day)
		r.age(-day, "front-proxy-client", "admin.conf")
		r.Expect(r.RejectRenewed("scheduler.conf")).To(Succeed())
		_, maintain := r.maintenance(keepCertificates(nil, nil))
		r.Expect(r.fails(maintain, job.Unhealthy, "kube-scheduler").RolledBack).To(BeTrue())
		r.Expect([]any{r.certificate("scheduler.conf"), r.certificate("etcd-peer")}).To(HaveEach(lastsAbout(10 * day)))
		r.Expect([]any{r.certificate("front-proxy-client"), r.certificate("admin.conf")}).To(HaveEach(lastsAbout(year)))
		r.usesWhatIsOnDisk()
	})
}

func TestSANs(t *testing.T) {
	const config = "apiServer: {certSANs: [old.example, kept.example, 192.0.2.9]}"
	change := keepCertificates([]string{"new.example", "2001:DB8::0:1", "kept.example"},
		[]string{"OLD.example", "192.0.2.9", "absent.example", "kept.example", "node1", "cluster.invalid", "192.0.2.1", "kubernetes.default.svc.cluster.local"})
	changed := And(ContainElements("new.example", "2001:db8::1", "kept.example", "node1", "cluster.invalid", "192.0.2.1"), HaveLen(11))

	t.Run("change with no restart, and stay through an upgrade", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, config)
		old, key := r.certificate("apiserver"), r.read(pkiDir+"/apiserver.key")
		r.Expect(r.maintain(change, job.SANChore, job.SANChore, job.SANChore, job.SANChore).Facts.Certificates.APIServerSANs).To(changed)
		r.Expect(r.takeStops()).To(BeEmpty())
		r.usesWhatIsOnDisk()
		r.Expect(r.certificate("apiserver").CheckSignatureFrom(r.certificate("ca"))).To(Succeed())
		r.Expect(r.certificate("apiserver").NotAfter).To(Equal(old.NotAfter))
		r.Expect(r.read(pkiDir + "/apiserver.key")).To(Equal(key))
		r.Expect(r.succeeds(r.staged()).Facts.Certificates.APIServerSANs).To(changed)
	})
	t.Run("restart an API server that does not take them by itself", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, config)
		r.StopReloading()
		r.maintain(change)
		r.Expect(r.takeStops()).To(ConsistOf("stop kube-apiserver"))
		r.usesWhatIsOnDisk()
	})
	t.Run("go back from the console", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, config)
		r.maintain(change)
		_, code := r.console("rollback")
		r.Expect(code).To(BeZero())
		r.Expect(r.certificate("apiserver").DNSNames).To(ContainElement("old.example"))
	})
	t.Run("are only reported with an external authority", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, config)
		r.remove(pkiDir + "/ca.key")
		journal := r.maintain(change)
		r.Expect(journal.Facts.Warnings).To(hasWarning(job.ExternalAuthority, "SANs stay"))
		r.Expect(journal.Changed).To(BeFalse())
	})
}

func TestUpgradeRenewsOnlyWhatKubeadmHasLeft(t *testing.T) {
	for method, want := range map[job.Method]struct {
		renewals int
		stops    OmegaMatcher
	}{
		job.Stock:      {3, ConsistOf("stop kube-apiserver", "stop etcd")},
		job.OneRestart: {1, HaveLen(4)},
	} {
		t.Run(string(method), func(t *testing.T) {
			r := newRigAt(t, job.ControlPlane, oldVersion, "v1.33.5", "") // It has the same etcd.
			r.method = method
			r.age(10 * day)
			upgrade := r.staged()
			upgrade.Maintenance = keepCertificates([]string{"new.example"}, nil)
			facts := r.succeeds(upgrade).Facts.Certificates
			r.Expect(facts.Certificates).To(HaveEach(HaveField("NotAfter", BeTemporally(">", time.Now().Add(year-day)))))
			r.Expect(facts.APIServerSANs).To(ContainElement("new.example"))
			r.Expect(strings.Count(strings.Join(r.KubeadmCalls(), "\n"), "certs renew")).To(Equal(want.renewals))
			r.Expect(r.takeStops()).To(want.stops)
			r.usesWhatIsOnDisk()
		})
	}
}

func TestRecovery(t *testing.T) {
	expired, sound := pretend.EtcdPeer{Version: oldVersion, Expired: true}, pretend.EtcdPeer{Version: oldVersion}

	t.Run("of a single node, with the link by which its kubelet rotates", func(t *testing.T) {
		const current, dated = "/var/lib/kubelet/pki/kubelet-client-current.pem", "kubelet-client-2020.pem"
		r := newRig(t, job.ControlPlane)
		r.Expect(r.RenewKubeconfig(kubeletConf, longAgo)).To(Succeed())
		embedded := regexp.MustCompile(`client-certificate-data: (.*), client-key-data: ([^}]*)`).FindStringSubmatch(r.read(kubeletConf))
		certificate, _ := base64.StdEncoding.DecodeString(embedded[1])
		key, _ := base64.StdEncoding.DecodeString(embedded[2])
		r.write("/var/lib/kubelet/pki/"+dated, string(certificate)+string(key))
		r.Expect(os.Symlink(dated, r.Path(current))).To(Succeed())
		r.editManifest(kubeletConf, embedded[0], "client-certificate: "+current+", client-key: "+current)
		r.age(-day)
		r.Expect(r.ContainerOf("kube-apiserver")).To(BeEmpty())

		r.Expect(r.maintain(keepCertificates(nil, nil)).Facts.Warnings).To(BeEmpty())
		r.usesWhatIsOnDisk()
		r.Expect(r.certificate("kubelet.conf")).To(And(lastsAbout(year), HaveField("Subject.CommonName", "system:node:node1")))
		r.Expect(r.certificate("kubelet.conf").CheckSignatureFrom(r.certificate("ca"))).To(Succeed())
		r.Expect(os.Readlink(r.Path(current))).To(Equal(dated))
	})
	t.Run("of the first of three, which cannot serve yet", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(expired, expired)
		r.age(-day)
		r.Expect(r.maintain(keepCertificates(nil, nil)).Facts.Warnings).To(hasWarning(job.EtcdAwaitsPeers, "192.0.2.3:2380"))
		r.Expect(r.LoadedCertificate("etcd-peer")).To(lastsAbout(year))
		r.Expect(r.ContainerOf("kube-apiserver")).To(BeEmpty())
		r.succeeds(r.job(job.CleanUp))
		r.SetEtcdPeers(sound, expired)
		r.usesWhatIsOnDisk()
	})
	t.Run("of the second of three, which has to", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(sound, expired)
		r.Expect(r.RenewKubeconfig(kubeletConf, longAgo)).To(Succeed())
		r.age(-day)
		r.Expect(r.maintain(keepCertificates(nil, nil)).Facts.Warnings).To(BeEmpty())
		r.usesWhatIsOnDisk()
	})
	t.Run("restarts no member that the quorum still needs", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.SetEtcdPeers(sound, expired)
		r.age(10 * day)
		r.age(-day, "scheduler.conf")
		_, maintain := r.maintenance(keepCertificates(nil, nil))
		r.Expect(r.fails(maintain, job.EtcdQuorumAtRisk, "192.0.2.3").RolledBack).To(BeTrue())
		r.Expect(r.takeStops()).To(ConsistOf("stop kube-scheduler"))
		r.usesWhatIsOnDisk()
	})
}
