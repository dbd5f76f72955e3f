package capi

import (
	"context"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Claimant returns the name of the ClusterUpgrade that may work on the Cluster, or "".
func Claimant(cluster *clusterv1.Cluster) string {
	return cluster.Annotations[inplacev1.ClaimAnnotation]
}

// Claim gives the Cluster to a ClusterUpgrade. Of two that claim at once, one gets a conflict.
func Claim(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, upgrade string) error {
	return errors.Wrap(update(ctx, c, cluster, func() { annotate(cluster, inplacev1.ClaimAnnotation, upgrade) }), "claiming the Cluster")
}

// Unclaim frees the Cluster for the next ClusterUpgrade.
func Unclaim(ctx context.Context, c client.Client, cluster *clusterv1.Cluster) error {
	return errors.Wrap(update(ctx, c, cluster, func() { delete(cluster.Annotations, inplacev1.ClaimAnnotation) }), "freeing the Cluster")
}

// Shield keeps MachineHealthChecks from remediating the Machine, and reads it anew.
// It does not cancel a verdict that was already given: see Flagged.
func Shield(ctx context.Context, c client.Client, machine *clusterv1.Machine) error {
	return errors.Wrapf(update(ctx, c, machine, func() {
		if !annotations.HasSkipRemediation(machine) {
			annotate(machine, clusterv1.MachineSkipRemediationAnnotation, "")
			annotate(machine, inplacev1.ShieldAnnotation, "true")
		}
	}), "shielding %s", ID(machine))
}

// MarkUnfinished records that the Machine's node may be partly at the version.
func MarkUnfinished(ctx context.Context, c client.Client, machine *clusterv1.Machine, version string) error {
	return errors.Wrapf(update(ctx, c, machine, func() { annotate(machine, inplacev1.UnfinishedAnnotation, version) }), "marking %s", ID(machine))
}

// Unfinished reports whether the Machine has that record.
func Unfinished(machine *clusterv1.Machine) bool {
	return machine.Annotations[inplacev1.UnfinishedAnnotation] != ""
}

// Maintenance stands in that record for the version of a node that was to keep its own.
const Maintenance = "Maintenance"

// BetweenVersions reports whether what is unfinished is a change of the Machine's version.
func BetweenVersions(machine *clusterv1.Machine) bool {
	return Unfinished(machine) && machine.Annotations[inplacev1.UnfinishedAnnotation] != Maintenance
}

// Marked reports whether Unmark has anything to do.
func Marked(machine *clusterv1.Machine) bool {
	return Unfinished(machine) || machine.Annotations[inplacev1.ShieldAnnotation] != "" || machine.Annotations[inplacev1.WakeAnnotation] != ""
}

// Unmark undoes Shield, MarkUnfinished and Wake. Someone else's skip-remediation annotation stays.
func Unmark(ctx context.Context, c client.Client, machine *clusterv1.Machine) error {
	return errors.Wrapf(update(ctx, c, machine, func() {
		delete(machine.Annotations, inplacev1.UnfinishedAnnotation)
		delete(machine.Annotations, inplacev1.WakeAnnotation)
		if _, ours := machine.Annotations[inplacev1.ShieldAnnotation]; ours {
			delete(machine.Annotations, clusterv1.MachineSkipRemediationAnnotation)
			delete(machine.Annotations, inplacev1.ShieldAnnotation)
		}
	}), "removing our marks from %s", ID(machine))
}

// Flagged reports whether a MachineHealthCheck or a person has asked for the Machine to be remediated.
func Flagged(machine *clusterv1.Machine) bool {
	return annotations.HasRemediateMachine(machine) ||
		conditions.IsFalse(machine, clusterv1.MachineHealthCheckSucceededCondition) ||
		conditions.IsFalse(machine, clusterv1.MachineOwnerRemediatedCondition)
}

// PinHostKey records the Machine's SSH host key. It refuses to replace another key.
func PinHostKey(ctx context.Context, c client.Client, key client.ObjectKey, hostKey string) error {
	return errors.Wrapf(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		machine := &clusterv1.Machine{}
		if err := c.Get(ctx, key, machine); err != nil {
			return err
		}
		if pinned := machine.Annotations[inplacev1.HostKeyAnnotation]; pinned != "" && pinned != hostKey {
			return errors.New("another key was pinned meanwhile")
		}
		return update(ctx, c, machine, func() { annotate(machine, inplacev1.HostKeyAnnotation, hostKey) })
	}), "pinning the host key of Machine/%s", key.Name)
}

// update writes what change does to the object, provided that nobody has written it since it was read.
// If the write fails, the object is of no further use.
func update(ctx context.Context, c client.Client, object client.Object, change func()) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	return c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func annotate(object client.Object, key, value string) {
	annotations.AddAnnotations(object, map[string]string{key: value})
}

func label(object client.Object, key, value string) {
	object.SetLabels(util.MergeMap(map[string]string{key: value}, object.GetLabels()))
}
