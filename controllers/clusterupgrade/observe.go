package clusterupgrade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// scope is one reconcile's situation, with the objects and connections that its action may need.
type scope struct {
	situation

	upgrade  *inplacev1.ClusterUpgrade
	cluster  *clusterv1.Cluster
	requests []capi.Request
	policy   *policy.Policy
	snapshot *capi.Snapshot
	workload *workload.Cluster
	state    *workload.State

	// templates are the new infrastructure templates, by pool.
	templates   map[string]capi.Template
	reservation capi.Reservation

	// policyFindings count only while there is a node left to reach.
	policyFindings []plan.Finding
}

// observe fills in the situation.
func (r *Reconciler) observe(ctx context.Context, s *scope) (err error) {
	s.now = time.Now()
	s.abandoned = s.upgrade.Spec.Abandon != ""
	s.cancelled = s.abandoned || !s.upgrade.DeletionTimestamp.IsZero()
	s.howToAbandon = fmt.Sprintf("If that cannot be done, abandon the upgrade: set spec.abandon of ClusterUpgrade/%s to %q.", s.upgrade.Name, s.upgrade.Spec.ClusterName)
	s.overwriteLocalChanges = slices.Contains(s.upgrade.Spec.IgnoreChecks, inplacev1.LocalChangesCheck)
	s.started = metav1.HasAnnotation(s.upgrade.ObjectMeta, inplacev1.StartedVersionAnnotation)
	if s.cluster == nil {
		s.clusterDeleted = s.started
		s.refuse(plan.Error, "ClusterNotFound", "Cluster/"+s.upgrade.Spec.ClusterName, "does not exist in this namespace. Create it, or delete this ClusterUpgrade.")
		return nil
	}
	if s.claimed = capi.Claimant(s.cluster) == s.upgrade.Name; s.claimed {
		s.hold = capi.HoldOn(s.cluster)
		s.holdBroken = s.hold.State != capi.Unheld && !capi.Intact(s.cluster)
	}
	if s.clusterDeleted = !s.cluster.DeletionTimestamp.IsZero(); s.clusterDeleted {
		return nil
	}

	if s.machines, err = r.listMachineUpgrades(ctx, s.upgrade); err != nil {
		return err
	}
	if err := r.observeRequest(ctx, s); err != nil || len(s.refusals) > 0 {
		return err
	}
	if _, err := r.infrastructure.Add(ctx, s.cluster); err != nil {
		return err
	}
	// While a node is being upgraded nothing else may start, and the API server may be away.
	if len(s.machines.where(committed)) > 0 {
		return nil
	}
	if err := r.observeCluster(ctx, s); err != nil {
		return err
	}
	s.observeHold()
	return nil
}

// observeHold finds what Cluster API has yet to show of the hold.
func (s *scope) observeHold() {
	held := s.snapshot.Pool(s.hold.Pool)
	s.heldInVain = held != nil && !slices.ContainsFunc(held.Machines, s.mayHaveChanged)
	s.awaitedPause = s.snapshot.AwaitedPause()
	if len(s.pools[s.hold.Pool].remaining) > 0 {
		s.awaitedAcceptance = s.snapshot.AwaitedRelease(held, s.target)
	} else {
		s.awaitedAcceptance = s.snapshot.AwaitedAcceptance(held, s.target, s.isTarget)
	}
	// The topology controller may yet change a template that we have declared. It cannot get through while a pool
	// that is no longer deferred awaits its declaration.
	if held != nil && held.IsControlPlane() && held.Version() == s.target.String() && s.toDeclare() == "" {
		s.awaitedAcceptance = cmp.Or(s.snapshot.AwaitedTopology(true), s.awaitedAcceptance)
	}
	s.awaitedTopology = s.snapshot.AwaitedTopology(false)
}

// observeCluster reads Cluster API's objects and the workload cluster, plans, and runs the checks.
func (r *Reconciler) observeCluster(ctx context.Context, s *scope) (err error) {
	if s.snapshot, err = capi.Observe(ctx, r.Client, s.cluster); err != nil {
		return err
	}
	if s.refusals = preflight.Supported(s.snapshot); len(s.refusals) > 0 && (s.hold.State == capi.Unheld || s.snapshot.ControlPlane == nil) {
		return nil
	}

	if err := r.observeTemplates(ctx, s); err != nil {
		return err
	}

	if s.workload, err = r.Workloads.Connect(ctx, s.cluster); err == nil {
		s.state, err = s.workload.Observe(ctx, s.snapshot.ControlPlaneNodes(), s.machines.vouched(s.now))
	}
	if err != nil {
		s.refuse(plan.Wait, clusterUnreachable, capi.ID(s.cluster), fmt.Sprintf("cannot be observed: %v. The upgrade goes on once its API server answers.", err))
		if s.abandoned {
			s.state = &workload.State{}
			s.observePools(nil)
		}
		return nil
	}
	rollouts, err := s.snapshot.Rollouts(ctx, r.Client, s.handBackTo())
	if err != nil {
		return err
	}

	way := plan.Request{Target: s.target, AllowDowngrade: s.upgrade.Spec.AllowDowngrade, DeclareBefore: s.declaresBefore()}.Plan(s.observePools(rollouts))
	s.planned = true
	s.observeHops(way.Hops)
	if slices.ContainsFunc(way.Findings, plan.Finding.Blocks) {
		s.refusals, way.Findings = append(s.refusals, way.Findings...), nil
	}
	busy := preflight.Settled(s.snapshot, rollouts)
	if s.insideControlPlaneHop() {
		// What Cluster API has to do in other pools cannot end before the hold does.
		busy = slices.DeleteFunc(busy, func(f plan.Finding) bool { return !s.snapshot.Pool(s.hold.Pool).Has(f.Object) })
	}
	if s.cluster.Spec.Topology.IsDefined() && !s.started && len(way.Hops) > 0 {
		busy = append(busy, preflight.TopologySettled(s.snapshot, s.target)...)
	}
	s.health = preflight.Healthy(s.snapshot, s.state)
	for _, node := range s.state.Nodes {
		s.starting = append(s.starting, node.Starting...)
	}
	s.findings = slices.Concat(
		preflight.Unpaused(s.snapshot), busy, s.health,
		preflight.Upgradable(s.snapshot, s.state, s.target), preflight.AddOns(s.state), way.Findings,
		s.templateFindings, s.deferrals, preflight.Afterwards(s.snapshot, way.Hops, s.templates),
	)
	return s.observeAccess(ctx)
}

func (s *scope) mayHaveChanged(machine *clusterv1.Machine) bool {
	m := s.machines[machine.Name]
	return m == nil || capi.Unfinished(machine) || (!m.Status.RolledBack && (m.Spec.Goal == inplacev1.GoalUpgrade || m.Status.NodeChanged || committed(m) || verified(m)))
}

// observeAccess checks the policy and its Secrets, if any node is left to reach.
func (s *scope) observeAccess(ctx context.Context) error {
	if len(s.toStage()) == 0 {
		return nil
	}
	if len(s.policyFindings) > 0 {
		s.findings = append(s.findings, s.policyFindings...)
		return nil
	}
	_, err := s.policy.Unlock(ctx)
	if finding, isProblem := policy.AsFinding(err); isProblem {
		s.findings = append(s.findings, finding)
		return nil
	}
	s.policyUsable = err == nil
	return err
}

// observeEtcd adds what is wrong with etcd to the situation. An external etcd is not ours to ask.
func (r *Reconciler) observeEtcd(ctx context.Context, s *scope) error {
	if !s.planned || s.snapshot.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.IsDefined() {
		return nil
	}
	problems, err := s.workload.EtcdProblems(ctx, slices.Sorted(maps.Keys(s.snapshot.ControlPlaneNodes())))
	found := preflight.EtcdHealthy(s.snapshot, problems)
	s.health, s.findings = append(s.health, found...), append(s.findings, found...)
	return err
}

func (s *scope) refuse(severity plan.Severity, check, object, message string) {
	s.refusals = append(s.refusals, plan.Finding{Severity: severity, Check: check, Object: object, Message: message})
}

// declared reads the version of an object that may declare none.
func declared(text string) version.Version {
	v, _ := version.Parse(text)
	return v
}
