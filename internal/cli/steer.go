package cli

import (
	"context"
	"encoding/json"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// patchSpec writes one field, if the upgrade still has that metadata. It is strict, or an older CRD would drop the
// field and leave the user believing, say, that the upgrade is suspended.
func (m *management) patchSpec(ctx context.Context, upgrade *inplacev1.ClusterUpgrade, still map[string]any, field string, value any) error {
	patch, err := json.Marshal(map[string]any{"metadata": still, "spec": map[string]any{field: value}})
	if err != nil {
		return errors.WithStack(err)
	}
	err = m.Patch(ctx, upgrade, client.RawPatch(types.MergePatchType, patch), client.FieldValidation(metav1.FieldValidationStrict))
	return errors.Wrapf(err, "writing spec.%s of ClusterUpgrade %s", field, upgrade.Name)
}

// setSwitch turns a field of the spec on or off. It does not fight a tool that applies the field, unless forced to.
func (m *management) setSwitch(ctx context.Context, upgrade *inplacev1.ClusterUpgrade, field string, on, force bool) error {
	if by := capi.Appliers(upgrade, "spec", field); len(by) > 0 && !force {
		return errors.Errorf("spec.%s of ClusterUpgrade %s is applied by %s, which would put it back. Change it in Git, or suspend that tool and give --force to suspend, resume or ignore-windows", field, upgrade.Name, by[0])
	}
	var value any // Off is absent, as in an upgrade that never had it.
	if on {
		value = true
	}
	// With the UID, the write cannot reach a later upgrade of the same name.
	return m.patchSpec(ctx, upgrade, map[string]any{"uid": upgrade.UID}, field, value)
}

// addApprovals keeps the entries that someone else adds meanwhile, and returns those that are new.
func (m *management) addApprovals(ctx context.Context, upgrade *inplacev1.ClusterUpgrade, entries []string) (added []string, _ error) {
	// The manager's every write of the status is a conflict too.
	patience := wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 1}
	err := retry.RetryOnConflict(patience, func() error {
		all := distinct(append(upgrade.DeepCopy().Spec.Approved, entries...))
		if added = all[len(distinct(upgrade.Spec.Approved)):]; len(added) == 0 {
			return nil
		}
		err := m.patchSpec(ctx, upgrade, map[string]any{"resourceVersion": upgrade.ResourceVersion}, "approved", all)
		if apierrors.IsConflict(err) {
			if err := m.refresh(ctx, upgrade); err != nil {
				return err
			}
		}
		return err
	})
	return added, err
}

// refresh lists, since nothing else in the plugin needs the right to get a ClusterUpgrade.
func (m *management) refresh(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) error {
	list := &inplacev1.ClusterUpgradeList{}
	if err := m.List(ctx, list, client.InNamespace(upgrade.Namespace), named(upgrade.Name)); err != nil {
		return explainKind(err, "listing", "ClusterUpgrade")
	}
	if len(list.Items) == 0 || list.Items[0].UID != upgrade.UID || finished(&list.Items[0]) {
		return errors.Errorf("ClusterUpgrade %s has just ended", upgrade.Name)
	}
	*upgrade = list.Items[0]
	return nil
}

func forceFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false, "Write the field even though a tool such as Flux applies it, and may put it back")
}

func (p *plugin) remindOfSuspend(upgrade *inplacev1.ClusterUpgrade) {
	if upgrade.Spec.Suspend {
		p.out.Say(console.Yellow, "It is suspended, so nothing starts before %s.", p.command("resume", upgrade.Spec.ClusterName))
	}
}
