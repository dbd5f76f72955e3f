package clusterupgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	snapshot *capi.Snapshot
	workload *workload.Cluster
	state    *workload.State
}

// observe fills in the situation.
func (r *Reconciler) observe(ctx context.Context, s *scope) (err error) {
	s.now, s.policyName = time.Now(), s.upgrade.Spec.PolicyName
	s.cancelled = !s.upgrade.DeletionTimestamp.IsZero()
	s.started = !s.upgrade.Status.StartedAt.IsZero()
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
	if err := r.watchCluster(ctx, s.cluster); err != nil {
		return err
	}
	// While a node is being upgraded nothing else may start, and the API server may be away.
	if len(s.machines.where(committed)) > 0 {
		return nil
	}
	return r.observeCluster(ctx, s)
}

// observeRequest finds out what is asked for, and whether it is our turn.
func (r *Reconciler) observeRequest(ctx context.Context, s *scope) (err error) {
	if s.requests, err = capi.Requests(ctx, r.Client, s.cluster); err != nil {
		return err
	}
	asked, fix := capi.ID(s.upgrade), "Correct spec.version."
	if s.upgrade.Labels[inplacev1.FromAnnotationLabel] == "true" {
		i := slices.IndexFunc(s.requests, s.asksForUs)
		if i < 0 {
			s.cancelled = true
		} else {
			asked, fix = capi.ID(s.requests[i].On), fmt.Sprintf("Correct the annotation %s.", inplacev1.VersionAnnotation)
		}
		if len(s.requests) > 1 && s.requests[0].Version != s.requests[1].Version && !s.claimed {
			s.refuse(plan.Error, "ConflictingRequests", capi.ID(s.cluster), fmt.Sprintf("asks for %q while %s asks for %q. Remove one of the two annotations.",
				s.requests[0].Version, capi.ID(s.requests[1].On), s.requests[1].Version))
		}
	}
	if s.target, err = version.Parse(s.upgrade.Spec.Version); err != nil {
		s.refuse(plan.Error, "InvalidVersion", asked, fmt.Sprintf("%v. %s", err, fix))
	}
	if s.claimed {
		return nil
	}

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
	// A hold whose ClusterUpgrade was removed by force can only be taken over to finish its hop.
	if left := capi.HoldOn(s.cluster); left.State != capi.Unheld && !left.Version.Equal(s.target) {
		s.refuse(plan.Error, "StillHeld", capi.ID(s.cluster), fmt.Sprintf("is still held for an upgrade to %s. Request that version first.", left.Version))
	} else if left.State != capi.Unheld {
		s.holdAbandoned = true
	}
	return nil
}

func (s *scope) asksForUs(request capi.Request) bool {
	return request.Version == capi.Canonical(s.upgrade.Spec.Version)
}

// observeCluster reads Cluster API's objects and the workload cluster, plans, and runs the checks.
func (r *Reconciler) observeCluster(ctx context.Context, s *scope) (err error) {
	if s.snapshot, err = capi.Observe(ctx, r.Client, s.cluster); err != nil {
		return err
	}
	s.awaitedPause = s.snapshot.AwaitedPause()
	s.awaitedAcceptance = s.snapshot.AwaitedAcceptance(s.snapshot.Pool(s.hold.Pool), s.target)
	if s.refusals = preflight.Supported(s.snapshot); len(s.refusals) > 0 && (s.hold.State == capi.Unheld || s.snapshot.ControlPlane == nil) {
		return nil
	}

	if s.workload, err = r.Workloads.Connect(ctx, s.cluster); err == nil {
		s.state, err = s.workload.Observe(ctx, s.controlPlaneNodes())
	}
	if err != nil {
		s.refuse(plan.Wait, clusterUnreachable, capi.ID(s.cluster), fmt.Sprintf("cannot be observed: %v. The upgrade goes on once its API server answers.", err))
		return nil
	}
	rollouts, err := s.snapshot.Rollouts(ctx, r.Client, s.target)
	if err != nil {
		return err
	}

	way := plan.New(s.observePools(rollouts), s.target)
	s.planned, s.hops = true, way.Hops
	if slices.ContainsFunc(way.Findings, plan.Finding.Blocks) {
		s.refusals, way.Findings = append(s.refusals, way.Findings...), nil
	}
	if s.insideControlPlaneHop() {
		// Another pool's rollout cannot end before the hold does.
		maps.DeleteFunc(rollouts, func(pool, _ string) bool { return pool != s.hold.Pool })
	}
	s.health = preflight.Healthy(s.snapshot, s.state)
	s.findings = slices.Concat(
		preflight.Unpaused(s.snapshot), preflight.Settled(s.snapshot, rollouts), s.health,
		preflight.Upgradable(s.snapshot, s.state, s.target), way.Findings,
	)
	return r.observePolicy(ctx, s)
}

// observePools notes where each pool stands, and returns the pools as the plan takes them.
func (s *scope) observePools(rollouts map[string]string) []plan.Pool {
	s.pools = map[string]pool{}
	var pools []plan.Pool
	for _, objects := range s.snapshot.Pools {
		observed := plan.Pool{ID: objects.ID, Role: plan.Worker, Declared: declared(objects.Version())}
		standing := pool{controlPlane: objects.IsControlPlane(), rollout: rollouts[objects.ID]}
		if standing.controlPlane {
			observed.Role = plan.ControlPlane
		}
		for _, object := range objects.Machines {
			machine := plan.Machine{Name: object.Name, Declared: declared(object.Spec.Version), Running: s.state.Nodes[object.Status.NodeRef.Name].Running}
			if m := s.machines[object.Name]; m != nil {
				machine.Unfinished = m.Status.NodeChanged && !succeeded(m)
				standing.upgradedByUs = standing.upgradedByUs || succeeded(m)
			}
			if !machine.Runs(s.target) {
				standing.remaining = append(standing.remaining, machine.Name)
			}
			standing.touched = standing.touched || standing.upgradedByUs || machine.Touched(s.target)
			observed.Machines = append(observed.Machines, machine)
		}
		standing.unrecorded = !s.handBack(objects, standing.remaining).Done()
		s.pools[objects.ID] = standing
		pools = append(pools, observed)
	}
	return pools
}

func (s *scope) handBack(objects *capi.Pool, except []string) *capi.HandBack {
	return capi.NewHandBack(objects, capi.HandBackTo{Version: s.target, Except: except, CoreDNSTag: workload.ImageTag(s.state.CoreDNSImage)})
}

// observePolicy checks the policy, if any node is left to reach.
func (r *Reconciler) observePolicy(ctx context.Context, s *scope) error {
	if len(s.toStage()) == 0 {
		return nil
	}
	_, err := policy.Resolve(ctx, r.Client, s.cluster, s.policyName)
	if finding, isProblem := policy.AsFinding(err); isProblem {
		s.findings = append(s.findings, finding)
		return nil
	}
	return err
}

// observeEtcd adds what is wrong with etcd to the situation. An external etcd is not ours to ask.
func (r *Reconciler) observeEtcd(ctx context.Context, s *scope) error {
	if !s.planned || s.snapshot.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd.External.IsDefined() {
		return nil
	}
	problems, err := s.workload.EtcdProblems(ctx, slices.Sorted(maps.Keys(s.controlPlaneNodes())))
	found := preflight.EtcdHealthy(s.snapshot, problems)
	s.health, s.findings = append(s.health, found...), append(s.findings, found...)
	return err
}

func (s *scope) controlPlaneNodes() map[string]bool {
	nodes := map[string]bool{}
	for _, machine := range s.snapshot.Pools[0].Machines {
		if machine.Status.NodeRef.IsDefined() {
			nodes[machine.Status.NodeRef.Name] = true
		}
	}
	return nodes
}

func (s *scope) refuse(severity plan.Severity, check, object, message string) {
	s.refusals = append(s.refusals, plan.Finding{Severity: severity, Check: check, Object: object, Message: message})
}

// declared reads the version of an object that may declare none.
func declared(text string) version.Version {
	v, _ := version.Parse(text)
	return v
}
