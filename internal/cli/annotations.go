package cli

import (
	"context"
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/clusterupgrades"
)

func (l listing) requests(ctx context.Context, further []string) ([]capi.Request, error) {
	cluster, err := l.management.cluster(ctx, l.cluster)
	if err != nil {
		return nil, err
	}
	return interruptibly(ctx, func() ([]capi.Request, error) { return capi.Requests(ctx, l, cluster, further) })
}

// spent reports whether an annotation is only what Git keeps in place after its upgrade has ended.
func spent(request capi.Request, upgrades []*inplacev1.ClusterUpgrade) bool {
	own := where(upgrades, func(u *inplacev1.ClusterUpgrade) bool { return answers(u, request) })
	return !slices.ContainsFunc(own, underWay) && slices.ContainsFunc(own, func(u *inplacev1.ClusterUpgrade) bool { return clusterupgrades.Spends(u, request) })
}

func answers(u *inplacev1.ClusterUpgrade, request capi.Request) bool {
	return fromAnnotation(u) && capi.Canonical(u.Spec.Version) == request.Version
}
