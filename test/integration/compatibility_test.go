package integration

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	clusterctlconfig "sigs.k8s.io/cluster-api/cmd/clusterctl/config"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// It restarts the manager, and so runs alone.
func TestTheManagerStopsAtAnOldClusterAPIAndWarnsOfANewOne(t *testing.T) {
	c, scheme := withoutNodes(t), runtime.NewScheme()
	inventory := &apiextensionsv1.CustomResourceDefinition{}
	c.must(yaml.Unmarshal(clusterctlconfig.ClusterctlAPIManifest, inventory))
	c.must(rig.Client.Create(c.ctx, inventory))
	c.must(clusterctlv1.AddToScheme(scheme))
	clusterctl, err := client.New(rig.Config, client.Options{Scheme: scheme})
	c.must(err)
	core := &clusterctlv1.Provider{
		ObjectMeta:   metav1.ObjectMeta{Namespace: lab.ManagerNamespace, Name: "cluster-api"},
		ProviderName: "cluster-api", Type: string(clusterctlv1.CoreProviderType), Version: "v1.11.3",
	}
	c.eventually(func() error { return clusterctl.Create(c.ctx, core) }) // Until the kind is served.

	said, err := exec.CommandContext(c.ctx, rig.Dir.Binary("manager"), "--kubeconfig="+rig.Dir.Kubeconfig(), "--health-addr=0", "--diagnostics-address=0").CombinedOutput()
	if err == nil || !strings.Contains(string(said), "cluster-api is at v1.11.3, and the manager needs Cluster API v1.12 or later") {
		t.Errorf("the manager ended with %v:\n%s", err, said)
	}

	c.must(clusterctl.Patch(c.ctx, core, mergePatch(`{"version": "v1.99.0"}`)))
	rig.KillManager()
	c.until("the manager has warned, and started", func() bool {
		log, err := os.ReadFile(rig.ManagerLog())
		c.must(err)
		_, since, _ := strings.Cut(string(log), "cluster-api is at v1.99.0, which is newer")
		return strings.Contains(since, "Starting workers")
	})
}
