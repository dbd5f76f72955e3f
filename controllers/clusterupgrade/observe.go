package clusterupgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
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
	rules    policy.Rules
	snapshot *capi.Snapshot
	workload *workload.Cluster
	state    *workload.State

	// records are all of the upgrade's MachineUpgrades. othersAtWork is true if the Cluster has others that have not ended.
	records      []*inplacev1.MachineUpgrade
	othersAtWork bool

	// through are the Machines that have had their turn at the final version.
	through map[string]bool

	// via are the control plane's stops, and ahead the versions to which any hop has yet to lead.
	via, ahead []version.Version

	// underWay is true if a machine in flight or a hold has set the target.
	underWay bool

	// The new infrastructure templates, by pool: those that go with the target, and with the final version.
	templates, finalTemplates map[string]capi.Template
	reservation               capi.Reservation

	// pinned is true if the rules are partly the PinnedPolicy's. invalidRules says what could not be read of the rest.
	pinned       bool
	invalidRules []plan.Finding

	// unobserved is true if the state is only what the Machines remember.
	unobserved bool

	// etcdAsked is true once the findings have what its members say.
	etcdAsked bool

	// catalogUnknown is true if there may be a catalog, though none was read.
	catalogUnknown bool

	// policyFindings count only while there is a node left to reach.
	policyFindings []plan.Finding
}

// observe fills in the situation.
func (r *Reconciler) observe(ctx context.Context, s *scope) error {
	s.now, s.suspended, s.only = r.Clock.Now(), s.upgrade.Spec.Suspend, s.upgrade.Spec.Only
	s.abandoned = s.upgrade.Spec.Abandon != ""
	s.cancelled = s.abandoned || !s.upgrade.DeletionTimestamp.IsZero()
	s.howToAbandon = fmt.Sprintf("If that cannot be done, abandon the upgrade: set spec.abandon of ClusterUpgrade/%s to %q.", s.upgrade.Name, s.upgrade.Spec.ClusterName)
	s.dryRun, s.ignoreChecks, s.skipped = s.upgrade.Spec.DryRun, s.upgrade.Spec.IgnoreChecks, map[string]bool{}
	for _, name := range s.upgrade.Spec.Skip {
		s.skipped[name] = true
	}
	s.started = metav1.HasAnnotation(s.upgrade.ObjectMeta, inplacev1.StartedVersionAnnotation)
	s.showsObstacle = slices.ContainsFunc(s.upgrade.Status.Findings, func(f inplacev1.Finding) bool { return f.Severity != string(plan.Warning) })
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

	all, err := machineupgrades.List(ctx, r.Client, s.cluster.Namespace, s.cluster.Name)
	if err != nil {
		return err
	}
	s.records = ownedBy(s.upgrade, all)
	s.othersAtWork = len(slices.DeleteFunc(all, ended)) > len(slices.DeleteFunc(slices.Clone(s.records), ended))
	if err = r.observeRequest(ctx, s); err == nil {
		err = r.observeRules(ctx, s)
	}
	if err == nil {
		err = r.observeSize(ctx, s)
	}
	if s.resumeTarget(); err != nil || len(s.refusals) > 0 {
		return err
	}
	if _, err := r.infrastructure.Add(ctx, s.cluster); err != nil {
		return err
	}
	if s.onlyFollows(s.rules.AtFullPace) {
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
	if s.hold.State != capi.Unheld {
		s.asleep = s.snapshot.Asleep(s.now)
	}
	if len(s.pools[s.hold.Pool].behind) > 0 {
		s.awaitedAcceptance = s.snapshot.AwaitedRelease(held, s.target)
	} else {
		s.awaitedAcceptance = s.snapshot.AwaitedAcceptance(held, s.target, s.isTarget)
	}
	// The topology controller may yet change a template that we have declared. It cannot get through while a pool
	// that is no longer deferred awaits its declaration.
	if held != nil && held.IsControlPlane() && held.Version() == s.target.String() && s.toDeclare() == "" {
		s.awaitedAcceptance = cmp.Or(s.snapshot.AwaitedTopology(true), s.awaitedAcceptance)
	}
	s.awaitedTopology = s.snapshot.AwaitedTopology(s.leavesBehind)
	if s.only != "" {
		s.awaitedTopology = "" // It has been given nothing to reconcile.
	}
}

// observeCluster reads Cluster API's objects and the workload cluster, plans, and runs the checks.
func (r *Reconciler) observeCluster(ctx context.Context, s *scope) (err error) {
	if s.snapshot, err = capi.Observe(ctx, r.Client, s.cluster); err != nil {
		return err
	}
	if s.refusals = preflight.Supported(s.snapshot); len(s.refusals) > 0 && (s.hold.State == capi.Unheld || s.snapshot.ControlPlane == nil) {
		return nil
	}

	s.observeCertificates()
	if connection, away := r.Workloads.Connect(ctx, s.cluster); away != nil {
		err = away
	} else {
		s.workload = connection
		s.state, err = s.workload.Observe(ctx, s.snapshot.ControlPlaneNodes(), s.machines.vouched(s.now))
	}
	if s.unobserved = err != nil && s.mayBeExpired(); s.unobserved {
		s.state = lastKnown(s.snapshot)
	} else if err != nil {
		s.refuse(plan.Wait, clusterUnreachable, capi.ID(s.cluster), fmt.Sprintf("cannot be observed: %v. %s", err, s.unreachableRemedy()))
		if !s.abandoned {
			return nil
		}
		s.state = &workload.State{}
		if err := r.observeTemplates(ctx, s); err != nil {
			return err
		}
		s.observePools(nil)
		return nil
	}

	s.observeCoreDNS()
	if known, err := r.observePath(ctx, s); !known {
		return err
	}
	if err := r.observeTemplates(ctx, s); err != nil {
		return err
	}
	to := s.handBackTo()
	if s.only != "" {
		to.Version = declared(s.snapshot.ControlPlane.Spec.Version) // The request's may be that of older workers.
	}
	rollouts, err := s.snapshot.Rollouts(ctx, r.Client, to)
	if err != nil {
		return err
	}

	// The first plan gave the target. This one also knows which pools swap their template.
	way := s.request().Plan(s.plannedPools())
	s.planned = true
	s.observeHops(way.Hops)
	s.observeCoreDNS()
	if slices.ContainsFunc(way.Findings, plan.Finding.Blocks) {
		s.refusals, way.Findings = append(s.refusals, way.Findings...), nil
	}
	s.leavesBehind = slices.ContainsFunc(way.Findings, func(f plan.Finding) bool { return f.Check == plan.LeftBehindCheck })
	s.observePools(rollouts)
	s.check(way, rollouts)
	s.checkRequest()
	if err := s.observeAddOnRollouts(ctx); err != nil {
		return err
	}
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

func (s *scope) refuse(severity plan.Severity, check, object, message string) {
	s.refusals = append(s.refusals, plan.Finding{Severity: severity, Check: check, Object: object, Message: message})
}

// declared reads the version of an object that may declare none.
func declared(text string) version.Version {
	v, _ := version.Parse(text)
	return v
}
