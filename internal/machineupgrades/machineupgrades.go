// Package machineupgrades makes MachineUpgrades, gives them their goals and says where they stand, for both a
// ClusterUpgrade and Cluster API's hooks.
package machineupgrades

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
)

// Name has a suffix that tells the MachineUpgrade from those of the same Machine for other occasions.
func Name(machine, occasion string) string {
	suffix := sha256.Sum256([]byte(occasion))
	return fmt.Sprintf("%s-%x", strings.TrimRight(machine[:min(len(machine), 240)], ".-"), suffix[:3])
}

// List returns a Cluster's MachineUpgrades, whoever owns them.
func List(ctx context.Context, c client.Reader, namespace, cluster string) ([]*inplacev1.MachineUpgrade, error) {
	var list inplacev1.MachineUpgradeList
	if err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster}); err != nil {
		return nil, errors.Wrap(err, "listing MachineUpgrades")
	}
	all := make([]*inplacev1.MachineUpgrade, len(list.Items))
	for i := range list.Items {
		all[i] = &list.Items[i]
	}
	return all, nil
}

// Create creates a MachineUpgrade that goes when its owner does.
func Create(ctx context.Context, c client.Client, owner client.Object, name string, spec inplacev1.MachineUpgradeSpec) error {
	m := &inplacev1.MachineUpgrade{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(),
			Name:      name,
			Labels:    map[string]string{clusterv1.ClusterNameLabel: spec.ClusterName},
		},
		Spec: spec,
	}
	if err := controllerutil.SetControllerReference(owner, m, c.Scheme(), controllerutil.WithBlockOwnerDeletion(false)); err != nil {
		return err
	}
	return errors.Wrapf(c.Create(ctx, m), "creating MachineUpgrade %s", m.Name)
}

// Update fails if the MachineUpgrade has moved on since the decision was taken.
func Update(ctx context.Context, c client.Client, m *inplacev1.MachineUpgrade, spec inplacev1.MachineUpgradeSpec) error {
	patch := client.MergeFromWithOptions(m.DeepCopy(), client.MergeFromWithOptimisticLock{})
	m.Spec = spec
	if spec.Goal == inplacev1.GoalDrain && m.DeletionTimestamp.IsZero() {
		finalizer.Set(m) // The turn begins with that, which would be a write of its own.
	}
	return errors.Wrapf(c.Patch(ctx, m, patch), "setting the goal of MachineUpgrade %s", m.Name)
}
