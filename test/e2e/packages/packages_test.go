//go:build e2e && e2efull

// Package packages installs packages on real nodes, and has those reboot. A node's reboot ends its own init and
// nothing else, and the test then starts it again.
package packages

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
)

const version = lab.NewVersion

var (
	theLab *lab.Lab
	nodes  = []string{"cp1", "w1"}
)

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Versions: []string{version}}, func(l *lab.Lab) { theLab = l })
}

type site struct {
	*lab.Cluster
	*WithT
	t   *testing.T
	ctx context.Context
	// repository is the directory that the nodes' only source of packages serves.
	repository string
}

func TestPackageIsInstalledAndTheNodeRebootsAndReturns(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Minute)
	defer cancel()
	s := &site{WithT: NewWithT(t), t: t, ctx: ctx}
	s.SetDefaultEventuallyTimeout(5 * time.Minute)
	s.SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	var err error
	s.Cluster, err = theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: "packages", Name: "edge", Version: version, ControlPlanes: 1, Workers: 1})
	s.Expect(err).NotTo(HaveOccurred())
	before, err := s.Snapshot(ctx)
	s.Expect(err).NotTo(HaveOccurred())
	s.serveRepository()

	t.Log("By SSH, behind a lock")
	s.publish("1.0")
	s.sh("cp1", holdLock)
	s.request("by-ssh", "lab-tool")
	s.Eventually(func() string { return s.shown("cp1").Message }).Should(ContainSubstring("the package manager is locked"))
	s.sh("cp1", "rm /run/hold-lock")
	s.seeThrough("1.0")

	t.Log("By pod, over a configuration file that was edited")
	s.Expect(theLab.Client.Patch(ctx, s.Created.Policy, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"access": null}}`)))).To(Succeed())
	s.publish("2.0")
	s.sh("w1", "echo edited >/etc/lab-tool.conf")
	s.request("by-pod", "lab-tool=2.0")
	s.seeThrough("2.0")
	s.Expect(s.sh("w1", "cat /etc/lab-tool.conf")).To(Equal("edited"))
	s.Expect(s.sh("cp1", "cat /etc/lab-tool.conf")).To(Equal("2.0"))

	s.Expect(s.CheckNothingReplaced(ctx, before)).To(Succeed())
	s.Expect(s.Delete(ctx)).To(Succeed())
}

// holdLock has another apt keep the lock for as long as a file exists.
const holdLock = `touch /run/hold-lock
apt-get update --quiet
systemd-run --quiet apt-get install --yes --option 'DPkg::Pre-Invoke::=touch /run/locked; while test -e /run/hold-lock; do sleep 1; done; false' lab-tool
timeout 120 sh -c 'until test -e /run/locked; do sleep 1; done'`

// build makes a package with a configuration file, which asks for a reboot.
const build = `rm -rf /root/deb; mkdir -p /root/deb/p/DEBIAN /root/deb/p/etc; cd /root/deb; chmod 755 p/DEBIAN
printf 'Package: lab-tool\nVersion: %s\nArchitecture: all\nMaintainer: Lab <lab@example.com>\nDescription: For a test\n' "$1" >p/DEBIAN/control
echo "$1" >p/etc/lab-tool.conf
echo /etc/lab-tool.conf >p/DEBIAN/conffiles
printf '#!/bin/sh\ntouch /run/reboot-required\n' >p/DEBIAN/postinst; chmod 755 p/DEBIAN/postinst
dpkg-deb --build p "$1.deb"
cp p/DEBIAN/control Packages
printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n' "$1.deb" $(stat -c %s "$1.deb") $(sha256sum <"$1.deb" | cut -d' ' -f1) >>Packages`

func (s *site) serveRepository() {
	s.repository = s.t.TempDir()
	listener, err := net.Listen("tcp", node.Gateway+":0")
	s.Expect(err).NotTo(HaveOccurred())
	server := &http.Server{Handler: http.FileServer(http.Dir(s.repository)), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It serves until it is closed.
	s.t.Cleanup(func() { _ = server.Close() })
	for _, name := range nodes {
		s.Expect(s.WriteFile(s.ctx, name, "/etc/apt/sources.list", fmt.Sprintf("deb [trusted=yes] http://%s/ ./\n", listener.Addr()))).To(Succeed())
		// Otherwise a shutdown waits 90 seconds for an API server whose etcd has gone.
		s.sh(name, "echo DefaultTimeoutStopSec=10s >>/etc/systemd/system.conf; systemctl daemon-reload")
	}
}

func (s *site) publish(release string) {
	s.Expect(s.Script(s.ctx, "cp1", build, release)).To(Succeed())
	for _, name := range []string{release + ".deb", "Packages"} {
		content, err := s.ReadFile(s.ctx, "cp1", "/root/deb/"+name)
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(os.WriteFile(filepath.Join(s.repository, name), []byte(content), 0o600)).To(Succeed())
	}
}

func (s *site) request(name string, wanted inplacev1.Package) {
	catalog := &inplacev1.ReleaseCatalog{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "approved"}}
	_, err := controllerutil.CreateOrUpdate(s.ctx, theLab.Client, catalog, func() error {
		catalog.Spec.Releases = []inplacev1.Release{{Version: version, Software: inplacev1.Software{OS: &inplacev1.OperatingSystem{Packages: []inplacev1.Package{wanted}}}}}
		return nil
	})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(theLab.Client.Create(s.ctx, &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name},
		Spec:       inplacev1.ClusterUpgradeSpec{ClusterName: s.Name, Version: version},
	})).To(Succeed())
}

// seeThrough starts each node again when it has gone down, and expects all to end with the release.
func (s *site) seeThrough(release string) {
	for _, name := range nodes {
		oldBoot := s.node(name).Status.NodeInfo.BootID
		s.Eventually(func() outcome.Outcome { return s.shown(name) }).Should(HaveField("Reason", "Rebooting"))
		s.Expect(s.AwaitShutdown(s.ctx, name)).To(Succeed())
		s.t.Log(name, "has shut down")
		s.Consistently(func() outcome.Outcome { return s.shown(name) }, 6*time.Second, time.Second).Should(HaveField("Reason", "Rebooting"))
		if name != "cp1" {
			s.Expect(s.node(name).Spec.Unschedulable).To(BeTrue())
		}
		s.Expect(s.Reboot(s.ctx, name)).To(Succeed())
		s.Eventually(func() outcome.Outcome { return s.shown(name) }).Should(HaveField("Succeeded", true))
		s.t.Log(s.shown(name).Message)

		returned := s.node(name)
		s.Expect(returned.Status.NodeInfo.BootID).To(And(Equal(s.sh(name, "cat /proc/sys/kernel/random/boot_id")), Not(Equal(oldBoot))))
		s.Expect(returned.Spec.Unschedulable).To(BeFalse())
		s.Expect(s.sh(name, `dpkg-query --show --showformat='${db:Status-Status} ${Version}' lab-tool`)).To(Equal("installed " + release))
	}
	s.Expect(s.WaitForUpgrade(s.ctx, version, s.t.Logf)).To(Succeed())
	s.Expect(s.CheckNoMarks(s.ctx)).To(Succeed())
}

// shown returns what the node's MachineUpgrade of the newest ClusterUpgrade says.
func (s *site) shown(name string) outcome.Outcome {
	owner, err := s.ClusterUpgrade(s.ctx, version)
	s.Expect(err).NotTo(HaveOccurred())
	upgrades, err := s.MachineUpgrades(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	for _, upgrade := range upgrades {
		if upgrade.Spec.NodeName == name && metav1.IsControlledBy(&upgrade, owner) {
			s.Expect(upgrade.Status.Phase).NotTo(Equal(inplacev1.MachineUpgradeFailed), "%s %q", outcome.Of(&upgrade).Message, upgrade.Status.Log)
			return outcome.Of(&upgrade)
		}
	}
	return outcome.Outcome{Message: outcome.Of(owner).Message}
}

func (s *site) node(name string) *corev1.Node {
	found := &corev1.Node{}
	s.Eventually(func() error { return s.Workload.Get(s.ctx, client.ObjectKey{Name: name}, found) }).Should(Succeed())
	return found
}

func (s *site) sh(name, script string) string {
	s.t.Helper()
	out, err := s.Exec(s.ctx, name, "sh", "-ec", script)
	s.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(out)
}
