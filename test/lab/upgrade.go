package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// stallPatience is how long WaitForUpgrade lets a stall last. One whose cause was just corrected takes a moment to clear.
const stallPatience = time.Minute

// RequestUpgrade puts the version annotation on the LabCluster, as a user would.
func (c *Cluster) RequestUpgrade(ctx context.Context, version string) error {
	labCluster := &labv1.LabCluster{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, inplacev1.VersionAnnotation, version)
	return errors.Wrapf(c.lab.Client.Patch(ctx, labCluster, client.RawPatch(types.MergePatchType, patch)), "annotating %s", describe(labCluster))
}

// ClusterUpgrade returns the cluster's newest ClusterUpgrade to version.
func (c *Cluster) ClusterUpgrade(ctx context.Context, version string) (*inplacev1.ClusterUpgrade, error) {
	list := &inplacev1.ClusterUpgradeList{}
	if err := c.lab.Client.List(ctx, list, client.InNamespace(c.Namespace)); err != nil {
		return nil, errors.Wrap(err, "listing ClusterUpgrades")
	}
	upgrades := slices.DeleteFunc(list.Items, func(u inplacev1.ClusterUpgrade) bool {
		return u.Spec.ClusterName != c.Name || u.Spec.Version != version
	})
	if len(upgrades) == 0 {
		return nil, errors.Errorf("Cluster %s has no ClusterUpgrade to %s", c.Key(""), version)
	}
	return new(slices.MaxFunc(upgrades, func(a, b inplacev1.ClusterUpgrade) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})), nil
}

// MachineUpgrades returns the cluster's MachineUpgrades.
func (c *Cluster) MachineUpgrades(ctx context.Context) ([]inplacev1.MachineUpgrade, error) {
	list := &inplacev1.MachineUpgradeList{}
	if err := c.lab.Client.List(ctx, list, client.InNamespace(c.Namespace)); err != nil {
		return nil, errors.Wrap(err, "listing MachineUpgrades")
	}
	return slices.DeleteFunc(list.Items, func(u inplacev1.MachineUpgrade) bool { return u.Spec.ClusterName != c.Name }), nil
}

// WaitForUpgrade waits until the upgrade to version has the condition Succeeded, and fails if it stays Stalled.
// It reports each change of the upgrade and of its machines through logf.
func (c *Cluster) WaitForUpgrade(ctx context.Context, version string, logf func(format string, args ...any)) error {
	last := map[string]string{}
	report := func(subject, status string) {
		if last[subject] != status {
			last[subject] = status
			logf("%-12s %s", subject, status)
		}
	}
	lastUnstalled := time.Now()
	return c.lab.Eventually(ctx, func(ctx context.Context) error {
		upgrade, err := c.ClusterUpgrade(ctx, version)
		if err != nil {
			return err
		}
		machines, err := c.MachineUpgrades(ctx)
		if err != nil {
			return err
		}
		for _, m := range machines {
			if metav1.IsControlledBy(&m, upgrade) {
				report(m.Spec.NodeName+" "+m.Spec.Version, phaseLine(string(m.Status.Phase), m.Status.Step))
			}
		}
		status := phaseLine(string(upgrade.Status.Phase), upgrade.Status.Message)
		report(c.Name, status)

		stalled := meta.FindStatusCondition(upgrade.Status.Conditions, inplacev1.StalledCondition)
		switch {
		case meta.IsStatusConditionTrue(upgrade.Status.Conditions, inplacev1.SucceededCondition):
			return nil
		case stalled == nil || stalled.Status != metav1.ConditionTrue:
			lastUnstalled = time.Now()
		case time.Since(lastUnstalled) > stallPatience:
			return Final(errors.Errorf("%s has stalled: %s", describe(upgrade), stalled.Message))
		}
		return errors.Errorf("%s is at %s", describe(upgrade), status)
	})
}

func phaseLine(phase, detail string) string {
	if detail == "" {
		return phase
	}
	return phase + ": " + detail
}
