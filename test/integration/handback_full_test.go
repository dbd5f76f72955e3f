//go:build e2efull

package integration

import (
	"testing"
)

// Without the pause, Cluster API would put its cached versions back and replace control-plane Machines.
func TestFullAPauseThatIsLiftedInMidHopIsPutBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3)
	reached, release := c.gate(c.nodes("cp")[1])
	c.request(nextMinor)
	reached()

	c.patch(c.object(), `{"spec": {"paused": false}}`)
	c.until("the Cluster is paused again", c.paused)
	release()
	c.expectUpgraded(nextMinor)
}
