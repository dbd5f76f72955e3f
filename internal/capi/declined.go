package capi

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Declines reports whether no update rule may take the Cluster to the version.
func Declines(cluster *clusterv1.Cluster, to inplacev1.FullVersion) bool {
	return slices.ContainsFunc(declined(cluster), func(entry string) bool { return Canonical(entry) == string(to) })
}

// Decline records that. It lives on the Cluster, which outlasts its ClusterUpgrades and goes along in a move.
func Decline(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, to inplacev1.FullVersion) error {
	if Declines(cluster, to) {
		return nil
	}
	return errors.Wrapf(update(ctx, c, cluster, func() {
		annotate(cluster, inplacev1.DeclinedUpdatesAnnotation, strings.Join(append(declined(cluster), string(to)), ","))
	}), "noting on %s that it declines the update to %s", ID(cluster), to)
}

func declined(cluster *clusterv1.Cluster) []string {
	return strings.Fields(strings.ReplaceAll(cluster.Annotations[inplacev1.DeclinedUpdatesAnnotation], ",", " "))
}
