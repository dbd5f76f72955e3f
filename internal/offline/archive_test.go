package offline

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/bundle"
)

// whole is a server that has every kind, and gives each Cluster all of its objects.
type whole struct{ server }

func (w whole) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	asked.LabelSelector = nil
	if err := w.server.List(ctx, into, asked); !meta.IsNoMatchError(err) {
		return err
	}
	return nil
}

func (w whole) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	w.objects[slices.IndexFunc(w.objects, func(o unstructured.Unstructured) bool { return is(&o, "Cluster") })].DeepCopyInto(into.(*unstructured.Unstructured))
	return nil
}

func (whole) RESTMapper() meta.RESTMapper { return meta.NewDefaultRESTMapper(nil) }

func saveBundle(t *testing.T, from server) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "bundle.tar.gz")
	gathered := must(bundle.Gather(t.Context(), whole{from}, bundle.Options{Namespace: "edge-sites", Cluster: "edge"}, now))
	NewWithT(t).Expect(gathered.Save(file)).To(Succeed())
	return file
}

// planBothWays requires that a bundle of the objects gives the very same plan, so that each case which shows a field
// to matter also shows that bundles keep it.
func planBothWays(t *testing.T, objects sample, request spec) Result {
	t.Helper()
	result := mustPlan(t, objects.json(), request)
	if !slices.ContainsFunc(objects, func(o unstructured.Unstructured) bool {
		return !slices.Contains([]string{"edge-sites", managerNamespace}, o.GetNamespace())
	}) {
		saved := must(Read([]string{saveBundle(t, server{objects: objects})}, nil))
		NewWithT(t).Expect(saved.Plan("", request, now)).To(Equal(result), "from a bundle")
	}
	return result
}

func TestABundleKeepsWhatTheChecksReadOfWhatItMasks(t *testing.T) {
	const (
		kcp    = "KubeadmControlPlane"
		config = "spec.kubeadmConfigSpec."
	)
	for check, objects := range map[string]sample{
		"RemovedSettings": edge().set(kcp, config+"clusterConfiguration.apiServer.extraArgs", `[{name: feature_gates, value: "PodHostIPs=true"},
			{name: enable-admission-plugins, value: PersistentVolumeLabel}, {name: runtime-config, value: "flowcontrol.apiserver.k8s.io/v1beta3=true"},
			{name: show-hidden-metrics-for-version, value: "1.29"}]`).
			set(kcp, config+"joinConfiguration.nodeRegistration.kubeletExtraArgs", "[{name: cloud-provider, value: aws}]"),
		"Paused":        edge().set("Machine/"+worker, "metadata.annotations", `{cluster.x-k8s.io/paused: "by Kim"}`),
		"Remediating":   edge().set("Machine/"+worker, "metadata.annotations", `{cluster.x-k8s.io/remediate-machine: ""}`),
		"Deleting":      edge().set("Machine/"+worker, "metadata.deletionTimestamp", `"2026-03-14T09:00:00Z"`),
		"InvalidPolicy": edge().with(ours, "UpgradePolicy", "p", "{source: {caBundle: nonsense}}"),
		"NodeUnhealthy": edge().set("Machine/"+worker, "status.conditions", "").
			set("Machine/"+worker, "status.deprecated", `{v1beta1: {conditions: [{type: NodeHealthy, status: "False", reason: Down}]}}`),
		"UpgradeHeldBack": withTopology(edge()).set("Cluster", "metadata.annotations", "{before-upgrade.hook.cluster.cluster.x-k8s.io/backup: running}"),
		"TopologyNotReconciled": withTopology(edge()).
			set("Cluster", "status.conditions", `[{type: TopologyReconciled, status: "False", reason: Failed, message: No such class, observedGeneration: 2}]`),
		"PoolDeferred": withTopology(edge()).
			set("Cluster", "spec.topology.workers", `{machineDeployments: [{name: gpu, class: w, metadata: {annotations: {topology.cluster.x-k8s.io/defer-upgrade: ""}}}]}`).
			set("MachineDeployment/edge-gpu", "metadata.labels", `{topology.cluster.x-k8s.io/owned: "", topology.cluster.x-k8s.io/deployment-name: gpu}`),
		"AppliedVersion": edge().set("MachineDeployment", "metadata.managedFields",
			`[{manager: argocd-controller, operation: Update, fieldsV1: {"f:spec": {"f:template": {"f:spec": {"f:version": {}}}}}}]`),
	} {
		t.Run(check, func(t *testing.T) {
			NewWithT(t).Expect(planBothWays(t, objects, spec{Version: "1.32"}).Status.Findings).To(ContainElement(HaveField("Check", check)))
		})
	}
}

func TestABundleKeepsWhoAppliesCoreDNS(t *testing.T) {
	objects := edge().set("ReleaseCatalog", "spec.releases", "[{version: v1.31.4, coreDNS: {imageTag: v1.12.1}}]").
		set("KubeadmControlPlane", "metadata.managedFields", `[{manager: flux, operation: Apply,
			fieldsV1: {"f:spec": {"f:kubeadmConfigSpec": {"f:clusterConfiguration": {"f:dns": {"f:imageTag": {}}}}}}}]`)
	NewWithT(t).Expect(planBothWays(t, objects, to31).Status.Findings).To(ContainElement(HaveField("Message", ContainSubstring("flux"))))
}

func TestAPlanSaysWhatItsBundleLacks(t *testing.T) {
	file := saveBundle(t, server{objects: edge(), forbidden: managerNamespace})
	result := must(must(Read([]string{"-"}, bytes.NewReader(must(os.ReadFile(file))))).Plan("", to34, now))
	NewWithT(t).Expect(hops(result)).To(Equal(edgeHops))
	NewWithT(t).Expect(result.Status.Findings).To(ContainElement(HaveField("Message",
		ContainSubstring("any UpgradePolicy in namespace "+managerNamespace+" (which the bundle lacks)"))))
}

type packedFile struct {
	tar.Header
	content string
}

func regular(name, content string) packedFile {
	return packedFile{tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content))}, content}
}

func gzipped(content []byte) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(packer.Write(content))
	return must(&packed, packer.Close()).String()
}

// entriesOf lacks the archive's end, and the content that a header only claims.
func entriesOf(files ...packedFile) []byte {
	var entries bytes.Buffer
	archive := tar.NewWriter(&entries)
	for _, file := range files {
		must(0, archive.WriteHeader(&file.Header))
		must(archive.Write([]byte(file.content)))
	}
	_ = archive.Flush()
	return entries.Bytes()
}

func TestOnlyPlainManifestsOfAnArchiveAreRead(t *testing.T) {
	const broken = "\tnot: [yaml"
	packed := gzipped(entriesOf(
		packedFile{Header: tar.Header{Typeflag: tar.TypeDir, Name: "b.yaml/"}},
		packedFile{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: "link.yaml", Linkname: "testdata/edge.yaml"}},
		packedFile{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "pipe.yaml"}},
		regular("../outside.yaml", broken), regular("b/._edge.yaml", broken), regular("b/node.log", broken), regular("b/inner.tar.gz", gzipped([]byte(broken))),
		regular("./b/edge.yaml", edgeText), regular("b/empty.json", ""),
	))
	NewWithT(t).Expect(hops(mustPlan(t, packed, to34))).To(Equal(edgeHops))
}

func TestBadArchivesAreRefused(t *testing.T) {
	good := gzipped(append(entriesOf(regular("edge.yaml", edgeText)), make([]byte, 1024)...))
	claims := func(name string, size int64) string {
		return gzipped(entriesOf(packedFile{Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size}}))
	}
	// Packed files may be joined, which is the quick way to a large one.
	zeros := strings.Repeat(gzipped(make([]byte, 1<<20)), maxInput>>20+1)
	for name, test := range map[string]struct{ text, want string }{
		"cut short":            {good[:len(good)/2], "no whole tar file"},
		"without its checksum": {good[:len(good)-4], "no whole tar file"},
		"with a wrong one":     {good[:len(good)-8] + "12345678", "no whole tar file"},
		"packed twice":         {gzipped(entriesOf(regular("edge.yaml", good))), "is not text"},
		"a huge manifest":      {claims("edge.yaml", 1<<40), "larger than the limit of 256 MiB"},
		"a huge log":           {claims("node.log", 1<<40) + zeros, "larger than the limit of 256 MiB"},
		"an endless end":       {good + zeros, "larger than the limit of 256 MiB"},
		"a hostile name":       {gzipped(entriesOf(regular("\x1b[2J.yaml", "\t["))), `"\x1b[2J.yaml"`},
		"endless entries":      {strings.Repeat(gzipped(bytes.Repeat(entriesOf(regular("a", "")), 1000)), maxPieces/1000+1), "more than 200000 objects"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := planOf(test.text, to34)
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(test.want)))
		})
	}
}
