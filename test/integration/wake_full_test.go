//go:build e2efull

package integration

import (
	"testing"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// The news of a KubeadmConfig's pause then overtakes that of the Cluster's, and nothing else wakes its Machine.
func TestFullALateCacheOfClustersStallsNothing(t *testing.T) {
	c := newCluster(t, 3, 0)
	c.t.Cleanup(rig.DelayWatch(lab.CoreManager, "clusters", 3*time.Second))
	c.request(nextPatch)
	c.eventually(func() error {
		for _, upgrade := range c.upgrades() {
			if shown := outcome.Of(&upgrade); shown.Stalled {
				return lab.Final(errors.New(shown.Message))
			} else if shown.Succeeded {
				return nil
			}
		}
		return errors.New("the upgrade has not succeeded")
	})
	c.expectUpgraded(nextPatch)
}
