package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli"
)

func run(program string, args ...string) (string, error) {
	var out strings.Builder
	cmd := cli.New(program)
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.Execute()
	return out.String(), err
}

// useCluster makes handler the API server of the current kubeconfig, whose namespace is "edge".
func useCluster(t *testing.T, handler http.Handler) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	NewWithT(t).Expect(os.WriteFile(path, fmt.Appendf(nil, `
current-context: edge
clusters: [{name: test, cluster: {server: %q}}]
contexts:
- {name: edge, context: {cluster: test, namespace: edge}}
- {name: core, context: {cluster: test, namespace: core}}
`, server.URL), 0o600)).To(Succeed())
	t.Setenv("KUBECONFIG", path)
}

func serving(upgrades ...inplacev1.ClusterUpgrade) http.Handler {
	list := func(w http.ResponseWriter, r *http.Request) {
		found := inplacev1.ClusterUpgradeList{TypeMeta: metav1.TypeMeta{APIVersion: inplacev1.GroupVersion.String(), Kind: "ClusterUpgradeList"}}
		for _, u := range upgrades {
			if namespace := r.PathValue("namespace"); namespace == "" || namespace == u.Namespace {
				found.Items = append(found.Items, u)
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(found)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/inplace.cluster.x-k8s.io/v1alpha1/clusterupgrades", list)
	mux.HandleFunc("GET /apis/inplace.cluster.x-k8s.io/v1alpha1/namespaces/{namespace}/clusterupgrades", list)
	return mux
}

func upgrade(namespace, cluster, version string, days time.Duration, status inplacev1.ClusterUpgradeStatus) inplacev1.ClusterUpgrade {
	created := metav1.NewTime(time.Now().Add(-days * 24 * time.Hour))
	return inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: cluster + "-" + version, CreationTimestamp: created},
		Spec:       inplacev1.ClusterUpgradeSpec{ClusterName: cluster, Version: version},
		Status:     status,
	}
}

func TestStatus(t *testing.T) {
	in := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(d)) }
	useCluster(t, serving(
		upgrade("edge", "shop", "v1.34.3", 3, inplacev1.ClusterUpgradeStatus{Phase: "Upgrading", Progress: "1/3", ExpectedAt: in(10*time.Hour + 30*time.Minute), Message: "Draining w1"}),
		upgrade("edge", "shop", "v1.33.4", 90, inplacev1.ClusterUpgradeStatus{Phase: "Succeeded", Progress: "3/3"}),
		upgrade("edge", "depot", "v1.34.3", 4, inplacev1.ClusterUpgradeStatus{}),
		upgrade("edge", "yard", "v1.34.3", 3, inplacev1.ClusterUpgradeStatus{Phase: "Upgrading", Progress: "2/3", ExpectedAt: in(-time.Minute)}),
		upgrade("core", "prod", "v1.34.3", 5, inplacev1.ClusterUpgradeStatus{Phase: "Stalled", Progress: "0/9", Message: "a\tb\n\x1b[2J\u009b\u202ec"}),
	))
	const core = `
CLUSTER   UPGRADE        VERSION   PHASE     MACHINES   LEFT   AGE   MESSAGE
prod      prod-v1.34.3   v1.34.3   Stalled   0/9        -      5d    a b �[2J��c
`
	for command, want := range map[string]string{
		"status": `
CLUSTER   UPGRADE         VERSION   PHASE       MACHINES   LEFT      AGE   MESSAGE
depot     depot-v1.34.3   v1.34.3   -           -          -         4d    -
shop      shop-v1.33.4    v1.33.4   Succeeded   3/3        -         90d   -
shop      shop-v1.34.3    v1.34.3   Upgrading   1/3        10h       3d    Draining w1
yard      yard-v1.34.3    v1.34.3   Upgrading   2/3        overdue   3d    -
`,
		"status depot -A": `
NAMESPACE   CLUSTER   UPGRADE         VERSION   PHASE   MACHINES   LEFT   AGE   MESSAGE
edge        depot     depot-v1.34.3   v1.34.3   -       -          -      4d    -
`,
		"status -n core":        core,
		"status --context core": core,
		"status prod":           "\nThere are no upgrades of Cluster prod in namespace edge.\n",
	} {
		t.Run(command, func(t *testing.T) {
			NewWithT(t).Expect(run("clusterctl-inplace", strings.Fields(command)...)).To(Equal(want[1:]))
		})
	}
}

func TestStatusSaysWhatIsWrong(t *testing.T) {
	g := NewWithT(t)
	expectComplaint := func(complaint string, args ...string) {
		t.Helper()
		_, err := run("clusterctl-inplace", append([]string{"status"}, args...)...)
		g.Expect(err).To(MatchError(ContainSubstring(complaint)))
	}
	useCluster(t, http.NotFoundHandler())
	expectComplaint("has no ClusterUpgrade kind")
	expectComplaint("at most 1 arg", "a", "b")
	expectComplaint("nowhere", "--context", "nowhere")
	expectComplaint("reading the kubeconfig", "--kubeconfig", filepath.Join(t.TempDir(), "missing"))

	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // Tests that run in a pod must not find its cluster.
	expectComplaint("set --kubeconfig or KUBECONFIG")
}

func TestVersionNeedsNoCluster(t *testing.T) {
	for _, arg := range []string{"version", "--version"} {
		NewWithT(t).Expect(run("clusterctl-inplace", arg)).To(HavePrefix("clusterctl-inplace " + build.Version() + " "))
	}
}

func TestHelpNamesTheProgramThatItPlugsInto(t *testing.T) {
	for _, host := range []string{"clusterctl", "kubectl"} {
		NewWithT(t).Expect(run("/usr/local/bin/"+host+"-inplace", "status", "--help")).To(ContainSubstring(host + " inplace status [CLUSTER]"))
	}
}
