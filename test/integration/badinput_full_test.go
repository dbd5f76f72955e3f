//go:build e2efull

package integration

import (
	"fmt"
	"testing"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Each fault is on the worker where it can be, to show that the control plane waits for every node. They share
// a cluster, which each takes one patch further.
func TestFullAFaultStallsUntilItIsCorrected(t *testing.T) {
	t.Parallel()
	shared, running := newCluster(t, 1, 1), oldVersion
	for i, fault := range []struct {
		name, reason string
		texts        []string
		cause        func(c *cluster, target string) (correct func())
	}{
		{
			"a version that the mirror lacks", "VersionNotFound", []string{"Machine/demo-", "/v1.33.5/bin/linux/", "Publish that version"},
			func(c *cluster, target string) func() { return c.ownMirror().Withhold(target) },
		},
		{
			"a wrong checksum", "ChecksumMismatch", []string{"Machine/demo-", "/kubelet", "Repair that file"},
			func(c *cluster, target string) func() { return c.ownMirror().Corrupt(target, "kubelet") },
		},
		{
			"an image that cannot be pulled", "ImagePullFailed", []string{"Machine/demo-md-0-", "kube-proxy:v1.33.7", "registry"},
			func(c *cluster, _ string) func() {
				c.Host("w1").WithholdImages("kube-proxy")
				return func() { c.Host("w1").WithholdImages("") }
			},
		},
		{
			"a missing Secret", "SecretNotFound", []string{"Secret/demo-ssh", "does not exist", "Create it"},
			func(c *cluster, _ string) func() {
				secret := c.Created.Secret
				c.must(rig.Client.Delete(c.ctx, secret))
				secret.ResourceVersion = ""
				return func() { c.must(rig.Client.Create(c.ctx, secret)) }
			},
		},
		{
			"a refused login", "LoginRefused", []string{"Machine/demo-md-0-", "refused the key", "Secret/demo-ssh"},
			func(c *cluster, _ string) func() {
				c.Host("w1").RefuseLogins(true)
				c.Host("w1").DropConnections()
				return func() { c.Host("w1").RefuseLogins(false) }
			},
		},
		{
			"an unreachable host", "HostUnreachable", []string{"Machine/demo-md-0-", ":22", "connection refused", "Check that the host is up"},
			func(c *cluster, _ string) func() {
				c.Host("w1").StopListening()
				return func() { c.must(c.Host("w1").ResumeListening()) }
			},
		},
		{
			"a MachinePool", "UnsupportedMachinePool", []string{"MachinePool/demo-pool", "Replace it with a MachineDeployment"},
			func(c *cluster, _ string) func() {
				pool := &clusterv1.MachinePool{ObjectMeta: c.meta("demo-pool"), Spec: clusterv1.MachinePoolSpec{
					ClusterName: c.Name, Replicas: ptr.To[int32](0), Template: clusterv1.MachineTemplateSpec{Spec: c.machine("w1").Spec},
				}}
				// Its references lead nowhere, so Cluster API is kept from following them.
				pool.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
				pool.Spec.Template.Spec.InfrastructureRef.Name, pool.Spec.Template.Spec.Bootstrap.ConfigRef.Name = pool.Name, pool.Name
				c.must(rig.Client.Create(c.ctx, pool))
				return func() {
					c.must(rig.Client.Delete(c.ctx, pool))
					c.must(client.IgnoreNotFound(rig.Client.Patch(c.ctx, pool, mergePatch(`{"metadata": {"finalizers": null}}`))))
				}
			},
		},
	} {
		t.Run(fault.name, func(t *testing.T) {
			c, target := shared.within(t), fmt.Sprintf("v1.33.%d", 5+i)
			correct := fault.cause(c, target)
			c.request(target)
			c.expectStalled(fault.reason, fault.texts...)
			c.must(c.nodesAreAt(running))
			if c.paused() {
				t.Fatal("the Cluster is paused")
			}

			correct()
			c.expectSucceeded(target)
			c.must(c.nodesAreAt(target))
			c.must(c.nothingReplaced())
			running = target
		})
	}
}
