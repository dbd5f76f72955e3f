package metrics

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

func held(state capi.HoldState, pool, since string) *clusterv1.Cluster {
	cluster := newCluster("a")
	cluster.Annotations = map[string]string{inplacev1.HoldStateAnnotation: string(state), inplacev1.HoldPoolAnnotation: pool, inplacev1.HoldSinceAnnotation: since}
	return cluster
}

func TestHoldIsTimedOverAllItsStates(t *testing.T) {
	cluster := newCluster("a")
	r := newRig(t, "", cluster)
	enter := func(after time.Duration, state capi.HoldState, pool string) {
		r.time.SetTime(noon.Add(after))
		next := held(state, pool, r.time.Now().Format(time.RFC3339))
		r.clusterEvents().OnUpdate(cluster, next)
		cluster = next
	}
	enter(0, capi.Armed, "KubeadmControlPlane/a")
	enter(time.Second, capi.Paused, "KubeadmControlPlane/a")
	enter(5*time.Minute, capi.Released, "KubeadmControlPlane/a")
	r.Expect(r.nonZero("")).To(Equal(series{"cluster_held_since_timestamp_seconds a edge ControlPlane": unix(noon)}))

	enter(6*time.Minute, capi.Armed, "MachineDeployment/a") // The end in between was missed.
	enter(7*time.Minute, capi.Unheld, "")
	enter(8*time.Minute, capi.Unheld, "")
	r.Expect(r.nonZero("")).To(Equal(series{
		"hold_duration_seconds ControlPlane count": 1, "hold_duration_seconds ControlPlane sum": 360,
		"hold_duration_seconds Worker count": 1, "hold_duration_seconds Worker sum": 60,
	}))
}

func TestHoldOfAnEarlierManagerGoesByItsAnnotation(t *testing.T) {
	for since, want := range map[string]time.Time{
		"2026-01-01T09:00:00Z": noon.Add(-3 * time.Hour),
		"2030-01-01T09:00:00Z": noon,
		"yesterday":            noon,
	} {
		r := newRig(t, "", held(capi.Paused, "MachineSet/a", since))
		r.Expect(r.nonZero("")).To(Equal(series{"cluster_held_since_timestamp_seconds a edge Worker": unix(want)}), since)
	}
}

func TestNothingIsRememberedOfADeletedCluster(t *testing.T) {
	cluster, m := held(capi.Paused, "MachineSet/a", ""), newTurn("a", inplacev1.MachineUpgradeUpgrading)
	fails("Unhealthy", true)(m)
	r := newRig(t, "", cluster, m)
	r.Expect(r.holds).To(HaveLen(1))
	r.Expect(r.rollbacks).To(HaveLen(1))

	r.clusterEvents().OnDelete(toolscache.DeletedFinalStateUnknown{Obj: cluster})
	r.Expect(r.holds).To(BeEmpty())
	r.Expect(r.rollbacks).To(BeEmpty())
}
