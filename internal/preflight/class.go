package preflight

import (
	"maps"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/topology"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// The checks of a class that an abandon does not simply get past.
const (
	NotInClassCheck    = "VersionNotInClass"
	ClassChangesCheck  = "ClassChangesTemplate"
	UnpredictableCheck = "ClassNotPredictable"
)

// ListedInClass finds a target that the class's list of versions, if it has one, lacks.
func ListedInClass(class *clusterv1.ClusterClass, target version.Version) []plan.Finding {
	var findings findings
	if listed := class.Spec.KubernetesVersions; len(listed) > 0 && !slices.Contains(listed, target.String()) {
		findings.add(plan.Error, NotInClassCheck, capi.ID(class),
			"does not list %s in spec.kubernetesVersions. Add it, or request a version that it lists: %s.", target, strings.Join(listed, ", "))
	}
	return findings
}

// UnchangedByClass finds what the class would change at the target, and so have Cluster API roll out.
func UnchangedByClass(class *clusterv1.ClusterClass, forecast *topology.Forecast, target version.Version) []plan.Finding {
	var findings findings
	for _, change := range forecast.Changes {
		findings.add(plan.Error, ClassChangesCheck, change.Object,
			"at %s, the patch %q of %s would change %s of its %s, and only a new machine image can be recorded without a rollout. "+
				"Make the patch give the same result for both versions, or raise spec.topology.version to upgrade by replacing Machines.",
			target, change.Patch, capi.ID(class), change.Field, change.Kind)
	}
	for _, pool := range forecast.Behind {
		findings.add(plan.Error, ClassChangesCheck, pool,
			"has an infrastructure template that is no longer what %s makes of its version, and the new machine image would hide that. "+
				"Revert that change of the class or of the Cluster's variables until the upgrade has ended.", capi.ID(class))
	}
	return findings
}

// TopologySettled finds what keeps a topology from being taken over. It holds only before the upgrade has started,
// since from then on the topology controller sees our work.
func TopologySettled(s *capi.Snapshot, target version.Version) []plan.Finding {
	var findings findings
	cluster, declared := capi.ID(s.Cluster), s.Cluster.Spec.Topology.Version
	if declared != s.ControlPlane.Spec.Version {
		findings.add(plan.Wait, "RolloutInProgress", cluster, "has spec.topology.version %s, to which Cluster API has yet to take its control plane. Let it finish.", declared)
	} else {
		findings = append(findings, TopologyReconciled(s, true)...)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Cluster.Annotations)) {
		if strings.HasPrefix(key, clusterv1.BeforeClusterUpgradeHookAnnotationPrefix) && declared != target.String() {
			findings.add(plan.Wait, "UpgradeHeldBack", cluster, "has the annotation %s, which holds back any upgrade. This one goes on once it is removed.", key)
		}
	}
	return findings
}

// TopologyReconciled finds what the topology controller has yet to show. With upgrading, Machines may lag.
func TopologyReconciled(s *capi.Snapshot, upgrading bool) []plan.Finding {
	var findings findings
	if awaited := s.AwaitedTopology(upgrading); awaited != "" {
		findings.add(plan.Wait, "TopologyNotReconciled", capi.ID(s.Cluster), "the upgrade waits for %s.", awaited)
	}
	return findings
}

// WholeTopology finds a request that leaves out more than a topology lets it. stops are the control plane's.
func WholeTopology(s *capi.Snapshot, target version.Version, stops []version.Version, leavesBehind bool) []plan.Finding {
	var findings findings
	switch declared := s.Cluster.Spec.Topology.Version; {
	case len(stops) == 0 && declared != target.String():
		findings.add(plan.Error, "PartialTopology", capi.ID(s.Cluster),
			"has spec.topology.version %s, which its workers cannot leave without the control plane. Request that version, or add the control plane to the request's pools.", declared)
	case len(stops) > 1 && leavesBehind:
		findings.add(plan.Error, "PartialTopology", capi.ID(s.Cluster),
			"has a topology, which Cluster API lets go past %s only once every Machine is there. Request that version, or leave nothing out.", stops[0])
	}
	return findings
}

// SkippedInTopology finds the skipped Machines for which Cluster API keeps a topology at its version.
func SkippedInTopology(s *capi.Snapshot, skipped map[string]bool) []plan.Finding {
	var findings findings
	for _, pool := range s.Pools {
		for _, machine := range pool.Machines {
			if declared := s.Cluster.Spec.Topology.Version; skipped[machine.Name] && s.InTopology(pool) && machine.Spec.Version != declared {
				findings.add(plan.Error, "PartialTopology", capi.ID(machine),
					"is skipped at %s, and Cluster API lets the topology go past %s only once every Machine is there. Delete it, or take it out of the request's skip.",
					machine.Spec.Version, declared)
			}
		}
	}
	return findings
}

// StopInTopology finds a stop that Cluster API would never see reached, since it compares what kubelets report.
func StopInTopology(s *capi.Snapshot, stop version.Version, artifacts inplacev1.Artifacts) []plan.Finding {
	var findings findings
	if reported := string(artifacts.ReportedVersion); reported != "" && reported != stop.String() {
		findings.add(plan.Error, "PartialTopology", capi.ID(s.Cluster),
			"has a topology, which Cluster API would not let go past %s, since those kubelets report %s. List that release under the version that it reports.", stop, reported)
	}
	return findings
}

// SkippedHooks warns of the lifecycle hooks that a topology's upgrade would otherwise call, and of their handlers.
func SkippedHooks(s *capi.Snapshot, handlers []string) plan.Finding {
	message := "is not upgraded by the topology controller, so do not count on Cluster API calling the hooks " + strings.Join(topology.SkippedHooks, ", ") + "."
	if len(handlers) > 0 {
		message += " Do yourself what is needed of their handlers: " + strings.Join(handlers, ", ") + "."
	}
	return plan.Finding{Severity: plan.Warning, Check: "LifecycleHooksSkipped", Object: capi.ID(s.Cluster), Message: message}
}

// Deferred is the finding for a pool whose upgrade the topology puts off.
func Deferred(pool, by string) plan.Finding {
	return plan.Finding{
		Severity: plan.Warning, Check: "PoolDeferred", Object: pool,
		Message: "is deferred by " + by + " in the Cluster's topology. The upgrade waits for it before the next minor and at the end, and takes it in place once that is removed.",
	}
}
