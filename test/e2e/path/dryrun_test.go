//go:build e2e && e2efull

package path

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
)

// nodeFingerprint prints a node's binaries and configuration, the processes that serve it, its images, and any of
// Kubernetes' binaries among the agent's files.
const nodeFingerprint = `set -e
find /usr/bin/kube* /etc/kubernetes /etc/systemd/system /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /var/lib/kubelet/pki -type f |
	sort | xargs sha256sum
find /etc/kubernetes /etc/systemd/system /usr/bin | sort
pgrep --list-name '^(kube|etcd|containerd$|inplace)'
ctr --namespace k8s.io images list --quiet | sort
find ` + wire.StateDir + ` -name 'kube*' 2>/dev/null || true`

func TestADryRunForetellsFourMinorsAndChangesNothing(t *testing.T) {
	s := newSite(t, 1)
	fingerprint := func() map[string]string {
		prints, err := s.Fingerprint(s.ctx)
		s.Expect(err).NotTo(HaveOccurred())
		for _, node := range []string{"cp1", "w1"} {
			prints[node], err = s.Exec(s.ctx, node, "sh", "-c", nodeFingerprint)
			s.Expect(err).NotTo(HaveOccurred())
			s.Expect(prints[node]).To(And(ContainSubstring("/usr/bin/kubelet"), ContainSubstring(" kube-proxy\n"), ContainSubstring("kube-proxy:"+v30)))
		}
		return prints
	}
	before := fingerprint()

	upgrade := s.submit("rehearsal", inplacev1.ClusterUpgradeSpec{Version: v34, DryRun: true})
	s.Expect(s.WaitForUpgrade(s.ctx, v34, t.Logf)).To(Succeed())
	s.Expect(theLab.Eventually(s.ctx, func(ctx context.Context) error {
		left, err := s.MachineUpgrades(ctx)
		if len(left) > 0 {
			return errors.Errorf("%d MachineUpgrades are left", len(left))
		}
		return err
	})).To(Succeed())
	for object, now := range fingerprint() {
		s.Expect(now).To(Equal(before[object]), object)
	}

	s.Expect(theLab.Client.Get(s.ctx, client.ObjectKeyFromObject(upgrade), upgrade)).To(Succeed())
	t.Logf("%+v", upgrade.Status)
	s.Expect(upgrade.Status.Hops).To(HaveExactElements(
		HaveField("To", v31), HaveField("To", v32), HaveField("To", v33), HaveField("Role", "Worker"), HaveField("To", v34), HaveField("Role", "Worker")))
	etcd := func(pointOfNoReturn bool) OmegaMatcher {
		return ContainElement(And(HaveField("Name", "etcd"), HaveField("PointOfNoReturn", pointOfNoReturn)))
	}
	s.Expect(upgrade.Status.Hops[0].Components).To(etcd(false))
	s.Expect(upgrade.Status.Hops[4].Components).To(etcd(true))
}
