//go:build e2e && e2efull

package release

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// A single node becomes its own management cluster, and the product lives a whole life on it. It has no policy,
// no SSH key and no sshd.
func TestClusterctlLifeCycleOnANodeThatManagesItself(t *testing.T) {
	cluster := createCluster(t, "edge", lab.OldVersion, func(o *lab.Objects) { o.Policy, o.Secret = nil, nil })
	s := newSite(t, cluster)
	output(t, s.onNode(t, "systemctl", "disable", "--now", "ssh.service"))
	step := func(name string, test func(*testing.T)) {
		if !t.Run(name, test) {
			t.FailNow()
		}
	}

	step("init", func(t *testing.T) {
		s.clusterctl(t, "init", "--core", "cluster-api:"+capiVersion(t), "--bootstrap", "kubeadm:"+capiVersion(t),
			"--control-plane", "kubeadm:"+capiVersion(t), "--runtime-extension", "inplace:"+firstRelease)
		s.issueCertificates(t)
		s.awaitProviders(t)
		s.expectInstalled(t, firstRelease)
	})
	step("move", func(t *testing.T) {
		cluster = s.moveHere(t, cluster)
		s.expectGuard(t, cluster, true)
	})
	// Before the node's upgrade, which restarts the API server and would hide a guard that did not come back.
	step("upgrade the provider", func(t *testing.T) {
		first := s.kubectl(t, "get", "validatingadmissionpolicy", "capi-inplace-guard", "-o", "jsonpath={.metadata.uid}")
		s.clusterctl(t, "upgrade", "apply", "--runtime-extension", "inplace:"+secondRelease)
		s.awaitProviders(t)
		s.expectInstalled(t, secondRelease)
		NewWithT(t).Expect(s.kubectl(t, "get", "validatingadmissionpolicy", "capi-inplace-guard", "-o", "jsonpath={.metadata.uid}")).NotTo(Equal(first))
		s.expectGuard(t, cluster, true)
	})
	step("the node upgrades itself", func(t *testing.T) {
		g := NewWithT(t)
		s.serveOfficialDownloads(t)
		upgradeInPlace(t, cluster)
		g.Expect(s.kubectl(t, "get", "--raw", "/version")).To(ContainSubstring(lab.NewVersion))
		g.Expect(agentsOn(t, cluster, siteNode)).To(ContainSubstring(checksum(t, theSupplies.path(secondRelease, "inplace-agent-linux-"+runtime.GOARCH))))
		t.Log(s.kubectl(t, "get", "pods", "-A"))
	})
	step("delete", func(t *testing.T) {
		g := NewWithT(t)
		s.awaitProviders(t)
		s.clusterctl(t, "delete", "--runtime-extension", "inplace")
		g.Expect(s.components(t)).To(BeEmpty())
		s.expectGuard(t, cluster, false)
		g.Expect(cluster.ClusterUpgrade(t.Context(), lab.NewVersion)).To(HaveField("Finalizers", BeEmpty()), "the record stays")
	})
	step("init again", func(t *testing.T) {
		s.clusterctl(t, "init", "--runtime-extension", "inplace:"+secondRelease)
		s.awaitProviders(t)
		s.expectInstalled(t, secondRelease)
		s.expectGuard(t, cluster, true)
	})
	step("delete everything", func(t *testing.T) {
		s.kubectl(t, "delete", "clusterupgrades,machineupgrades,upgradepolicies,releasecatalogs", "--all", "-A")
		s.clusterctl(t, "delete", "--runtime-extension", "inplace", "--include-crd", "--include-namespace")
		eventually(t, func(context.Context) error {
			if left := s.kubectl(t, "get", "crds,namespaces", "-l", ourComponents, "-o", "name"); left != "" {
				return errors.Errorf("still there: %s", left)
			}
			return nil
		})
		// Only now, since clusterctl leaves what is in the namespace to go with it.
		NewWithT(t).Expect(s.components(t)).To(BeEmpty())
		eventually(t, cluster.CheckSettled)
	})
}

const ourComponents = clusterv1.ProviderNameLabel + "=runtime-extension-inplace"

// components returns what is installed of the product, apart from its CRDs and its namespace.
func (s *site) components(t *testing.T) []string {
	t.Helper()
	const kinds = "validatingadmissionpolicies,validatingadmissionpolicybindings,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,deployments"
	return strings.Fields(s.kubectl(t, "get", kinds, "-A", "-l", ourComponents, "-o", "custom-columns=KIND:.kind", "--no-headers"))
}

func (s *site) expectInstalled(t *testing.T, version string) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(s.components(t)).To(ContainElements("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ClusterRoleBinding", "Deployment"))
	g.Expect(s.kubectl(t, "get", "namespace", lab.ManagerNamespace, "--show-labels")).To(ContainSubstring("pod-security.kubernetes.io/enforce=restricted"))
	g.Expect(s.kubectl(t, "exec", "-n", lab.ManagerNamespace, "deployment/capi-inplace-manager", "--", "/manager", "--version")).To(ContainSubstring(version))
}

// expectGuard labels the Cluster and tries to delete its Machine in a dry run. Then it takes the label away,
// which a guard with a frozen view of Clusters would not notice.
func (s *site) expectGuard(t *testing.T, cluster *lab.Cluster, installed bool) {
	t.Helper()
	machine, err := cluster.MachineOf(t.Context(), siteNode)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	allowed := func(ctx context.Context) error { return s.client.Delete(ctx, machine, client.DryRunAll) }
	refused := func(ctx context.Context) error {
		if err := allowed(ctx); err == nil || !strings.Contains(err.Error(), "is held for an in-place upgrade") {
			return errors.Errorf("the guard does not refuse the deletion; the answer is: %v", err)
		}
		return nil
	}

	s.kubectl(t, "label", "-n", cluster.Namespace, "cluster", cluster.Name, inplacev1.GuardLabel+"=true")
	if installed {
		eventually(t, refused)
	} else {
		eventually(t, allowed)
		NewWithT(t).Expect(theLab.Consistently(t.Context(), 3*time.Second, allowed)).To(Succeed())
	}
	s.kubectl(t, "label", "-n", cluster.Namespace, "cluster", cluster.Name, inplacev1.GuardLabel+"-")
	eventually(t, allowed)
}
