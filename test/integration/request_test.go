package integration

import (
	"slices"
	"testing"

	"github.com/pkg/errors"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const annotationPatch = `{"metadata": {"annotations": {"` + inplacev1.VersionAnnotation + `": %q}}}`

func TestTheAnnotationWorksOnTheClusterToo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.patch(c.object(), annotationPatch, nextMinor)
	c.expectUpgraded(nextMinor)

	c.eventually(func() error {
		var events eventsv1.EventList
		c.must(rig.Client.List(c.ctx, &events, client.InNamespace(c.Namespace)))
		for _, kind := range []string{"ClusterUpgrade", "Cluster", "Machine"} {
			if !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool { return e.Regarding.Kind == kind && e.Reason == "Succeeded" }) {
				return errors.Errorf("no %s has an event for the success", kind)
			}
		}
		return nil
	})
}

func (c *cluster) upgrades() []inplacev1.ClusterUpgrade {
	var list inplacev1.ClusterUpgradeList
	c.must(c.List(c.ctx, &list))
	return list.Items
}

func TestTwoAnnotationsThatDisagreeStartNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	c.patch(c.object(), `{"spec": {"paused": true}}`)
	c.patch(c.object(), annotationPatch, nextPatch)
	c.request(nextMinor)
	c.patch(c.object(), `{"spec": {"paused": null}}`)
	c.expectStalled("ConflictingRequests", "Cluster/demo", "LabCluster/demo", "Remove one")
	c.expectUntouched()

	c.withdraw()
	c.expectUpgraded(nextPatch)
}
