//go:build e2efull

package integration

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// The topology controller has caches of its own, which no Paused condition vouches for. With a late one it takes
// the old template for current, and makes a new one.
func TestALateTopologyControllerReplacesNothing(t *testing.T) {
	const delay = 12 * time.Second
	c := newCluster(t, 3, 1, withClass, imageByVersion)
	t.Cleanup(rig.DelayWatch(lab.CoreManager, "kubeadmcontrolplanes", delay))
	t.Cleanup(rig.DelayWatch(lab.CoreManager, "labmachinetemplates", delay))
	t.Cleanup(rig.DelayWatch(lab.KCPManager, "labmachines", delay))
	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	c.throughout(2*delay, c.nothingReplaced)
	c.expectTopologyAt(nextMinor)
}

func TestATopologysHandBackSurvivesAKillAfterEachWrite(t *testing.T) {
	c := newCluster(t, 1, 1, withClass, imageByVersion)
	var (
		mu     sync.Mutex
		struck = map[string]bool{}
	)
	t.Cleanup(rig.InterceptManagerWrites(func(write *http.Request, send func() int) bool {
		_, object, ours := strings.Cut(write.URL.Path, "/namespaces/"+c.Namespace+"/")
		query := write.URL.Query()
		if written := send() < http.StatusMultipleChoices; !written || !ours || query.Has("dryRun") || !query.Has("fieldManager") {
			return true
		}
		mu.Lock()
		defer mu.Unlock()
		if struck[object] {
			return true
		}
		struck[object] = true
		rig.KillManager()
		return false
	}))
	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	c.expectTopologyAt(nextMinor)

	// Two templates, the Cluster, two Machines, an infrastructure machine, KCP, the MachineSet and its deployment.
	mu.Lock()
	defer mu.Unlock()
	if len(struck) != 9 {
		t.Errorf("the manager was killed after writing %v", struck)
	}
}

func TestACancelInATopologysHopReplacesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, withClass, imageByVersion)
	reached, release := c.gate("cp1")
	c.request(nextMinor)
	reached()
	c.withdraw()
	release()
	c.expect(inplacev1.ClusterUpgradeCancelled, "Cancelled")
	c.must(c.CheckNoMarks(c.ctx))
	c.throughout(3*afterwards, c.nothingReplaced)
	c.expectUnchanged("w1")

	c.request(nextMinor)
	c.expectUpgraded(nextMinor)
	c.expectTopologyAt(nextMinor)
}

func TestAChangeOfTheClassBeforeTheStartIsRolledOutFirst(t *testing.T) {
	t.Parallel()
	source, err := rig.NewMirror()
	if err != nil {
		t.Fatal(err)
	}
	source.Withhold(nextMinor)
	c := newCluster(t, 1, 1, withClass, func(o *lab.Objects) { o.Policy.Spec.Source.URL = source.URL })
	c.request(nextMinor)
	c.expectStalled("VersionNotFound")

	class := &lab.Objects{Class: read(c, c.Created.Class)}
	withPatch("size", "LabMachineTemplate", "size", "large")(class)
	c.must(rig.Client.Update(c.ctx, class.Class))
	c.expectReplaced(2)
	c.must(c.WaitSettled(c.ctx))
	c.until("the earlier MachineSet is gone", func() bool {
		c.remember()
		return len(c.before.OfKind("MachineSet")) == 1
	})

	c.patch(c.Created.Policy, `{"spec": {"source": {"url": %q}}}`, rig.Mirror.URL)
	c.expectUpgraded(nextMinor)
}

func TestADeferredPoolWaitsAndIsThenUpgradedInPlace(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, withClass, imageByVersion, func(o *lab.Objects) {
		o.Cluster.Spec.Topology.Workers.MachineDeployments[0].Metadata.Annotations = map[string]string{clusterv1.ClusterTopologyDeferUpgradeAnnotation: ""}
	})
	const holdBack = `{"metadata": {"annotations": {"` + clusterv1.BeforeClusterUpgradeHookAnnotationPrefix + `/backup": %s}}}`
	c.patch(c.object(), holdBack, `""`)
	c.request(nextMinor)
	c.expectWaiting("UpgradeHeldBack", "/backup")
	c.expectUntouched()

	c.patch(c.object(), holdBack, "null")
	c.expectWaiting("PoolDeferred", "MachineDeployment/demo-md-0", "defer-upgrade")
	c.expectUnchanged("w1")
	if declared := read(c, c.Created.MachineDeployment).Spec.Template.Spec.Version; declared != oldVersion || c.paused() {
		t.Fatalf("the deferred pool declares %s, and paused is %t", declared, c.paused())
	}

	c.patch(c.object(), `{"spec": {"topology": {"workers": {"machineDeployments": [{"class": "worker", "name": "md-0", "replicas": 1}]}}}}`)
	c.expectUpgraded(nextMinor)
	c.expectTopologyAt(nextMinor)
}

func TestGitNeitherUndoesNorOvertakesTheUpgradeOfATopology(t *testing.T) {
	t.Parallel()
	r := newRepository(t, argoCD, withClass)
	r.upgradeWhileSyncing()
	r.expectTopologyAt(nextMinor)
}
