package capi

import (
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Cluster API's Machine controller does not watch a Cluster's pause. It learns of it when something else about the
// Machine changes, usually the Paused condition of its KubeadmConfig. If that news overtakes the controller's cache
// of Clusters, the Machine shows the wrong state until a resync, up to 20 minutes later. A Machine in a MachineSet
// is safe: its set is reconciled from the same cache, and wakes it afterwards.

// usualWaking is more than a Machine takes to follow its Cluster's pause if it is woken at all.
const usualWaking = 4 * time.Second

// Asleep returns the Machines that may have missed the latest change of the hold. One that stays so is returned
// again after twice as long.
func (s *Snapshot) Asleep(now time.Time) []string {
	since := HoldOn(s.Cluster).Since
	var names []string
	for _, machine := range s.Machines {
		want := metav1.ConditionFalse
		if ptr.Deref(s.Cluster.Spec.Paused, false) || annotations.HasPaused(machine) {
			want = metav1.ConditionTrue
		}
		if owner := metav1.GetControllerOfNoCopy(machine); (owner != nil && owner.Kind == "MachineSet") || await(machine, clusterv1.PausedCondition, want) == "" {
			continue
		}
		woken, _ := time.Parse(time.RFC3339, machine.Annotations[inplacev1.WakeAnnotation])
		if woken.Before(since) {
			woken = since
		}
		if now.Sub(woken) > max(usualWaking, woken.Sub(since)) {
			names = append(names, machine.Name)
		}
	}
	return names
}

// Wake writes to the named Machines, so that Cluster API looks at them. Unmark removes the trace.
func (s *Snapshot) Wake(ctx context.Context, c client.Client, names []string) error {
	for _, machine := range s.Machines {
		if !slices.Contains(names, machine.Name) {
			continue
		}
		if err := update(ctx, c, machine, func() { annotate(machine, inplacev1.WakeAnnotation, time.Now().UTC().Format(time.RFC3339)) }); err != nil {
			return errors.Wrapf(err, "waking %s", ID(machine))
		}
	}
	return nil
}
