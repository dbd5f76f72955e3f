package clusterupgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// observeRequest finds out what is asked for, and whether it is our turn.
func (r *Reconciler) observeRequest(ctx context.Context, s *scope) (err error) {
	if s.requests, err = capi.Requests(ctx, r.Client, s.cluster, r.VersionAnnotations); err != nil {
		return err
	}
	asked, field := capi.ID(s.upgrade), "spec.version"
	if s.upgrade.Labels[inplacev1.FromAnnotationLabel] == "true" {
		ours := slices.IndexFunc(s.requests, s.asksForUs)
		other := slices.IndexFunc(s.requests, func(request capi.Request) bool { return !s.asksForUs(request) })
		if ours < 0 {
			if s.cancelled = true; other >= 0 {
				s.successor = s.requests[other].Version
			}
		} else {
			asked, field = capi.ID(s.requests[ours].On), "the annotation "+s.requests[ours].Annotation
		}
		if ours >= 0 && other >= 0 && !s.claimed {
			s.refuse(plan.Error, "ConflictingRequests", asked, fmt.Sprintf("asks for %q while %s asks for %q in %s. Remove one of the two annotations.",
				s.requests[ours].Version, capi.ID(s.requests[other].On), s.requests[other].Version, s.requests[other].Annotation))
		}
	}

	s.observeVia()
	if err := r.observeVersion(ctx, s, asked, field); err != nil || s.claimed {
		return err
	}
	return r.observeTurn(ctx, s)
}

func (s *scope) asksForUs(request capi.Request) bool {
	return request.Version == capi.Canonical(s.upgrade.Spec.Version)
}

// observeVersion finds the version, the policy and the catalog. asked and field say where the version was given.
func (r *Reconciler) observeVersion(ctx context.Context, s *scope, asked, field string) (err error) {
	requested := s.upgrade.Spec.Version
	if s.started {
		requested = s.upgrade.Annotations[inplacev1.StartedVersionAnnotation]
	}
	minor, onlyMinor := version.ParseMinor(requested)
	if !onlyMinor {
		if s.final, err = version.Parse(requested); err != nil {
			s.refuse(plan.Error, "InvalidVersion", asked, fmt.Sprintf("%v. Correct %s.", err, field))
			return nil
		}
	}

	s.catalog, err = r.observePolicy(ctx, s)
	s.catalogUnknown = err != nil
	if err == nil && onlyMinor {
		s.final, err = r.newest(ctx, s, minor)
	}
	if finding, isProblem := policy.AsFinding(err); isProblem {
		// With a version in hand, a hold can still be ended and a cancel carried out.
		if s.final.IsZero() {
			s.refusals = append(s.refusals, finding)
		} else {
			s.policyFindings = append(s.policyFindings, finding)
		}
		return nil
	}
	if err == nil {
		s.checkListed(s.final)
	}
	return err
}

// observePolicy finds the policy, and returns its catalog if there is one.
func (r *Reconciler) observePolicy(ctx context.Context, s *scope) (_ *inplacev1.ReleaseCatalog, err error) {
	if s.started {
		s.policy, err = r.Policies.Get(ctx, s.cluster, s.upgrade.Annotations[inplacev1.StartedPolicyAnnotation])
	} else {
		s.policy, err = r.Policies.Choose(ctx, s.cluster, s.upgrade.Spec.PolicyName)
	}
	if err != nil {
		return nil, err
	}
	s.policyRef, s.method = s.policy.Ref, s.policy.Method()
	return s.policy.Catalog(ctx)
}

// begin fixes the version, the path and the policy. They are stored outside the status, which a restore or a move drops.
func (r *Reconciler) begin(ctx context.Context, s *scope) error {
	patch := client.MergeFromWithOptions(s.upgrade.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if err := s.noteServingAddOns(ctx); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&s.upgrade.ObjectMeta, inplacev1.StartedVersionAnnotation, s.final.String())
	var via []string
	for _, stop := range s.controlPlaneStops() {
		if !stop.Equal(s.final) {
			via = append(via, stop.String())
		}
	}
	if len(via) > 0 {
		metav1.SetMetaDataAnnotation(&s.upgrade.ObjectMeta, inplacev1.StartedViaAnnotation, strings.Join(via, ","))
	}
	metav1.SetMetaDataAnnotation(&s.upgrade.ObjectMeta, inplacev1.StartedPolicyAnnotation, s.policyRef)
	if err := r.Client.Patch(ctx, s.upgrade, patch); err != nil {
		return errors.Wrap(err, "fixing the version, the path and the policy")
	}
	s.started = true
	return nil
}

// observeTurn finds what keeps this upgrade from claiming the Cluster.
func (r *Reconciler) observeTurn(ctx context.Context, s *scope) error {
	if name := capi.Claimant(s.cluster); name != "" {
		other := &inplacev1.ClusterUpgrade{}
		switch err := r.Client.Get(ctx, client.ObjectKey{Namespace: s.cluster.Namespace, Name: name}, other); {
		case client.IgnoreNotFound(err) != nil:
			return errors.Wrapf(err, "reading ClusterUpgrade %s", name)
		case err == nil && !finished(other) && other.Spec.ClusterName == s.cluster.Name:
			s.refuse(plan.Wait, "AnotherUpgrade", capi.ID(other), "is working on this Cluster. This upgrade starts once that one has ended or is deleted.")
			return nil
		}
	}
	// A node finishes its upgrade even if Cluster API's annotation is taken off its Machine.
	all, err := machineupgrades.List(ctx, r.Client, s.cluster.Namespace, s.cluster.Name)
	if err != nil {
		return err
	}
	for _, m := range all {
		if machineupgrades.FromHook(m) && inFlight(m) {
			s.refuse(plan.Wait, "AnotherUpgrade", capi.ID(m), "is working on this Cluster for Cluster API's hooks. This upgrade starts once that has ended.")
			return nil
		}
	}
	// A hold whose ClusterUpgrade was removed by force can only be taken over to finish its hop.
	if left := capi.HoldOn(s.cluster); left.State != capi.Unheld && (s.dryRun || !left.Version.Equal(s.final)) {
		s.refuse(plan.Error, "StillHeld", capi.ID(s.cluster), fmt.Sprintf("is still held for an upgrade to %s. Request that version first.", left.Version))
	} else if left.State != capi.Unheld {
		s.holdOrphaned = true
	}
	return nil
}
