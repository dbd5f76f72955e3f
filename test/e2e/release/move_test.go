//go:build e2e && e2efull

package release

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// moveHere moves the site's own Cluster to it from the lab's management cluster, and returns it at its new home.
func (s *site) moveHere(t *testing.T, cluster *lab.Cluster) *lab.Cluster {
	t.Helper()
	g, ctx := NewWithT(t), within(t, 10*time.Minute)
	// clusterctl moves only kinds with this label, which it has not put on those that the lab installed.
	kubectl(t, theLab.Dir.Kubeconfig(), "label", "crds", "--all", "--overwrite", "clusterctl.cluster.x-k8s.io=")
	s.kubectl(t, "create", "-f", filepath.Join(checkout, "test/lab/infra/crd"))
	s.kubectl(t, "wait", "crds", "--all", "--for=condition=Established", "--timeout=5m")

	labCluster, labMachines := &labv1.LabCluster{}, &labv1.LabMachineList{}
	g.Expect(theLab.Client.Get(ctx, cluster.Key(""), labCluster)).To(Succeed())
	g.Expect(cluster.List(ctx, labMachines)).To(Succeed())
	s.clusterctl(t, "move", "-n", cluster.Namespace, "--kubeconfig", theLab.Dir.Kubeconfig(), "--to-kubeconfig", s.kubeconfig)
	g.Expect(kubectl(t, theLab.Dir.Kubeconfig(), "get", "clusters,machines", "-n", cluster.Namespace, "-o", "name")).To(BeEmpty())

	// A move drops status. A provider would write it again, but the lab's does not run at the site.
	restore := func(object client.Object, status any) {
		patch, err := json.Marshal(map[string]any{"status": status})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(s.client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
	}
	restore(labCluster, labCluster.Status)
	for _, machine := range labMachines.Items {
		restore(&machine, machine.Status)
	}

	moved := cluster.MovedTo(cluster)
	g.Expect(moved.WaitSettled(ctx)).To(Succeed())
	return moved
}
