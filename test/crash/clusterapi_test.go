package crash

import (
	"context"
	"slices"
	"testing"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kcppkg "sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment/mdutil"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
)

// The model of Cluster API is as unhelpful as the real one may be. It shows what it has seen only when asked to,
// its cache of Machines and MachineSets stands still from a pause until it next runs unpaused, and yet it takes
// every chance to replace a Machine.

type reconciled interface {
	client.Object
	conditions.Setter
}

// runClusterAPI lets the controllers catch up and set their conditions.
func (w *world) runClusterAPI() {
	paused := ptr.Deref(w.cluster().Spec.Paused, false)
	show := func(object client.Object, condition string, holds bool) {
		status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[holds]
		if shown := conditions.Get(object.(reconciled), condition); shown == nil || shown.Status != status || shown.ObservedGeneration != object.GetGeneration() {
			edit(w.management, object.(reconciled), func(o reconciled) {
				conditions.Set(o, metav1.Condition{Type: condition, Status: status, Reason: "Seen"})
			})
		}
	}
	for _, kind := range []string{"KubeadmControlPlane", "MachineDeployment", "MachineSet", "Machine"} {
		for _, object := range w.management.list(kind) {
			show(object, clusterv1.PausedCondition, paused)
		}
	}
	if paused {
		return
	}

	outdated, lowest := w.outdated(w.management), newVersion
	rollingOut := map[string]bool{}
	for _, machine := range all[*clusterv1.Machine](w.management) {
		due := slices.Contains(outdated, machine.Name)
		show(machine, clusterv1.MachineUpToDateCondition, !due)
		rollingOut[poolOf(machine)] = rollingOut[poolOf(machine)] || due
		if util.IsControlPlaneMachine(machine) {
			lowest = min(lowest, machine.Spec.Version)
		}
	}
	for _, pool := range append(w.management.list("MachineDeployment"), w.controlPlane()) {
		show(pool, clusterv1.MachinesUpToDateCondition, !rollingOut[capi.ID(pool)])
		show(pool, clusterv1.RollingOutCondition, rollingOut[capi.ID(pool)])
	}
	edit(w.management, w.controlPlane(), func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Status.Version = lowest //nolint:staticcheck // The manager reads it.
	})
	w.cached = w.management.clone()
}

// held reports whether the Cluster is guarded, and paused with every controller's knowledge.
func (w *world) held() bool {
	return w.guarded() && ptr.Deref(w.cluster().Spec.Paused, false) && conditions.IsTrue(w.controlPlane(), clusterv1.PausedCondition)
}

func (w *world) guarded() bool { return w.cluster().Labels[inplacev1.GuardLabel] == "true" }

// guard answers the manager's probe as config/guard does.
func (w *world) guard(object client.Object) error {
	if _, probe := object.GetAnnotations()["inplace.cluster.x-k8s.io/guard-probe"]; probe && w.guarded() {
		return apierrors.NewForbidden(keyOf(object).resource(), object.GetName(), errors.New("the in-place guard is armed"))
	}
	return nil
}

// judge notes the Machines that Cluster API would replace at this moment. It is called after every write.
func (w *world) judge() {
	paused := ptr.Deref(w.cluster().Spec.Paused, false) && conditions.IsTrue(w.controlPlane(), clusterv1.PausedCondition)
	if paused || w.guarded() {
		return
	}
	w.replaced = slices.Concat(w.replaced, w.outdated(w.management), w.outdated(w.cached))
	slices.Sort(w.replaced)
	w.replaced = slices.Compact(w.replaced)
}

// outdated returns the Machines that Cluster API's own checks find out of date, comparing the pools as they are
// with the Machines, KubeadmConfigs and MachineSets in a cache.
func (w *world) outdated(cache *store) []string {
	configs := map[string]*bootstrapv1.KubeadmConfig{}
	for _, config := range all[*bootstrapv1.KubeadmConfig](cache) {
		configs[config.Name] = config
	}
	now := metav1.Now()
	current := map[string]*clusterv1.MachineSet{}
	for _, deployment := range all[*clusterv1.MachineDeployment](w.management) {
		sets := []*clusterv1.MachineSet{named[*clusterv1.MachineSet](cache, deployment.Name)}
		current[capi.ID(deployment)], _, _, _ = mdutil.FindNewAndOldMachineSets(deployment, sets, now)
	}

	var names []string
	for _, machine := range all[*clusterv1.Machine](cache) {
		upToDate := current[poolOf(machine)] != nil && metav1.IsControlledBy(machine, current[poolOf(machine)])
		if util.IsControlPlaneMachine(machine) {
			var err error
			upToDate, _, err = kcppkg.UpToDate(context.Background(), nil, w.cluster(), machine, w.controlPlane(), &now, nil, configs)
			must(err)
		}
		if !upToDate {
			names = append(names, machine.Name)
		}
	}
	return names
}

// The control: the model does replace Machines, for each precaution that a hand-back leaves out.
func TestModelReplacesMachinesAfterACarelessHandBack(t *testing.T) {
	change := func(change func(*clusterv1.Cluster)) func(*world) {
		return func(w *world) { edit(w.management, w.cluster(), change) }
	}
	var (
		arm     = change(func(c *clusterv1.Cluster) { c.Labels[inplacev1.GuardLabel] = "true" })
		disarm  = change(func(c *clusterv1.Cluster) { delete(c.Labels, inplacev1.GuardLabel) })
		pause   = change(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) })
		unpause = change(func(c *clusterv1.Cluster) { c.Spec.Paused = nil })
		await   = (*world).runClusterAPI

		machines   = editEach(func(m *clusterv1.Machine) { m.Spec.Version = newVersion })
		configs    = editEach(func(c *bootstrapv1.KubeadmConfig) { c.Spec.ClusterConfiguration.FeatureGates = nil })
		kcp        = editEach(func(k *controlplanev1.KubeadmControlPlane) { k.Spec.Version = newVersion })
		set        = editEach(func(s *clusterv1.MachineSet) { s.Spec.Template.Spec.Version = newVersion })
		deployment = editEach(func(d *clusterv1.MachineDeployment) { d.Spec.Template.Spec.Version = newVersion })
	)
	type writes []func(*world)
	for name, test := range map[string]struct {
		writes   writes
		replaced []string
	}{
		"with every precaution":      {writes{arm, pause, await, machines, configs, kcp, set, deployment, unpause, await, disarm}, nil},
		"without a hold":             {writes{machines, configs, kcp, set, deployment}, []string{"cp1", "w1"}},
		"without the guard":          {writes{pause, await, machines, configs, kcp, set, deployment, unpause, await}, []string{"cp1", "w1"}},
		"disarming too early":        {writes{arm, pause, await, machines, configs, kcp, set, deployment, unpause, disarm}, []string{"cp1", "w1"}},
		"without the KubeadmConfigs": {writes{arm, pause, await, machines, kcp, set, deployment, unpause, await, disarm}, []string{"cp1"}},
		"without the MachineSet":     {writes{arm, pause, await, machines, configs, kcp, deployment, unpause, await, disarm}, []string{"w1"}},
	} {
		w := newWorld(1, 1)
		for _, write := range test.writes {
			write(w)
			w.judge()
		}
		if !slices.Equal(w.replaced, test.replaced) {
			t.Errorf("%s, %q were replaced, want %q", name, w.replaced, test.replaced)
		}
	}
}

func editEach[T client.Object](change func(T)) func(*world) {
	return func(w *world) {
		for _, object := range all[T](w.management) {
			edit(w.management, object, change)
		}
	}
}
