// Package hookruns makes HookRuns and says where they stand.
package hookruns

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Occasion is one hook at one point of an upgrade. There is at most one HookRun for each.
type Occasion struct {
	Hook              string
	Point             inplacev1.HookPoint
	Pool, Machine, To string
}

// OccasionOf returns what a HookRun is for.
func OccasionOf(spec inplacev1.HookRunSpec) Occasion {
	return Occasion{Hook: spec.Hook, Point: spec.Point, Pool: spec.Pool, Machine: spec.MachineName, To: spec.To}
}

// List returns the ClusterUpgrade's HookRuns.
func List(ctx context.Context, c client.Reader, upgrade *inplacev1.ClusterUpgrade) ([]*inplacev1.HookRun, error) {
	var list inplacev1.HookRunList
	if err := c.List(ctx, &list, client.InNamespace(upgrade.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: upgrade.Spec.ClusterName}); err != nil {
		return nil, errors.Wrap(err, "listing HookRuns")
	}
	var runs []*inplacev1.HookRun
	for i := range list.Items {
		// A move keeps the owner but changes its UID. Deleting with --cascade=orphan does the opposite.
		if run := &list.Items[i]; metav1.IsControlledBy(run, upgrade) || run.Name == name(upgrade, run.Spec) {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// Create creates a HookRun that goes when its ClusterUpgrade does.
func Create(ctx context.Context, c client.Client, upgrade *inplacev1.ClusterUpgrade, spec inplacev1.HookRunSpec) error {
	spec.ClusterName, spec.UpgradeName = upgrade.Spec.ClusterName, upgrade.Name
	run := &inplacev1.HookRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: upgrade.Namespace, Name: name(upgrade, spec), Labels: map[string]string{clusterv1.ClusterNameLabel: spec.ClusterName}},
		Spec:       spec,
	}
	if err := controllerutil.SetControllerReference(upgrade, run, c.Scheme(), controllerutil.WithBlockOwnerDeletion(false)); err != nil {
		return err
	}
	return errors.Wrapf(c.Create(ctx, run), "creating HookRun %s", run.Name)
}

func name(upgrade *inplacev1.ClusterUpgrade, spec inplacev1.HookRunSpec) string {
	suffix := sha256.Sum256(fmt.Append(nil, upgrade.UID, spec.Point, "/", spec.Pool, "/", spec.MachineName, "/", spec.To))
	return fmt.Sprintf("%s-%s-%x", upgrade.Spec.ClusterName, spec.Hook, suffix[:6])
}

// Ended reports whether the hook has succeeded or failed.
func Ended(run *inplacev1.HookRun) bool {
	return run.Status.Phase == inplacev1.HookRunSucceeded || run.Status.Phase == inplacev1.HookRunFailed
}
