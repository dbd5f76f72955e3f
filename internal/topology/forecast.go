// Package topology works out what Cluster API's topology controller would make of a Cluster at another version.
// It asks that controller's own code, and changes nothing.
package topology

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster/structuredmerge"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// Forecast is what a ClusterClass would change, besides the version.
type Forecast struct {
	// Changes are those that cannot be recorded without a rollout.
	Changes []Change

	// Templates has a template for each pool whose machine image changes, by the pool's ID.
	Templates map[string]capi.Template

	// Behind are those of these pools whose template is not what the class makes of their present version. The new
	// one would hide that their Machines are out of date.
	Behind []string
}

// Change is a field that would have another value.
type Change struct {
	// Patch names the first of the class's patches after which the field differs.
	Patch string

	// Object is the pool, or the Cluster for its infrastructure. Kind is that of the object that has the Field.
	Object, Kind, Field string
}

// Class reads the Cluster's ClusterClass.
func Class(ctx context.Context, c client.Reader, cluster *clusterv1.Cluster) (*clusterv1.ClusterClass, error) {
	class := &clusterv1.ClusterClass{}
	return class, errors.Wrapf(c.Get(ctx, cluster.GetClassKey(), class), "reading ClusterClass %s", cluster.GetClassKey())
}

// Predict compares what the class makes of the target with what it makes of the version that each object has now.
func Predict(ctx context.Context, c client.Client, s *capi.Snapshot, class *clusterv1.ClusterClass, target version.Version) (*Forecast, error) {
	forecast := &Forecast{Templates: map[string]capi.Template{}}
	p := &predictor{renderer: renderer{client: capi.ReadOnce(c), snapshot: s, class: class}, target: target.String(), renamed: map[string]string{}}
	if len(class.Spec.Patches) == 0 {
		return forecast, nil
	}

	found, err := p.compare(ctx, class.Spec.Patches)
	if err != nil {
		return nil, err
	}
	for _, d := range found {
		if d.isImage() {
			p.renamed[d.object] = templateName(s.Pool(d.object), target)
		}
	}
	if len(p.renamed) > 0 {
		// A patch may use a template's name, and these get new ones.
		if found, err = p.compare(ctx, class.Spec.Patches); err != nil {
			return nil, err
		}
	}

	for _, d := range found {
		if _, known := forecast.Templates[d.object]; !d.isImage() || known {
			continue
		}
		forecast.Templates[d.object] = capi.Template{Name: d.after.GetName(), FromClass: d.after}
		if behind, err := p.behind(ctx, d); err != nil {
			return nil, err
		} else if behind {
			forecast.Behind = append(forecast.Behind, d.object)
		}
	}
	forecast.Changes, err = p.blame(ctx, slices.DeleteFunc(found, difference.isImage))
	return forecast, err
}

type predictor struct {
	renderer
	target string

	// renamed has the name of each new infrastructure machine template, by the pool's ID.
	renamed map[string]string
}

// compare returns the fields that those patches would change in the objects that are not at the target yet.
func (p *predictor) compare(ctx context.Context, patches []clusterv1.ClusterClassPatch) ([]difference, error) {
	after, err := p.render(ctx, variant{patches: patches, version: p.target, renamed: p.renamed, marked: true})
	if err != nil {
		return nil, errors.Wrap(err, "at "+p.target)
	}
	var found []difference
	before := map[string]rendering{}
	for _, part := range after.parts() {
		present := p.snapshot.Cluster.Spec.Topology.Version
		if pool := p.snapshot.Pool(part.object); pool != nil {
			present = pool.Version()
		}
		if present == p.target {
			continue
		}
		if before[present] == nil {
			if before[present], err = p.render(ctx, variant{patches: patches, version: present}); err != nil {
				return nil, errors.Wrap(err, "at "+present)
			}
		}
		for _, field := range Differences(before[present][part], after[part]) {
			if part.role != controlPlane || field != "spec.version" && field != "spec.machineTemplate.spec.infrastructureRef.name" {
				found = append(found, difference{part: part, field: field, before: before[present][part], after: after[part]})
			}
		}
	}
	return found, nil
}

// blame applies ever more of the patches, until each difference has appeared.
func (p *predictor) blame(ctx context.Context, unexplained []difference) ([]Change, error) {
	var (
		changes []Change
		applied []clusterv1.ClusterClassPatch
	)
	for _, patch := range p.class.Spec.Patches {
		if len(unexplained) == 0 {
			break
		}
		patch := patch.DeepCopy()
		if patch.External != nil {
			// A validation is meant for the result of all patches, and alone it is no patch.
			if patch.External.ValidateTopologyExtension = ""; patch.External.GeneratePatchesExtension == "" {
				continue
			}
		}
		applied = append(applied, *patch)
		found, err := p.compare(ctx, applied)
		if err != nil {
			return nil, err
		}
		unexplained = slices.DeleteFunc(unexplained, func(d difference) bool {
			appeared := slices.ContainsFunc(found, d.same)
			if appeared {
				changes = append(changes, Change{Patch: patch.Name, Object: d.object, Kind: d.after.GetKind(), Field: d.field})
			}
			return appeared
		})
	}
	if len(unexplained) > 0 {
		return nil, errors.Errorf("its patches give %s of %s another value each time", unexplained[0].field, unexplained[0].after.GetKind())
	}
	return changes, nil
}

// behind asks what the topology controller would: whether applying the template would change the stored one's spec.
func (p *predictor) behind(ctx context.Context, d difference) (bool, error) {
	stored, err := p.snapshot.Pool(d.object).ReadTemplate(ctx, p.client, d.before.GetName())
	if stored == nil {
		return true, err
	}
	// A class may name an older API version of the kind than the one that was read.
	if stored.GetAPIVersion() != d.before.GetAPIVersion() {
		stored = &unstructured.Unstructured{}
		stored.SetGroupVersionKind(d.before.GroupVersionKind())
		if err := p.client.Get(ctx, client.ObjectKeyFromObject(d.before), stored); err != nil {
			return false, errors.Wrapf(err, "reading %s", capi.ID(d.before))
		}
	}
	apply, err := structuredmerge.NewServerSidePatchHelper(ctx, stored, d.before, p.client, noCache{})
	if err != nil {
		return false, errors.Wrapf(err, "comparing %s with the class", capi.ID(stored))
	}
	return apply.HasSpecChanges(), nil
}

type noCache struct{}

func (noCache) Add(string)              {}
func (noCache) Has(string, string) bool { return false }

// templateName is the same for every attempt at a hand-back, so that a crash leaves no second template.
func templateName(pool *capi.Pool, target version.Version) string {
	_, name, _ := strings.Cut(pool.ID, "/")
	suffix := sha256.Sum256(fmt.Append(nil, pool.ID, pool.TemplateRef().Name, target))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:min(len(name), 54)], ".-"), suffix[:4])
}
