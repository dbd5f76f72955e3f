package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
)

// Rules are what a policy says of a rollout. The zero value has the defaults.
type Rules struct {
	// Pinned is what an upgrade keeps from its start on. The rest follows the policy as it changes.
	Pinned inplacev1.PinnedPolicySpec

	Windows        rollout.Windows
	MaxUnreadyPods *intstr.IntOrString
	workers        inplacev1.WorkersPolicy
}

// Rules returns the policy's, as they are now.
func (p *Policy) Rules() (Rules, error) {
	rules, err := readRules(p.object)
	rules.Pinned.Policy = p.Ref
	return rules, err
}

// readRules returns a Problem for what admission cannot tell is wrong, along with all that it could read.
func readRules(object *inplacev1.UpgradePolicy) (Rules, error) {
	spec := object.Spec
	rules := Rules{
		Pinned:         inplacev1.PinnedPolicySpec{ControlPlaneApproval: spec.ControlPlane.Approval, Workers: spec.Workers, Drain: spec.Drain, Hooks: spec.Hooks, Certificates: spec.Certificates},
		MaxUnreadyPods: spec.MaxUnreadyPods, workers: spec.Workers,
	}
	var err error
	rules.Windows, err = rollout.ParseWindows(spec.Windows)
	for i, pool := range spec.Workers.Pools {
		err = cmp.Or(err, checkSelector(&pool.Selector, fmt.Sprintf("spec.workers.pools[%d].selector", i)))
	}
	for i, hook := range spec.Hooks {
		err = cmp.Or(err, checkSelector(hook.PoolSelector, fmt.Sprintf("spec.hooks[%d].poolSelector", i)))
	}
	if spec.Certificates != nil {
		for i, name := range spec.Certificates.APIServerSANs {
			err = cmp.Or(err, checkSAN(name, fmt.Sprintf("spec.certificates.apiServerSANs[%d]", i)))
		}
	}
	if err != nil {
		return rules, problem("InvalidPolicy", capi.ID(object), fmt.Sprintf("%v. Correct it.", err))
	}
	return rules, nil
}

func checkSelector(selector *metav1.LabelSelector, field string) error {
	_, err := metav1.LabelSelectorAsSelector(selector)
	return errors.Wrapf(err, "%s is invalid", field)
}

func checkSAN(name inplacev1.SAN, field string) error {
	if _, err := netip.ParseAddr(string(name)); err != nil && strings.Contains(string(name), ":") {
		return errors.Errorf("%s is %q, which is not an IPv6 address", field, name)
	}
	return nil
}

// DeclaresBefore reports whether worker pools get the new version in their templates before their nodes have it.
func (r Rules) DeclaresBefore() bool { return r.Pinned.Workers.Declare == inplacev1.DeclareBefore }

// EveryMinor reports whether workers follow the control plane at each of its minors.
func (r Rules) EveryMinor() bool { return r.Pinned.Workers.Hops == inplacev1.HopsEveryMinor }

// Pace returns the pool's. That of the control plane is always one machine at a time.
func (r Rules) Pace(pool *capi.Pool) rollout.Pace {
	pace := rollout.Pace{MaxUnavailable: 1}
	if pool.IsControlPlane() {
		return pace
	}
	own := setApart(r.workers, pool)
	if limit := cmp.Or(own.MaxUnavailable, r.workers.MaxUnavailable); limit != nil {
		scaled, _ := intstr.GetScaledValueFromIntOrPercent(limit, len(pool.Machines), false) // Admission has checked it.
		pace.MaxUnavailable = max(scaled, 1)
	}
	pace.Canaries = int(cmp.Or(own.Canaries, r.workers.Canaries))
	if soak := cmp.Or(own.Soak, r.workers.Soak); soak != nil && soak.Duration > 0 {
		pace.Canaries, pace.Soak = max(pace.Canaries, 1), soak.Duration
	}
	return pace
}

// AtFullPace reports whether so many machines in flight leave no room in any pool, whatever its labels and size.
func (r Rules) AtFullPace(inFlight int) bool {
	limit := r.workers.MaxUnavailable
	return len(r.workers.Pools) == 0 && (limit == nil || (limit.Type == intstr.Int && limit.IntValue() <= inFlight))
}

// NeedsApproval reports whether the pool's machines wait for a person.
func (r Rules) NeedsApproval(pool *capi.Pool) bool {
	if pool.IsControlPlane() {
		return r.Pinned.ControlPlaneApproval == inplacev1.ApprovalManual
	}
	return cmp.Or(setApart(r.Pinned.Workers, pool).Approval, r.Pinned.Workers.Approval) == inplacev1.ApprovalManual
}

// HooksOf returns the hooks whose poolSelector, if they have one, selects the pool.
func (r Rules) HooksOf(pool *capi.Pool) (hooks []inplacev1.Hook) {
	for _, hook := range r.Pinned.Hooks {
		if hook.PoolSelector == nil || selects(hook.PoolSelector, pool) {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

func setApart(workers inplacev1.WorkersPolicy, pool *capi.Pool) inplacev1.PoolPolicy {
	for _, entry := range workers.Pools {
		if selects(&entry.Selector, pool) {
			return entry
		}
	}
	return inplacev1.PoolPolicy{}
}

func selects(selector *metav1.LabelSelector, pool *capi.Pool) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pool.Labels()))
}
