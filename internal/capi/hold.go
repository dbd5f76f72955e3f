package capi

import (
	"context"
	"strings"
	"time"

	"github.com/pkg/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// HoldState is how far a hold has come. The guard is armed in every state but Unheld.
type HoldState string

// The states of a hold, in order.
const (
	Unheld HoldState = ""
	// Armed means that the guard was asked for, and the Cluster is not paused yet.
	Armed HoldState = "Armed"
	// Paused means that the Cluster's pause is ours.
	Paused HoldState = "Paused"
	// Released means that the pause is lifted, and Cluster API has yet to accept the hand-back.
	Released HoldState = "Released"
)

// Hold keeps Cluster API from acting on a Cluster while one pool's objects and nodes disagree. It is stored on
// the Cluster and changes in the same write as the pause, so no crash can leave the two at odds.
type Hold struct {
	State   HoldState
	Since   time.Time
	Pool    string
	Version version.Version
}

// HoldOn returns the hold that is on the Cluster.
func HoldOn(cluster *clusterv1.Cluster) Hold {
	marks := cluster.Annotations
	hold := Hold{State: HoldState(marks[inplacev1.HoldStateAnnotation]), Pool: marks[inplacev1.HoldPoolAnnotation]}
	hold.Since, _ = time.Parse(time.RFC3339, marks[inplacev1.HoldSinceAnnotation])
	hold.Version, _ = version.Parse(marks[inplacev1.HoldVersionAnnotation])
	return hold
}

// Arm begins a hold by arming the guard.
func Arm(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, pool string, target version.Version) error {
	return errors.Wrap(update(ctx, c, cluster, func() {
		annotate(cluster, inplacev1.HoldPoolAnnotation, pool)
		annotate(cluster, inplacev1.HoldVersionAnnotation, target.String())
		enter(cluster, Armed)
	}), "arming the guard")
}

// Pause pauses the Cluster. Only spec.paused reaches its children; the paused annotation does not.
func Pause(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) error {
	return errors.Wrap(update(ctx, c, cluster, func() {
		cluster.Spec.Paused = ptr.To(true)
		enter(cluster, Paused)
	}), "pausing the Cluster")
}

// Release lifts our pause and keeps the guard.
func Release(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) error {
	return errors.Wrap(update(ctx, c, cluster, func() {
		cluster.Spec.Paused = nil
		enter(cluster, Released)
	}), "unpausing the Cluster")
}

// EndHold removes whatever is left of the hold, in any state.
func EndHold(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) error {
	return errors.Wrap(update(ctx, c, cluster, func() {
		if HoldOn(cluster).State == Paused {
			cluster.Spec.Paused = nil
		}
		delete(cluster.Labels, inplacev1.GuardLabel)
		delete(cluster.Annotations, inplacev1.HoldStateAnnotation)
		delete(cluster.Annotations, inplacev1.HoldSinceAnnotation)
		delete(cluster.Annotations, inplacev1.HoldPoolAnnotation)
		delete(cluster.Annotations, inplacev1.HoldVersionAnnotation)
	}), "ending the hold")
}

// Intact reports whether the label and the pause that the hold needs are still there.
func Intact(cluster *clusterv1.Cluster) bool {
	return cluster.Labels[inplacev1.GuardLabel] == "true" &&
		(HoldOn(cluster).State != Paused || ptr.Deref(cluster.Spec.Paused, false))
}

// Renew puts back the label and the pause of a hold, should they be missing, and restarts its clock.
func Renew(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) error {
	return errors.Wrap(update(ctx, c, cluster, func() {
		state := HoldOn(cluster).State
		if state == Paused {
			cluster.Spec.Paused = ptr.To(true)
		}
		enter(cluster, state)
	}), "renewing the hold")
}

func enter(cluster *clusterv1.Cluster, state HoldState) {
	label(cluster, inplacev1.GuardLabel, "true")
	annotate(cluster, inplacev1.HoldStateAnnotation, string(state))
	annotate(cluster, inplacev1.HoldSinceAnnotation, time.Now().UTC().Format(time.RFC3339))
}

// Both must match config/guard/guard.yaml.
const (
	guardProbeAnnotation = "inplace.cluster.x-k8s.io/guard-probe"
	guardProbeAnswer     = "the in-place guard is armed"
)

// GuardIsLive reports whether the API server enforces the guard for the Machine's Cluster, by a dry run of a
// write that only the guard refuses.
func GuardIsLive(ctx context.Context, c client.Client, machine *clusterv1.Machine) (bool, error) {
	probe := machine.DeepCopy()
	annotate(probe, guardProbeAnnotation, "")
	err := c.Patch(ctx, probe, client.MergeFrom(machine), client.DryRunAll)
	if err != nil && strings.Contains(err.Error(), guardProbeAnswer) {
		return true, nil
	}
	return false, errors.Wrap(err, "probing the guard")
}
