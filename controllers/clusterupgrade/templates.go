package clusterupgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/topology"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// observeTemplates finds the infrastructure templates that pools get along with the version, from the Cluster's
// class and from the request, and what stands in the way of that.
func (r *Reconciler) observeTemplates(ctx context.Context, s *scope) error {
	s.templates, s.finalTemplates = map[string]capi.Template{}, map[string]capi.Template{}
	if s.cluster.Spec.Topology.IsDefined() && s.only == "" {
		// Before the start the whole way is checked, and from then on one version at a time.
		stops := []version.Version{s.target}
		if !s.started && len(s.ahead) > 0 {
			stops = s.ahead
		}
		for _, stop := range stops {
			if err := r.observeClass(ctx, s, stop); err != nil {
				return err
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.upgrade.Spec.InfrastructureTemplates)) {
		if err := r.observeTemplate(ctx, s, key, string(s.upgrade.Spec.InfrastructureTemplates[key])); err != nil {
			return err
		}
	}
	if s.target.Equal(s.final) {
		s.templates = s.finalTemplates
	}
	plan.SortFindings(s.templateFindings)
	return nil
}

func (r *Reconciler) observeClass(ctx context.Context, s *scope, stop version.Version) error {
	if !slices.ContainsFunc(s.snapshot.Pools, func(p *capi.Pool) bool { return s.snapshot.InTopology(p) && p.Version() != stop.String() }) {
		return nil
	}
	class, err := topology.Class(ctx, r.Client, s.cluster)
	if err != nil {
		return err
	}
	handlers, err := topology.SkippedHandlers(ctx, r.Client)
	if err != nil {
		return err
	}
	s.templateFindings = append(append(s.templateFindings, preflight.ListedInClass(class, stop)...), preflight.SkippedHooks(s.snapshot, handlers))

	forecast, err := topology.Predict(ctx, r.Client, s.snapshot, class, stop)
	if err != nil {
		s.templateFindings = append(s.templateFindings, plan.Finding{
			Severity: plan.Error, Check: preflight.UnpredictableCheck, Object: capi.ID(class),
			Message: fmt.Sprintf("cannot be asked what it would change: %v. The upgrade goes on once its templates can be read and its patches answer.", err),
		})
		return nil
	}
	switch {
	case stop.Equal(s.final):
		maps.Copy(s.finalTemplates, forecast.Templates)
	case stop.Equal(s.target):
		s.templates = forecast.Templates
	}
	s.templateFindings = append(s.templateFindings, preflight.UnchangedByClass(class, forecast, stop)...)
	return nil
}

// observeTemplate checks one entry of spec.infrastructureTemplates, which goes with the final version.
func (r *Reconciler) observeTemplate(ctx context.Context, s *scope, key, value string) error {
	refuse := func(format string, args ...any) error {
		s.templateFindings = append(s.templateFindings, plan.Finding{
			Severity: plan.Error, Check: "InvalidTemplate", Object: capi.ID(s.upgrade),
			Message: fmt.Sprintf("has %q in spec.infrastructureTemplates, ", key) + fmt.Sprintf(format, args...),
		})
		return nil
	}
	pools := slices.DeleteFunc(slices.Clone(s.snapshot.Pools), func(p *capi.Pool) bool {
		ref := p.TemplateRef()
		return !ref.IsDefined() || !plan.Pool{ID: p.ID}.Named(key)
	})
	switch {
	case len(pools) == 0 && s.started:
		return nil // The pool has been deleted.
	case len(pools) == 0:
		return refuse("which names no KubeadmControlPlane, MachineDeployment or lone MachineSet of the Cluster. Correct it.")
	case len(pools) > 1:
		return refuse("which may mean %s or %s. Give it with its kind.", pools[0].ID, pools[1].ID)
	case s.snapshot.InTopology(pools[0]):
		return refuse("whose template comes from the Cluster's class. Remove it, and have a patch of the class choose the image by the version.")
	case s.finalTemplates[pools[0].ID].Name != "":
		return refuse("and names %s a second time. Remove one of the two.", pools[0].ID)
	}

	pool, ref := pools[0], pools[0].TemplateRef()
	name := strings.TrimPrefix(value, ref.Kind+"/")
	if strings.Contains(name, "/") {
		return refuse("with %s, but the pool's template is a %s and must stay one. Correct it.", value, ref.Kind)
	}
	// It counts even while it is missing, so that a hand-back that was cut short is still recognised.
	s.finalTemplates[pool.ID] = capi.Template{Name: name}
	if name == ref.Name {
		return nil
	}
	next, err := pool.ReadTemplate(ctx, r.Client, name)
	if err != nil {
		return err
	} else if next == nil {
		if s.abandoned && pool.IsControlPlane() {
			delete(s.finalTemplates, pool.ID) // KCP can neither compare nor replace a Machine without its template.
		}
		return refuse("with %s, but namespace %s has no %s of that name. Create it, of that kind.", name, s.cluster.Namespace, ref.Kind)
	}
	present, err := pool.ReadTemplate(ctx, r.Client, ref.Name)
	if present != nil {
		s.templateFindings = append(s.templateFindings, preflight.OnlyTheImage(pool.ID, present, next)...)
	}
	return err
}

// newestInClass returns the newest patch of the minor that the Cluster's class lists, if it has a class that does.
func (r *Reconciler) newestInClass(ctx context.Context, cluster *clusterv1.Cluster, minor version.Version) (newest version.Version, err error) {
	if !cluster.Spec.Topology.IsDefined() {
		return newest, nil
	}
	class, err := topology.Class(ctx, r.Client, cluster)
	return topology.Newest(class, minor), err
}
