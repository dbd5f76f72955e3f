package extension

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// updateMachine fails only for a request that the live objects do not bear out. Every other setback is reported as
// progress, because Cluster API shows that message on the Machine, and hides a failure's in its log.
func (e *Extension) updateMachine(ctx context.Context, request *runtimehooksv1.UpdateMachineRequest, response *runtimehooksv1.UpdateMachineResponse) error {
	s, err := e.verify(ctx, &request.Desired.Machine)
	if err != nil {
		return err
	}
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Cluster", klog.KObj(s.cluster), "Machine", klog.KObj(s.machine)))

	next, err := e.choose(ctx, s)
	if err == nil {
		err = e.act(ctx, s, next)
	}
	switch finding, isProblem := policy.AsFinding(err); {
	case isProblem:
		next.Outcome = outcome.Blocked(finding)
	case err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
		ctrl.LoggerFrom(ctx).Error(err, "Failed to take the Machine's update further")
		next.Outcome = outcome.Retrying(err)
	}
	response.Message = outcome.OneLine(next.Message)
	if !next.Succeeded {
		response.RetryAfterSeconds = max(1, int32(next.LookAgain.Seconds()))
	}
	return nil
}

// verify finds the Machine, and makes sure that Cluster API has asked for this very update.
func (e *Extension) verify(ctx context.Context, desired *clusterv1.Machine) (s *situation, err error) {
	s = &situation{machine: &clusterv1.Machine{}}
	if s.target.Version, err = version.Parse(desired.Spec.Version); err != nil {
		return nil, malformed("desired.machine.spec.version", err)
	}
	if err := e.lookUp(ctx, "desired.machine", desired, s.machine); err != nil {
		return nil, err
	}
	switch id := capi.ID(s.machine); {
	case !updating(s.machine):
		return nil, errors.Errorf("%s: is not being updated in place by Cluster API. To upgrade it, edit the version of its pool", id)
	case s.machine.Spec.Version != desired.Spec.Version:
		return nil, errors.Errorf("%s: declares %q and not %s. To upgrade it, edit the version of its pool", id, s.machine.Spec.Version, s.target.Version)
	}
	if s.cluster, err = e.readCluster(ctx, s.machine.Namespace, s.machine.Spec.ClusterName); err != nil {
		return nil, err
	}
	if !e.responsibleFor(s.cluster) {
		return nil, errors.New(notOurs(s.cluster))
	}
	return s, nil
}

// choose observes as much as can matter, the slowest last, and decides.
func (e *Extension) choose(ctx context.Context, s *situation) (decision, error) {
	ahead, err := e.observeTurn(ctx, s)
	if err != nil {
		return decision{}, err
	}
	if ahead != "" && awaitsWord(s.upgrade) {
		return wait(ahead, recheck), nil
	}

	// Until the drain, a change of policy or catalog starts the Machine over. From then on it keeps what it has.
	var unusable error
	if m := s.upgrade; m == nil || m.Spec.Goal == inplacev1.GoalStage {
		if unusable = e.observePolicy(ctx, &s.site); unusable == nil && s.outdated() {
			return s.do(discard, "starting over with the policy and the catalog as they are now"), nil
		}
	} else {
		s.target.Policy, s.target.Artifacts = m.Spec.Policy, m.Spec.Artifacts
	}
	if !awaitsWord(s.upgrade) {
		return follow(s), nil
	}

	if err := e.observeCluster(ctx, &s.site); err != nil {
		return decision{}, err
	}
	switch next := decide(s); {
	case next.action != nothing && unusable != nil:
		return decision{}, unusable
	case next.action == drain || next.action == upgrade:
		return s.ifEtcdIsHealthy(ctx, next)
	default:
		return next, nil
	}
}

// observeTurn finds the Machine's MachineUpgrade, and says who goes before it, if anyone.
func (e *Extension) observeTurn(ctx context.Context, s *situation) (string, error) {
	all, err := machineupgrades.List(ctx, e.Client, s.cluster.Namespace, s.cluster.Name)
	if err != nil {
		return "", err
	}
	const oneAtATime = ": goes first, since a Cluster's machines are upgraded one at a time."
	var ahead string
	for _, m := range all {
		if m.Name == s.upgradeName() {
			s.upgrade = m
		} else if machineupgrades.InFlight(m) {
			ahead = capi.ID(m) + oneAtATime
		}
	}
	if name, claimed := claimingMachine(s.cluster); claimed && name != s.machine.Name {
		ahead = "Machine/" + name + oneAtATime
	}
	rival, err := e.otherRoute(ctx, s.cluster)
	return cmp.Or(rival, ahead), err
}

func (s *situation) upgradeName() string {
	return machineupgrades.Name(s.machine.Name, s.target.Version.String())
}

// ifEtcdIsHealthy asks each member itself. An external etcd is not ours to ask.
func (s *situation) ifEtcdIsHealthy(ctx context.Context, next decision) (decision, error) {
	if s.snapshot.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.IsDefined() {
		return next, nil
	}
	problems, err := s.workload.EtcdProblems(ctx, slices.Sorted(maps.Keys(s.snapshot.ControlPlaneNodes())))
	if problem := first(preflight.EtcdHealthy(s.snapshot, problems)); problem != "" {
		next = wait(problem, recheck)
	}
	return next, err
}

// act takes the action. Two calls may get here at once: each write then succeeds for one of them.
func (e *Extension) act(ctx context.Context, s *situation, next decision) error {
	if next.action == nothing {
		return nil
	}
	logging.Message(ctx, next.Message, "action", next.action)
	if next.action == discard {
		// Another call may have given it a goal meanwhile, or made its successor.
		unchanged := client.Preconditions{ResourceVersion: &s.upgrade.ResourceVersion}
		return errors.Wrapf(client.IgnoreNotFound(e.Client.Delete(ctx, s.upgrade, unchanged)), "deleting %s", capi.ID(s.upgrade))
	}

	if err := capi.Claim(ctx, e.Client, s.cluster, claimOf(s.machine.Name)); err != nil {
		return err
	}
	switch next.action {
	case stage:
		return machineupgrades.Create(ctx, e.Client, s.machine, s.upgradeName(), s.spec(inplacev1.GoalStage))
	case drain:
		return machineupgrades.Update(ctx, e.Client, s.upgrade, s.spec(inplacev1.GoalDrain))
	default:
		spec := s.upgrade.Spec
		spec.Goal = inplacev1.GoalUpgrade
		return machineupgrades.Update(ctx, e.Client, s.upgrade, spec)
	}
}

// spec allows for what KCP has done before it calls the hooks.
func (s *situation) spec(goal inplacev1.MachineUpgradeGoal) inplacev1.MachineUpgradeSpec {
	spec := s.target.Spec(s.snapshot, s.state, s.machine, goal)
	if !spec.ControlPlane {
		return spec
	}
	// KCP has raised the version in kubeadm's ConfigMap. The first node still has to apply it, since only that
	// uploads the kubelets' new configuration and renews kubeadm's roles.
	spec.Kubeadm.Apply = spec.Kubeadm.Apply || !slices.ContainsFunc(s.controlPlane(), s.runsTarget)
	return spec
}
