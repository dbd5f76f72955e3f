package mirror

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// ErrVersionList is the one error of Path that lies with the source, and not with what was asked.
var ErrVersionList = errors.New("the source does not tell the newest patch")

// Path returns the versions at which a control plane stops after from, in order and with the target last. Without
// from, those are via and to. A minor, whether it is given or lies on the way, stands for its newest patch in the
// options' catalog or, without one, at their source.
func Path(ctx context.Context, options Options, from, to string, via []string) ([]version.Version, error) {
	s, err := newSource(options.Source, options.Progress)
	if err != nil {
		return nil, err
	}
	var asked []version.Version
	for _, text := range append(slices.Clone(via), to) {
		v, onlyMinor := version.ParseMinor(text)
		if onlyMinor {
			v, err = s.newest(ctx, options.Catalog, v)
		} else {
			v, err = version.Parse(text)
		}
		if err != nil {
			return nil, err
		}
		asked = append(asked, v)
	}
	if from == "" {
		return slices.SortedStableFunc(slices.Values(asked), version.Version.Compare), nil
	}

	start, onlyMinor := version.ParseMinor(from)
	if !onlyMinor {
		if start, err = version.Parse(from); err != nil {
			return nil, err
		}
	}
	request := plan.Request{Via: asked[:len(via)], Target: asked[len(via)]}
	pools := []plan.Pool{{ID: "the control plane", Role: plan.ControlPlane, Declared: start, Machines: []plan.Machine{{Running: []version.Version{start}}}}}
	request.AllowDowngrade = true // The files are the same either way.
	for _, minor := range request.MissingStops(pools) {
		stop, err := s.newest(ctx, options.Catalog, minor)
		if err != nil {
			return nil, err
		}
		request.Via = append(slices.Clip(request.Via), stop)
	}
	way := request.Plan(pools)
	if i := slices.IndexFunc(way.Findings, plan.Finding.Blocks); i >= 0 {
		return nil, errors.Errorf("%s %s", way.Findings[i].Object, strings.TrimSuffix(way.Findings[i].Message, "."))
	}
	var stops []version.Version
	for _, hop := range way.Hops {
		stops = append(stops, hop.To)
	}
	// Workers may need the target even if the control plane has it.
	return slices.CompactFunc(append(stops, request.Target), version.Version.Equal), nil
}
