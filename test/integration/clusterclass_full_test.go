//go:build e2efull

package integration

import (
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

func TestFullAClusterClassIsUpgradedWithItsNewImage(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 3, withClass, imageByVersion, func(o *lab.Objects) {
		o.Class.Spec.KubernetesVersions = []string{oldVersion, nextMinor}
	})
	c.request(nextPatch)
	c.expectStalled("VersionNotInClass", "ClusterClass/demo", nextPatch, nextMinor)
	c.expectUntouched()

	reached, release := c.gate(c.nodes("cp")[0])
	c.request("1.34")
	reached()
	c.expectFinding("LifecycleHooksSkipped", "BeforeClusterUpgrade")
	release()
	c.expectSucceeded(nextMinor)
	c.expectTopologyAt(nextMinor)
	c.expectUpgraded(nextMinor)

	// A new worker boots the image that its template names.
	c.patch(c.object(), `{"spec": {"topology": {"workers": {"machineDeployments": [{"class": "worker", "name": "md-0", "replicas": 4}]}}}}`)
	c.until("a fourth worker has joined", func() bool { return len(c.nodes("w")) == 4 })
	c.must(c.CheckVersion(c.ctx, nextMinor))
	c.expectReplaced(0)
	for _, name := range []string{
		read(c, c.Created.ControlPlane).Spec.MachineTemplate.Spec.InfrastructureRef.Name,
		read(c, c.Created.MachineDeployment).Spec.Template.Spec.InfrastructureRef.Name,
	} {
		if image := read(c, &labv1.LabMachineTemplate{ObjectMeta: c.meta(name)}).Spec.Template.Spec.Image; image != nextMinor {
			t.Errorf("template %s has the image %q", name, image)
		}
	}
}
