//go:build e2efull

package integration

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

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
