//go:build e2efull

package integration

import (
	"crypto/sha256"
	"fmt"
	"path"
	"runtime"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim"
)

func TestFullAnAirGappedSiteNeedsOnlyADirectoryAndACatalog(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	pinned := inplacev1.Release{Version: nextMinor, Artifacts: inplacev1.Artifacts{Checksums: map[string]inplacev1.SHA256{}}}
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		binary := sim.Binary(name, nextMinor)
		pinned.Checksums[runtime.GOARCH+"/"+name] = inplacev1.SHA256(fmt.Sprintf("%X", sha256.Sum256(binary)))
		for _, node := range c.nodes("") {
			c.must(c.Host(node).WriteFile(path.Join("/opt/release", nextMinor, "bin/linux", runtime.GOARCH, name), binary))
		}
	}

	// The lab's manager is allowed only the lab's own mirror.
	c.patch(c.Created.Policy, `{"spec": {"source": {"url": %q}}}`, rig.Mirror.URL+"-elsewhere")
	c.request("1.34")
	c.expectStalled("SourceNotAllowed", "UpgradePolicy/demo", "spec.source.url", "--allowed-sources")

	c.patch(c.Created.Policy, `{"spec": {"source": {"url": null, "directory": "/opt/release", "catalogName": "approved"}}}`)
	c.expectStalled("CatalogNotFound", "ReleaseCatalog/approved", "spec.source.catalogName")

	c.listReleases(inplacev1.Release{Version: nextPatch})
	c.expectStalled("VersionNotInCatalog", "ReleaseCatalog/approved", "v1.34")

	wrong := *pinned.DeepCopy()
	wrong.Checksums[runtime.GOARCH+"/kubelet"] = inplacev1.SHA256(strings.Repeat("0", 64))
	c.listReleases(inplacev1.Release{Version: "v1.34.0"}, wrong)
	c.expectStalled("ChecksumMismatch", "kubelet", "ReleaseCatalog")
	c.expectUntouched()

	reached, release := c.gate("cp1")
	c.listReleases(pinned)
	reached()
	c.listReleases(pinned, inplacev1.Release{Version: "v1.34.9"}) // Too late: the version is fixed.
	release()
	if upgrade := c.expectUpgraded(nextMinor); upgrade.Name != "demo-v1.34" || upgrade.Status.Version != nextMinor {
		t.Errorf("%s went to %s", upgrade.Name, upgrade.Status.Version)
	}
}

func TestFullAVendorsBuildIsAcceptedThoughItReportsAnotherVersion(t *testing.T) {
	t.Parallel()
	const build = nextPatch + "+vendor.7"
	c := newCluster(t, 1, 1)
	c.listReleases(inplacev1.Release{Version: nextPatch, Artifacts: inplacev1.Artifacts{ArtifactVersion: build, ReportedVersion: build}})
	c.request(nextPatch)
	c.expectSucceeded(nextPatch)

	c.must(c.CheckNoMarks(c.ctx))
	for _, node := range c.nodes("") {
		if declared, reported := c.machine(node).Spec.Version, c.node(node).Status.NodeInfo.KubeletVersion; declared != nextPatch || reported != build {
			t.Errorf("%s declares %s and reports %s", node, declared, reported)
		}
	}
	c.throughout(afterwards, c.nothingReplaced)
}

func TestFullAPolicyInTheManagersNamespaceServesAndIsKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, func(o *lab.Objects) {
		o.Cluster.Labels["tenant"] = o.Cluster.Namespace
		o.Policy.ObjectMeta = metav1.ObjectMeta{Namespace: lab.ManagerNamespace, Name: o.Cluster.Namespace}
		o.Policy.Spec.ClusterSelector.MatchLabels = map[string]string{"tenant": o.Cluster.Namespace}
	})
	reached, release := c.gate("cp1")
	c.request(nextPatch)
	reached()

	// At the start this one would have won, and stalled the upgrade.
	stronger := &inplacev1.UpgradePolicy{ObjectMeta: c.meta("late"), Spec: *c.Created.Policy.Spec.DeepCopy()}
	stronger.Spec.Access.SSH.SecretName = "missing"
	c.must(rig.Client.Create(c.ctx, stronger))
	release()
	c.expectUpgraded(nextPatch)

	c.request(nextMinor)
	c.expectStalled("SecretNotFound", "UpgradePolicy/late")
}

func TestFullAnUnknownArchitectureIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.must(c.Workload.Status().Patch(c.ctx, c.node("w1"), mergePatch(`{"status": {"nodeInfo": {"architecture": "riscv64"}}}`)))
	c.request(nextPatch)
	c.expectStalled("UnsupportedArchitecture", "Machine/"+c.machine("w1").Name, "status.nodeInfo.architecture", "riscv64")
	c.expectUntouched()
}
