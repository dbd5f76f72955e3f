package integration

import (
	"testing"

	"golang.org/x/crypto/ssh"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestAChangedHostKeyStopsTheWork(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.request(nextPatch)
	c.expectUpgraded(nextPatch)

	worker := c.Host("w1")
	pinned, commands := ssh.FingerprintSHA256(worker.HostKey()), len(worker.Commands())
	worker.ChangeHostKey()
	worker.DropConnections()
	c.request(nextMinor)
	c.expectStalled("HostKeyMismatch", "Machine/"+c.machine("w1").Name, pinned, ssh.FingerprintSHA256(worker.HostKey()), inplacev1.HostKeyAnnotation)
	if len(worker.Commands()) != commands || c.Host("cp1").Installed()["kubeadm"] != nextPatch || c.paused() {
		t.Fatal("the work went on")
	}

	c.patch(c.machine("w1"), `{"metadata": {"annotations": {%q: null}}}`, inplacev1.HostKeyAnnotation)
	c.expectUpgraded(nextMinor)
}
