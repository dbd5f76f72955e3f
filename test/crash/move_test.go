package crash

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// A model of clusterctl move pauses the Cluster before one of the manager's writes, goes on the instant that the
// blocks it saw are gone, and lets each manager work between any two of its own steps.
func TestMoveMayBeginAtAnyMoment(t *testing.T) {
	t.Parallel()
	s := scenario{
		controlPlanes: 1, workers: 2,
		policy: inplacev1.UpgradePolicySpec{Hooks: []inplacev1.Hook{script("hop", inplacev1.BeforeHop, demo)}},
		// clusterctl refuses a paused Cluster.
		departs: func(w *world) bool { return !ptr.Deref(w.cluster().Spec.Paused, false) && capi.BlocksMove(w.upgrade()) },

		phase: inplacev1.ClusterUpgradeSucceeded, reason: "Succeeded",
		kubeadmRuns:  map[string]int{"cp1": 1, "w1": 1, "w2": 1},
		scripts:      map[string]string{"cp1": "hop"},
		upgraded:     []string{"cp1", "w1", "w2"},
		controlPlane: newVersion, workersAt: newVersion,
	}
	var moved, refused int
	points := discover(t, s)
	for i, p := range points {
		// Reports, deliveries and rehearsals would add more time than cases, except for the first after a release.
		if strings.HasPrefix(p.write, "patch") || i == 0 || points[i-1].index < p.index-1 {
			t.Run(fmt.Sprint(p.index), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					if moveAt(t, s, p, i%2 == 0) {
						moved++
					} else {
						refused++
					}
				})
			})
		}
	}
	if t.Logf("%d moves, %d refusals", moved, refused); moved == 0 || refused == 0 {
		t.Error("want some of each")
	}
}

// moveAt reports whether the Cluster was moved. infrastructureFirst settles an order that clusterctl leaves to chance.
func moveAt(t *testing.T, s scenario, p point, infrastructureFirst bool) (moved bool) {
	r := resume(t, s, p.from)
	r.fault = "a move before " + p.write
	var (
		listed []client.Object
		wire   = r.send
	)
	source := startManager(t.Context(), r.world, func(write string, send func() error) error {
		if listed == nil && write != "" && len(r.writes) == p.index {
			listed = r.listForMove(infrastructureFirst)
			r.pause(new(true))
		}
		return wire(write, send)
	})
	blocked := func(object client.Object) bool {
		now := r.management.objects[keyOf(object)]
		r.forbid(now == nil, "%s was deleted after clusterctl had listed it", capi.ID(object))
		return now != nil && capi.BlocksMove(object) && capi.BlocksMove(now)
	}
	for listed == nil || slices.ContainsFunc(listed, blocked) {
		if outcome.Of(r.upgrade()).Reason == "PausedDuringHold" {
			r.pause(nil)
			r.play(source)
			r.expectEnd()
			return false
		}
		r.turn(func() { _ = source.work() }) // An error leads to another reconcile, as every turn does.
	}
	r.forbid(r.guarded() || cordoned("w1")(r.world) || cordoned("w2")(r.world), "the move went ahead during a hold or a machine's turn")

	// The two managers share the nodes and the workload cluster.
	there := &world{management: newStore(r.management.list("CustomResourceDefinition")[0].DeepCopyObject().(client.Object)), workload: r.workload, nodes: r.nodes}
	there.management.revision = r.management.revision
	standingStill := func(allowed ...string) func(string, func() error) error {
		return func(write string, send func() error) error {
			harmless := write == "" || slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(write, prefix) })
			r.forbid(!harmless, "in the middle of the move: %s", write)
			return send()
		}
	}
	// The source may go on staging, which changes nothing that runs.
	wire = standingStill("report", "deliver Inspect", "deliver Stage", "patch Machine/", "patch ClusterUpgrade/")
	arriving := standingStill("report")
	destination := startManager(t.Context(), there, func(write string, send func() error) error { return arriving(write, send) })

	statuses := r.management.clone()
	uids := map[types.UID]types.UID{}
	for _, object := range listed {
		uids[object.GetUID()] = there.receive(statuses.objects[keyOf(object)], uids)
		_ = destination.work()
	}
	for _, object := range slices.Backward(listed) {
		edit(r.management, object, func(o client.Object) { o.SetAnnotations(map[string]string{clusterctlv1.DeleteForMoveAnnotation: ""}) })
		must(r.management.delete(keyOf(object), nil))
		_ = source.work()
		delete(r.management.objects, keyOf(object)) // It strips the finalizers.
		_ = source.work()
		r.forbid(r.cancelledSince(statuses), "the source cancelled something once %s had left", capi.ID(object))
	}
	source.stop()

	// Unpaused, it may put its block back, and still start nothing.
	there.cached, there.harm, there.replaced = r.cached, r.harm, r.replaced
	r.world = there
	r.pause(nil)
	arriving = standingStill("report", "patch ClusterUpgrade/")
	_ = destination.work()
	edit(r.management, r.cluster(), func(c *clusterv1.Cluster) { c.Status = named[*clusterv1.Cluster](statuses, demo).Status })
	_ = destination.work()
	for _, machine := range all[*clusterv1.Machine](statuses) {
		edit(r.management, machine, func(m *clusterv1.Machine) { m.Status = *machine.Status.DeepCopy() })
	}
	r.forbid(r.cancelledSince(statuses), "the destination cancelled something")

	arriving = func(write string, send func() error) error {
		r.forbid(strings.HasPrefix(write, "deliver") && !capi.BlocksMove(r.upgrade()), "without a block: %s", write)
		return r.send(write, send)
	}
	r.play(destination)
	status := r.upgrade().Status
	r.forbid(status.Progress != "3/3" || len(status.Hops) != 2, "the history has the progress %s and the hops %v", status.Progress, status.Hops)
	r.expectEnd()
	return true
}

func (w *world) pause(paused *bool) {
	edit(w.management, w.cluster(), func(c *clusterv1.Cluster) { c.Spec.Paused = paused })
}

// listForMove returns the objects that a move takes, owners first.
func (w *world) listForMove(infrastructureFirst bool) (listed []client.Object) {
	peers := []string{"ClusterUpgrade", "MetalCluster"}
	if infrastructureFirst {
		slices.Reverse(peers)
	}
	for _, kind := range slices.Concat([]string{"Cluster", "UpgradePolicy", "Secret"}, peers,
		[]string{"KubeadmControlPlane", "MachineDeployment", "MachineUpgrade", "PinnedPolicy", "HookRun", "MachineSet", "Machine", "KubeadmConfig"}) {
		listed = append(listed, w.management.list(kind)...)
	}
	return listed
}

// receive creates a copy without status, and returns its UID. uids has those of its owners.
func (w *world) receive(original client.Object, uids map[types.UID]types.UID) types.UID {
	object := copyOf(original)
	if status := field(object, "Status"); status.IsValid() {
		status.SetZero()
	}
	for i, owner := range object.GetOwnerReferences() {
		object.GetOwnerReferences()[i].UID = uids[owner.UID]
	}
	object.SetUID("")
	w.management.add(object)
	return object.GetUID()
}

// cancelledSince reports whether an upgrade of either kind is cancelled that was not before.
func (w *world) cancelledSince(before *store) bool {
	return slices.ContainsFunc(slices.Concat(w.management.list("ClusterUpgrade"), w.management.list("MachineUpgrade")), func(now client.Object) bool {
		cancelled := func(o client.Object) bool { return field(o, "Status").FieldByName("Phase").String() == "Cancelled" }
		was := before.objects[keyOf(now)]
		return was != nil && cancelled(now) && !cancelled(was)
	})
}
