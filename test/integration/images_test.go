package integration

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

const newImage = "new-image"

// withImages pins the pools' image at the old version, and adds a template with the image of the next minor.
func withImages(o *lab.Objects) {
	next := o.MachineTemplate.DeepCopy()
	next.Name, next.Spec.Template.Spec.Image = newImage, nextMinor
	o.MachineTemplate.Spec.Template.Spec.Image = oldVersion
	o.Others = append(o.Others, next)
}

func (c *cluster) scaleTo(workers int) {
	c.t.Helper()
	c.patch(c.Created.MachineDeployment, `{"spec": {"replicas": %d}}`, workers)
	c.until("the new workers have joined", func() bool { return len(c.nodes("w")) == workers })
}

func TestTheNewTemplateIsSwappedInWithoutARollout(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, withImages)
	upgrade := &inplacev1.ClusterUpgrade{ObjectMeta: c.meta("spring"), Spec: inplacev1.ClusterUpgradeSpec{
		ClusterName: c.Name, Version: nextMinor, InfrastructureTemplates: map[string]inplacev1.TemplateName{"demo-md-1": newImage},
	}}
	const templatesPatch = `{"spec": {"infrastructureTemplates": {"demo-md-1": null, "demo-md-0": %q, "KubeadmControlPlane/demo-cp": %q}}}`
	c.must(rig.Client.Create(c.ctx, upgrade))
	c.expectStalled("InvalidTemplate", `"demo-md-1"`, "names no")
	c.patch(upgrade, templatesPatch, "missing", newImage)
	c.expectStalled("InvalidTemplate", "no LabMachineTemplate of that name")
	c.patch(upgrade, templatesPatch, "KubeadmConfigTemplate/demo", newImage)
	c.expectStalled("InvalidTemplate", "is a LabMachineTemplate and must stay one")
	c.expectUntouched()

	larger := &labv1.LabMachineTemplate{ObjectMeta: c.meta("larger")}
	larger.Spec.Template.Spec = labv1.LabMachineSpec{Image: nextMinor, Size: "large"}
	c.must(rig.Client.Create(c.ctx, larger))
	c.patch(upgrade, templatesPatch, "missing", larger.Name)
	c.expectFinding("TemplateDiffers", "KubeadmControlPlane/demo-cp", "in spec.template.spec.size.")

	reached, release := c.gate("cp1")
	c.patch(upgrade, templatesPatch, "LabMachineTemplate/"+newImage, newImage)
	reached()
	if err := rig.Client.Patch(c.ctx, upgrade, mergePatch(templatesPatch, "demo", newImage)); !apierrors.IsInvalid(err) {
		t.Errorf("the templates of a running upgrade were changed: %v", err)
	}
	release()
	if findings := c.expectUpgraded(nextMinor).Status.Findings; len(findings) > 0 {
		t.Errorf("it warns of %+v", findings)
	}

	c.expectRefused(rig.Client.Patch(c.ctx, c.Created.MachineDeployment.DeepCopy(),
		mergePatch(`{"spec": {"template": {"spec": {"infrastructureRef": {"name": "demo"}}}}}`)), "infrastructureRef.name: "+newImage)
	c.patch(c.Created.ControlPlane, `{"spec": {"replicas": 2}}`)
	c.until("a second control-plane node has joined", func() bool { return len(c.nodes("cp")) == 2 })
	c.scaleTo(2)
	c.must(c.CheckVersion(c.ctx, nextMinor))
	c.expectReplaced(0)
}
