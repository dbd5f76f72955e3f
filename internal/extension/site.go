package extension

import (
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// site is a Cluster as one call finds it, with the version that the call is about.
type site struct {
	cluster  *clusterv1.Cluster
	target   machineupgrades.Target
	snapshot *capi.Snapshot
	workload *workload.Cluster
	state    *workload.State
}

// observeCluster reads Cluster API's objects and the workload cluster. No agent's word stands in for a pod's
// readiness here, because KCP goes by that alone and is not paused.
func (e *Extension) observeCluster(ctx context.Context, s *site) (err error) {
	if s.snapshot, err = capi.Observe(ctx, e.Client, s.cluster); err != nil {
		return err
	}
	if s.snapshot.ControlPlane == nil {
		return errors.Errorf("%s: has no KubeadmControlPlane. Create it, or correct spec.controlPlaneRef", capi.ID(s.cluster))
	}
	if s.workload, err = e.Workloads.Connect(ctx, s.cluster); err == nil {
		s.state, err = s.workload.Observe(ctx, s.snapshot.ControlPlaneNodes(), nil)
	}
	if err != nil {
		return errors.Errorf("%s: cannot be observed: %v. The upgrade goes on once its API server answers", capi.ID(s.cluster), err)
	}
	return nil
}

// observePolicy completes the target, and fails with a policy.Problem if a node could not be brought to it.
func (e *Extension) observePolicy(ctx context.Context, s *site) error {
	chosen, err := e.Policies.Choose(ctx, s.cluster, "")
	if err != nil {
		return err
	}
	rules, _ := chosen.Rules() // What can be wrong in them, such as a window, plays no part here.
	s.target.Drain = rules.Pinned.Drain
	catalog, err := chosen.Catalog(ctx)
	if err != nil {
		return err
	}
	if s.target.Policy = chosen.Ref; catalog != nil {
		listed, found := release.Find(catalog, s.target.Version)
		if s.target.Artifacts = listed.Artifacts; !found {
			return &policy.Problem{Finding: plan.Finding{
				Severity: plan.Error, Check: "VersionNotInCatalog", Object: capi.ID(catalog),
				Message: fmt.Sprintf("does not list %s in spec.releases. Add it, or declare a version that it lists.", s.target.Version),
			}}
		}
	}
	_, err = chosen.Unlock(ctx)
	return err
}

func (s *site) controlPlane() []*clusterv1.Machine { return s.snapshot.Pools[0].Machines }

func (s *site) node(machine *clusterv1.Machine) workload.Node {
	return s.state.Nodes[machine.Status.NodeRef.Name]
}

func (s *site) isTarget(running version.Version) bool {
	return release.Runs(running, s.target.Version, s.target.Artifacts)
}

// runsTarget reports whether the Machine's node is known to run the target throughout.
func (s *site) runsTarget(machine *clusterv1.Machine) bool {
	running := s.node(machine).Running
	return len(running) > 0 && !capi.Unfinished(machine) && !slices.ContainsFunc(running, func(v version.Version) bool { return !s.isTarget(v) })
}

// impossible says why the Machine cannot be brought to the target in place, or is "". It goes by what the node
// runs, since a Machine declares its new version before the upgrade, and still does after a rollback.
func (s *site) impossible(machine *clusterv1.Machine) string {
	node, target := s.node(machine), s.target.Version
	switch {
	case node.OperatingSystem == "windows":
		return fmt.Sprintf("Node %s runs Windows", node.Name)
	case node.Architecture != "" && node.Architecture != "amd64" && node.Architecture != "arm64":
		return fmt.Sprintf("Node %s is %s, and the agent runs only on amd64 and arm64", node.Name, node.Architecture)
	}
	versions := node.Running
	if declared, err := version.Parse(machine.Spec.Version); err == nil && len(versions) == 0 {
		versions = []version.Version{declared}
	}
	for _, has := range versions {
		switch {
		case s.isTarget(has):
		case has.Compare(target) > 0:
			return fmt.Sprintf("%s is at %s, so %s would be a downgrade", capi.ID(machine), has, target)
		case has.Major() != target.Major() || has.Minor()+1 < target.Minor():
			return fmt.Sprintf("%s is at %s, so %s would skip a minor version", capi.ID(machine), has, target)
		}
	}
	return ""
}

// aheadOfDeclared is "" unless the target is of a later minor than the control plane is meant to run.
func (s *site) aheadOfDeclared() string {
	kcp := s.snapshot.ControlPlane
	if declared, err := version.Parse(kcp.Spec.Version); err != nil || declared.Minor() >= s.target.Version.Minor() {
		return ""
	}
	return fmt.Sprintf("%s: declares %s, and no kubelet may be ahead of it at %s. Raise its version first.", capi.ID(kcp), kcp.Spec.Version, s.target.Version)
}
