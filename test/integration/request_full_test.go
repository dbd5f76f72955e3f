//go:build e2efull

package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullTheRunningVersionIsANoOpAndHistoryIsBounded(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, func(o *lab.Objects) { o.Policy = nil })
	for range 12 {
		c.request(oldVersion)
		c.until("the request is answered", func() bool {
			return !metav1.HasAnnotation(read(c, c.Created.LabCluster).ObjectMeta, inplacev1.VersionAnnotation) &&
				!slices.ContainsFunc(c.upgrades(), func(u inplacev1.ClusterUpgrade) bool { return u.Status.Phase != inplacev1.ClusterUpgradeSucceeded })
		})
	}
	c.until("ten records are left", func() bool { return len(c.upgrades()) == 10 })
	c.expectUntouched()
	c.must(c.CheckNoMarks(c.ctx))
}

func TestFullAMachineAtTheTargetIsLeftAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	_, err := c.AddMachine(c.ctx, "demo-late", "v1.33.2")
	c.must(err)
	c.remember()

	c.request(oldVersion)
	c.expectUpgraded(oldVersion)
	for _, node := range []string{"cp1", "w1"} {
		if commands := c.Host(node).Commands(); len(commands) > 0 {
			t.Errorf("%s was sent %q", node, commands)
		}
	}
}

func TestFullClusterUpgradesRunOneAtATime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	write := func(name, version string) *inplacev1.ClusterUpgrade {
		upgrade := &inplacev1.ClusterUpgrade{ObjectMeta: c.meta(name), Spec: inplacev1.ClusterUpgradeSpec{ClusterName: c.Name, Version: version}}
		c.must(rig.Client.Create(c.ctx, upgrade))
		return upgrade
	}
	reached, release := c.gate("cp1")

	first := write("first", "one thirty-three")
	c.expectStalled("InvalidVersion", "ClusterUpgrade/first", "Correct spec.version")
	c.patch(first, versionPatch, " 1.33.5")
	reached()
	if err := rig.Client.Patch(c.ctx, first, mergePatch(versionPatch, nextMinor)); !apierrors.IsInvalid(err) {
		t.Errorf("the version of a running upgrade was changed: %v", err)
	}

	write("second", nextMinor)
	c.expectWaiting("AnotherUpgrade", "ClusterUpgrade/first")
	release()
	c.expectUpgraded(nextMinor)

	first = read(c, first)
	if first.Status.Phase != inplacev1.ClusterUpgradeSucceeded || first.Labels[clusterv1.ClusterNameLabel] != c.Name ||
		len(first.OwnerReferences) != 1 || len(first.Finalizers) > 0 {
		t.Errorf("the first upgrade ended as %+v", first)
	}
}

func TestFullAnAppliedAnnotationStartsOneUpgrade(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	manifest := fmt.Appendf(nil, `{"apiVersion": %q, "kind": "Cluster", "metadata": {"name": %q, "annotations": {%q: %q}}}`,
		clusterv1.GroupVersion, c.Name, inplacev1.VersionAnnotation, nextPatch)
	apply := func() error {
		return rig.Client.Patch(c.ctx, c.object(), client.RawPatch(types.ApplyPatchType, manifest), client.FieldOwner("kustomize-controller"))
	}
	c.must(apply())
	c.expectSucceeded(nextPatch)

	c.throughout(afterwards, func() error {
		if upgrades := c.upgrades(); len(upgrades) != 1 {
			return errors.Errorf("there are %d ClusterUpgrades", len(upgrades))
		}
		return apply()
	})
}
