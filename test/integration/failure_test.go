package integration

import (
	"testing"
)

func TestAJobOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	reached, release := c.gate("cp1")
	c.request(nextMinor)
	reached()

	host := c.Host("cp1")
	host.StopListening()
	c.expectStalled("HostUnreachable")
	release()
	c.until("the node has upgraded itself", func() bool { return host.Running()["kubelet"] == nextMinor })
	c.must(host.ResumeListening())
	c.expectUpgraded(nextMinor)
}

func TestAHeldClusterCanBeDeleted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	reached, _ := c.gate("cp1")
	c.request(nextMinor)
	reached()

	c.must(c.Delete(c.ctx))
	c.until("our objects are gone too", func() bool {
		machines, err := c.MachineUpgrades(c.ctx)
		c.must(err)
		return len(machines) == 0 && len(c.upgrades()) == 0
	})
}
