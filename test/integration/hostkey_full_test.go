//go:build e2efull

package integration

import (
	"testing"

	"golang.org/x/crypto/ssh"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func TestFullHostKeysInThePolicyAreTheOnlyOnesAccepted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	listed := func(node, keyOf string) inplacev1.HostKey {
		return inplacev1.HostKey{Address: c.machine(node).Status.Addresses[0].Address, PublicKey: string(ssh.MarshalAuthorizedKey(c.Host(keyOf).HostKey()))}
	}
	list := func(keys ...inplacev1.HostKey) {
		policy := read(c, c.Created.Policy)
		policy.Spec.Access.SSH.HostKeys = keys
		c.must(rig.Client.Update(c.ctx, policy))
	}

	list(listed("cp1", "cp1"))
	c.request(nextPatch)
	c.expectStalled("HostKeyUnknown", "Machine/"+c.machine("w1").Name, "spec.access.ssh.hostKeys")

	list(listed("cp1", "cp1"), listed("w1", "cp1"))
	c.expectStalled("HostKeyMismatch", "Machine/"+c.machine("w1").Name, "spec.access.ssh.hostKeys")
	if commands := c.Host("w1").Commands(); len(commands) > 0 {
		t.Fatalf("the worker was sent %q", commands)
	}

	list(listed("cp1", "cp1"), listed("w1", "w1"))
	c.expectUpgraded(nextPatch)
}
