//go:build e2e && e2efull

package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
)

const (
	sitePassword = `c0rrect 'horse' $battery`
	siteToken    = "t0ken-of-the-mirror"
)

// siteSSHScript gives a node the users and the sshd of a site. Its arguments are the password, the key that
// may log in, the certificate authority, and the host's certificate.
const siteSSHScript = `
for user in alice pam; do
	useradd --create-home --shell /bin/bash $user
	printf '%s:%s\n' $user "$1" | chpasswd
	echo "$user ALL=(ALL) ALL" >/etc/sudoers.d/$user
done
echo 'echo Welcome; printf "no newline" >&2; set -x' >/home/alice/.bashrc
cd /etc/ssh
echo "$2" >>authorized_keys
echo "$3" >authority.pub
echo "$4" >host-cert.pub
cat >sshd_config.d/00-site.conf <<END
Port 22
Port 2222
PermitRootLogin prohibit-password
PasswordAuthentication yes
KbdInteractiveAuthentication yes
TrustedUserCAKeys /etc/ssh/authority.pub
HostCertificate /etc/ssh/host-cert.pub
END
printf 'Match User alice\nKbdInteractiveAuthentication no\nMatch User pam\nPasswordAuthentication no\n' >>sshd_config
systemctl restart ssh`

// packagedKubeletScript moves the kubelet to /usr/local/bin, as a deb of the version in its argument.
const packagedKubeletScript = `
cd "$(mktemp -d -p /var/tmp)"
install -D -g adm -m 750 /usr/bin/kubelet deb/usr/local/bin/kubelet
install -d -m 755 deb/DEBIAN
printf 'Package: kubelet\nVersion: %s-1.1\nArchitecture: all\nMaintainer: Site\nDescription: kubelet\n' "$1" >deb/DEBIAN/control
dpkg-deb -Znone --build deb kubelet.deb
dpkg --install kubelet.deb
sed -i s,/usr/bin/kubelet,/usr/local/bin/kubelet, /etc/systemd/system/kubelet.service.d/10-kubeadm.conf
systemctl daemon-reload
systemctl restart kubelet`

// peakMemoryScript waits for an agent to run a job, and prints the most KiB that it held.
// The pattern is anchored because systemd-run has the same words among its arguments.
const peakMemoryScript = `
until pid=$(pgrep --oldest --full '^/var/lib/inplace-agent/agents/[0-9a-f]+ run '); do sleep 0.05; done
while line=$(grep VmHWM /proc/$pid/status); do set -- $line; sleep 0.05; done
echo "$2"`

// TestHostsAsSitesHaveThem drives the transport and the jobs directly, against real OpenSSH, sudo and dpkg.
func TestHostsAsSitesHaveThem(t *testing.T) {
	s := newSite(t)
	cp1, w1 := s.address["cp1"], s.address["w1"]
	listed := []gossh.PublicKey{s.hostKey["cp1"]}
	byPassword := func(user, password string) ssh.Host {
		return ssh.Host{Address: cp1 + ":22", User: user, Password: password, HostKeys: listed}
	}
	byKey := func(user string, signer gossh.Signer) ssh.Host {
		return ssh.Host{Address: cp1 + ":22", User: user, Signer: signer, HostKeys: listed}
	}
	byKnownHosts := func(address, file string) ssh.Host {
		return ssh.Host{Address: address, User: "root", Signer: s.key, KnownHosts: []byte(file)}
	}
	certified, err := gossh.NewCertSigner(s.certify(s.stranger.PublicKey(), gossh.UserCert, node.SSHUser), s.stranger)
	s.Expect(err).NotTo(HaveOccurred())
	hashed := s.sh("cp1", `echo "[$1]:2222 $(cat /etc/ssh/ssh_host_rsa_key.pub)" >/tmp/known; ssh-keygen -H -f /tmp/known >&2; cat /tmp/known`, cp1)
	s.Expect(hashed).To(HavePrefix("|1|"))
	authority := "@cert-authority 10.77.* " + authorized(s.authority.PublicKey()) + "\n"
	bastion := &ssh.Host{Address: w1 + ":2222", User: "pam", Password: sitePassword, KnownHosts: []byte(knownhosts.Line([]string{w1 + ":2222"}, s.hostKey["w1"]))}

	for name, c := range map[string]struct {
		config  ssh.Config
		refusal transport.Reason
	}{
		"root":                               {config: ssh.Config{Host: byKey("root", s.key)}},
		"a password and sudo, noisy shell":   {config: ssh.Config{Host: byPassword("alice", sitePassword), SudoPassword: sitePassword}},
		"keyboard-interactive":               {config: ssh.Config{Host: byPassword("pam", sitePassword), SudoPassword: sitePassword}},
		"a password that sudo does not want": {config: ssh.Config{Host: byKey(node.SSHUser, s.key), SudoPassword: sitePassword}},
		"a certificate":                      {config: ssh.Config{Host: byKey(node.SSHUser, certified)}},
		"hashed known_hosts, another port":   {config: ssh.Config{Host: byKnownHosts(cp1+":2222", hashed)}},
		"a host certificate":                 {config: ssh.Config{Host: byKnownHosts(cp1+":22", authority)}},
		"a bastion":                          {config: ssh.Config{Host: byKey("root", s.key), Bastion: bastion}},

		"a wrong password":              {ssh.Config{Host: byPassword("alice", "wrong")}, transport.LoginRefused},
		"a wrong password for sudo":     {ssh.Config{Host: byKey("alice", s.key), SudoPassword: "wrong"}, transport.LoginRefused},
		"no password for sudo":          {ssh.Config{Host: byKey("alice", s.key)}, transport.LoginRefused},
		"a key without its certificate": {ssh.Config{Host: byKey(node.SSHUser, s.stranger)}, transport.LoginRefused},
		"a revoked host":                {ssh.Config{Host: byKnownHosts(cp1+":22", authority+"@revoked * "+authorized(listed[0]))}, transport.HostKeyMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			journal, err := s.run(c.config, s.job(job.Inspect))
			if c.refusal != "" {
				g.Expect(err).To(HaveField("Reason", c.refusal), "%v", err)
				t.Log(err)
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(journal).To(HaveField("Facts.Versions", HaveEach(lab.OldVersion)))
		})
	}

	s.upgradePackagedKubelet(ssh.Config{Host: byPassword("alice", sitePassword), SudoPassword: sitePassword, Bastion: bastion, Pool: ssh.NewPool()})
}

func (s *site) upgradePackagedKubelet(config ssh.Config) {
	succeeds := func(kind job.Kind) *job.Facts {
		s.t.Helper()
		journal, err := s.run(config, s.job(kind))
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(journal.Failure).To(BeNil(), strings.Join(journal.Log, "\n"))
		return journal.Facts
	}
	s.sh("cp1", packagedKubeletScript, strings.TrimPrefix(lab.OldVersion, "v"))

	s.t.Log("A read-only directory of binaries blocks staging")
	s.sh("cp1", "mount --bind -o ro /usr/local/bin /usr/local/bin")
	s.Expect(s.run(config, s.job(job.Stage))).To(HaveField("Failure.Message", ContainSubstring("/usr/local/bin cannot be written to")))
	s.sh("cp1", "umount /usr/local/bin")

	s.t.Log("Staging warns until the package is held")
	peak := make(chan string, 1)
	go func() {
		out, _ := s.cluster.Exec(s.ctx, "cp1", "sh", "-ec", peakMemoryScript) // Without output, the check below fails.
		peak <- strings.TrimSpace(out)
	}()
	etcd := HaveField("Check", job.EtcdPointOfNoReturn)
	s.Expect(succeeds(job.Stage).Warnings).To(ConsistOf(etcd, HaveField("Message", ContainSubstring("apt-mark hold kubelet"))))
	kib, err := strconv.Atoi(<-peak)
	s.Expect(err).NotTo(HaveOccurred())
	s.t.Logf("The agent's peak memory while staging is %d MiB", kib>>10)
	s.Expect(kib).To(BeNumerically("<", 50<<10))
	s.sh("cp1", "apt-mark hold kubelet")
	s.Expect(succeeds(job.Stage).Warnings).To(ConsistOf(etcd))

	s.t.Log("The upgrade replaces the package's file and says so")
	facts := succeeds(job.Upgrade)
	s.Expect(facts.Warnings).To(ConsistOf(HaveField("Check", job.PackageDatabaseBehind)))
	s.Expect(s.cluster.CheckRunning(s.ctx, "cp1", lab.NewVersion)).To(Succeed())
	s.Expect(s.sh("cp1", "stat -c '%U:%G %a' /usr/local/bin/kubelet; /usr/local/bin/kubelet --version")).To(Equal("root:adm 750\nKubernetes " + lab.NewVersion))

	s.t.Log("The clean-up keeps kubeadm's real backups, and removes older ones by the same names")
	backups := s.sh("cp1", "find /etc/kubernetes/tmp -mindepth 1 -maxdepth 1 -not -empty | sort")
	s.Expect(backups).To(ContainSubstring("kubeadm-backup-manifests"))
	s.t.Log(backups)
	s.sh("cp1", `for dir; do older=$(echo $dir | sed 's/[0-9]\{4\}/1999/'); mkdir $older; touch $older/file; touch -d 1999-01-01 $older; done`, strings.Fields(backups)...)
	succeeds(job.CleanUp)
	s.Expect(s.sh("cp1", "find /etc/kubernetes/tmp -mindepth 1 -maxdepth 1 | sort")).To(Equal(backups))
	s.Expect(strings.Fields(s.sh("cp1", "ls /var/lib/inplace-agent"))).To(ConsistOf("admission.lock", "agents", "backup", "inplace-agent", "jobs", "snapshots", "work.lock"))
	s.Expect(s.sh("cp1", `find /etc/systemd /usr/bin /usr/local/bin -name '*inplace*'; ls -A /run/inplace-agent`)).To(BeEmpty())

	records := s.sh("cp1", "journalctl --no-pager --all; cat /var/lib/inplace-agent/jobs/*/*")
	s.Expect(strings.Contains(records, "COMMAND=")).To(BeTrue(), "sudo's log is among what is searched")
	for _, secret := range []string{"c0rrect", siteToken} {
		s.Expect(strings.Contains(records, secret)).To(BeFalse(), "%s is on the node", secret)
	}
}

// site is a cluster of two nodes with their own users, certificate authority and mirror.
type site struct {
	*WithT
	t       *testing.T
	ctx     context.Context
	cluster *lab.Cluster

	key, stranger, authority gossh.Signer
	address                  map[string]string
	hostKey                  map[string]gossh.PublicKey
	source                   job.Source
	jobs                     int
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{WithT: NewWithT(t), t: t, cluster: createCluster(t, 1, 1), address: map[string]string{}, hostKey: map[string]gossh.PublicKey{}}
	s.ctx = within(t, 15*time.Minute)
	s.key, s.stranger, s.authority = s.newSigner(), s.newSigner(), s.newSigner()
	for _, name := range []string{"cp1", "w1"} {
		machine, err := s.cluster.MachineOf(s.ctx, name)
		s.Expect(err).NotTo(HaveOccurred())
		for _, address := range machine.Status.Addresses {
			if net.ParseIP(address.Address) != nil {
				s.address[name] = address.Address
			}
		}
		s.hostKey[name], _, _, _, err = gossh.ParseAuthorizedKey([]byte(s.sh(name, "cat /etc/ssh/ssh_host_ed25519_key.pub")))
		s.Expect(err).NotTo(HaveOccurred())
		s.sh(name, siteSSHScript, sitePassword, authorized(s.key.PublicKey()), authorized(s.authority.PublicKey()),
			authorized(s.certify(s.hostKey[name], gossh.HostCert, s.address[name])))
	}
	s.startMirror()
	return s
}

// startMirror puts TLS and a token in front of the lab's mirror.
func (s *site) startMirror() {
	upstream, err := url.Parse(theLab.Mirror.URL)
	s.Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	listener, err := net.Listen("tcp", node.Gateway+":0")
	s.Expect(err).NotTo(HaveOccurred())
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.Header.Get("Authorization") != "Bearer "+siteToken {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			proxy.ServeHTTP(w, request)
		}),
	}}
	server.StartTLS()
	s.t.Cleanup(server.Close)

	name := server.Certificate().DNSNames[0]
	s.sh("cp1", `echo "$1 $2" >>/etc/hosts`, node.Gateway, name)
	s.source = job.Source{
		URL:         strings.Replace(server.URL, node.Gateway, name, 1),
		CABundle:    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		Credentials: job.Credentials{Token: siteToken},
	}
}

func (s *site) sh(nodeName, script string, args ...string) string {
	s.t.Helper()
	out, err := s.cluster.Exec(s.ctx, nodeName, append([]string{"sh", "-ec", script, "sh"}, args...)...)
	s.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(out)
}

// job returns a job for cp1 with a new ID.
func (s *site) job(kind job.Kind) job.Job {
	s.jobs++
	return job.Job{
		Format: job.Format, ID: fmt.Sprint("site-", s.jobs), Kind: kind, NodeName: "cp1", Role: job.ControlPlane,
		Version: lab.NewVersion, TimeoutSeconds: 600, Source: s.source, Kubeadm: job.Kubeadm{Apply: true},
	}
}

func (s *site) run(config ssh.Config, j job.Job) (job.Journal, error) {
	config.Agents = transport.Agents(filepath.Dir(theLab.Dir.Binary("inplace-agent")))
	return ssh.New(config).Run(s.ctx, j, nil)
}

func (s *site) newSigner() gossh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	s.Expect(err).NotTo(HaveOccurred())
	signer, err := gossh.NewSignerFromKey(key)
	s.Expect(err).NotTo(HaveOccurred())
	return signer
}

func (s *site) certify(key gossh.PublicKey, kind uint32, principal string) *gossh.Certificate {
	certificate := &gossh.Certificate{Key: key, CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: gossh.CertTimeInfinity}
	s.Expect(certificate.SignCert(rand.Reader, s.authority)).To(Succeed())
	return certificate
}

func authorized(key gossh.PublicKey) string {
	return strings.TrimSpace(string(gossh.MarshalAuthorizedKey(key)))
}
