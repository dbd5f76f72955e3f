package clusterupgrade

import (
	"context"
	"fmt"
	"strings"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/hookruns"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// observeRules finds the rules of the rollout: the policy's, and from the start on partly those that were pinned.
func (r *Reconciler) observeRules(ctx context.Context, s *scope) (err error) {
	if s.policy != nil {
		s.rules, err = s.policy.Rules()
		if finding, isProblem := policy.AsFinding(err); isProblem {
			s.invalidRules = []plan.Finding{finding}
		}
	}
	if s.started && s.upgrade.Annotations[inplacev1.StartedPolicyAnnotation] != "" {
		pinned := &inplacev1.PinnedPolicy{}
		if err := r.Client.Get(ctx, client.ObjectKeyFromObject(s.upgrade), pinned); client.IgnoreNotFound(err) != nil {
			return errors.Wrap(err, "reading the PinnedPolicy")
		}
		if s.pinned = metav1.IsControlledBy(pinned, s.upgrade); s.pinned {
			s.rules.Pinned = pinned.Spec
		} else if s.policy != nil && len(s.invalidRules) == 0 && !s.pausedByOthers() && !s.abandoned && (!s.cancelled || s.hold.State == capi.Paused) {
			s.unpinned = true
		} else if s.cancelled {
			s.rules.Pinned.Hooks = nil // No HookRun can do without the PinnedPolicy.
		}
	}
	s.drain, s.hooks = s.rules.Pinned.Drain, s.rules.Pinned.Hooks
	if !s.upgrade.Spec.IgnoreWindows {
		s.nextWindow, s.closed = s.rules.Windows.Closed(s.now)
	}
	if !s.started || len(s.hooks) == 0 {
		return nil
	}

	runs, err := hookruns.List(ctx, r.Client, s.upgrade)
	s.hookRuns = map[hookruns.Occasion]*inplacev1.HookRun{}
	for _, run := range runs {
		s.hookRuns[hookruns.OccasionOf(run.Spec)] = run
	}
	return err
}

// pin stores what the upgrade keeps of its policy. That is in a kind of its own, since whoever could write it into
// the ClusterUpgrade would have root on the nodes.
func (r *Reconciler) pin(ctx context.Context, s *scope) error {
	pinned := &inplacev1.PinnedPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.upgrade.Namespace, Name: s.upgrade.Name, Labels: map[string]string{clusterv1.ClusterNameLabel: s.cluster.Name}},
		Spec:       s.rules.Pinned,
	}
	if err := controllerutil.SetControllerReference(s.upgrade, pinned, r.Client.Scheme(), controllerutil.WithBlockOwnerDeletion(false)); err != nil {
		return err
	}
	err := r.Client.Create(ctx, pinned)
	if apierrors.IsAlreadyExists(err) {
		// An earlier ClusterUpgrade of this name has left it, unless another manager has just made it.
		if err = r.Client.Get(ctx, client.ObjectKeyFromObject(pinned), pinned); err == nil && !metav1.IsControlledBy(pinned, s.upgrade) {
			err = r.Client.Delete(ctx, pinned, client.Preconditions{UID: &pinned.UID})
		}
	}
	return errors.Wrap(client.IgnoreNotFound(err), "pinning the policy")
}

func (r *Reconciler) runHooks(ctx context.Context, s *scope, due []inplacev1.HookRunSpec) error {
	for _, spec := range due {
		if err := hookruns.Create(ctx, r.Client, s.upgrade, spec); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// dropHooks deletes the HookRuns that would otherwise outlast the upgrade.
func (r *Reconciler) dropHooks(ctx context.Context, s *scope) error {
	for _, run := range s.hookRunsWhere(func(run *inplacev1.HookRun) bool { return !hookruns.Ended(run) }) {
		if err := r.Client.Delete(ctx, run); client.IgnoreNotFound(err) != nil {
			return errors.Wrapf(err, "deleting %s", capi.ID(run))
		}
	}
	return nil
}

// observePods adds to the situation that too many pods are not Ready, if the policy asks about that.
func (s *scope) observePods(ctx context.Context) {
	pods, err := s.workload.ObservePods(ctx)
	if err != nil {
		s.findings = append(s.findings, plan.Finding{
			Severity: plan.Wait, Check: clusterUnreachable, Object: capi.ID(s.cluster),
			Message: fmt.Sprintf("cannot be observed: %v. The upgrade goes on once that can be read.", err),
		})
		return
	}
	s.findings = append(s.findings, preflight.UnreadyPods(s.snapshot, pods, *s.rules.MaxUnreadyPods)...)
}

// bareName returns the name alone of Kind/name or namespace/name.
func bareName(id string) string { return id[strings.LastIndex(id, "/")+1:] }
