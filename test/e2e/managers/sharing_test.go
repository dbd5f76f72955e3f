//go:build e2e && e2efull

package managers

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

func startManager(t *testing.T, name string, flags ...string) *process.Process {
	manager, err := theLab.StartAnotherManager(name, flags...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(manager.Kill)
	return manager
}

func TestEachManagerKeepsToItsOwnClusters(t *testing.T) {
	t.Parallel()
	blue, nobodys := newSite(t, "blue", inShard(shard)), newSite(t, "nobodys", inShard("green"))
	// Its policy lies outside the namespace of its manager, among those that serve the whole fleet.
	east := newSite(t, "east", func(o *lab.Objects) {
		o.Cluster.Labels["region"] = "east"
		o.Policy.ObjectMeta = metav1.ObjectMeta{Namespace: lab.ManagerNamespace, Name: "east"}
		o.Policy.Spec.ClusterSelector.MatchLabels = map[string]string{"region": "east"}
		o.Policy.Spec.Certificates = &inplacev1.CertificatePolicy{}
	})
	startManager(t, "east", "--namespace=east", "--leader-elect-resource-name=east")
	east.eventually(east.MachineOf).WithArguments("cp1").Should(HaveField("Annotations", HaveKey(inplacev1.CertificatesAnnotation)))

	for _, s := range []*site{nobodys, blue, east} {
		s.request()
	}
	blue.expectUpgradedOnce()
	east.expectUpgradedOnce()

	blue.Expect(blue.logOf("manager")).To(And(blue.inLog(), Not(east.inLog()), Not(nobodys.inLog())))
	east.Expect(east.logOf("east")).To(And(east.inLog(), Not(blue.inLog()), Not(nobodys.inLog())))
	var upgrades inplacev1.ClusterUpgradeList
	nobodys.Expect(nobodys.List(nobodys.ctx, &upgrades)).To(Succeed())
	nobodys.Expect(upgrades.Items).To(BeEmpty())
}

func TestAClusterChangesItsManagerInMidUpgrade(t *testing.T) {
	t.Parallel()
	s := newSite(t, "relabelled", inShard(shard))
	startManager(t, "red", "--watch-filter=red", "--leader-elect-resource-name=red")
	kubeadm := s.Host("cp1").HoldKubeadm()
	t.Cleanup(kubeadm.Release)
	s.request()
	s.eventually(kubeadm.Waiting).Should(BeTrue())

	relabel := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"`+clusterv1.WatchLabel+`": "red"}}}`))
	s.Expect(theLab.Client.Patch(s.ctx, s.Created.Cluster.DeepCopy(), relabel)).To(Succeed())
	kubeadm.Release()

	s.expectUpgradedOnce()
	s.Expect(s.logOf("red")).To(s.inLog())
}

func TestAStandbyTakesOverInMidUpgrade(t *testing.T) {
	t.Parallel()
	s := newSite(t, "west", nil)
	flags := []string{"--namespace=west", "--leader-elect-resource-name=west", "--leader-elect-lease-duration=1m", "--leader-elect-renew-deadline=50s"}
	leader := startManager(t, "leader", flags...)
	kubeadm := s.Host("cp1").HoldKubeadm()
	t.Cleanup(kubeadm.Release)
	s.request()
	s.eventually(kubeadm.Waiting).Should(BeTrue())

	startManager(t, "standby", flags...)
	s.eventually(s.logOf).WithArguments("standby").Should(MatchRegexp(`(?i)attempting to acquire leader lease`))
	s.Expect(s.logOf("standby")).NotTo(s.inLog())

	// The Cluster is held, a job runs on the node, and the Lease has to run out.
	leader.Kill()
	s.eventually(s.logOf).WithArguments("standby").Should(MatchRegexp(`(?i)successfully acquired lease`))
	kubeadm.Release()
	s.expectUpgradedOnce()
	s.Expect(s.logOf("standby")).To(s.inLog())
}
