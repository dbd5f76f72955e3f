package lab

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// WaitUntilShown returns the newest upgrade to version once it is in that phase, and its condition has that reason
// and each of the texts.
func (c *Cluster) WaitUntilShown(ctx context.Context, version string, phase inplacev1.ClusterUpgradePhase, reason string, texts ...string) (*inplacev1.ClusterUpgrade, error) {
	var upgrade *inplacev1.ClusterUpgrade
	err := c.lab.Eventually(ctx, func(ctx context.Context) (err error) {
		if upgrade, err = c.ClusterUpgrade(ctx, version); err != nil {
			return err
		}
		shown := outcome.Of(upgrade)
		if upgrade.Status.Phase != phase || shown.Reason != reason || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown.Message, text) }) {
			return errors.Errorf("%s is %s, %s: %s; want %s, %s with %q", describe(upgrade), upgrade.Status.Phase, shown.Reason, shown.Message, phase, reason, texts)
		}
		return nil
	})
	return upgrade, err
}

// CheckUnheld returns nil if the Cluster is neither paused nor guarded.
func (c *Cluster) CheckUnheld(ctx context.Context) error {
	cluster := &clusterv1.Cluster{}
	if err := c.lab.Client.Get(ctx, c.Key(""), cluster); err != nil {
		return errors.Wrapf(err, "reading Cluster %s", c.Key(""))
	}
	if ptr.Deref(cluster.Spec.Paused, false) || capi.HoldOn(cluster).State != capi.Unheld {
		return errors.Errorf("%s is paused or guarded", describe(cluster))
	}
	return nil
}
