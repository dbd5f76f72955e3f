package lab

import (
	"context"
	stderrors "errors"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// CheckUpgraded returns nil if the cluster went from before to version in place, and nothing shows how.
func (c *Cluster) CheckUpgraded(ctx context.Context, before Snapshot, version string) error {
	return stderrors.Join(
		c.CheckNothingReplaced(ctx, before),
		c.CheckVersion(ctx, version),
		c.CheckSettled(ctx),
		c.CheckNoMarks(ctx),
	)
}

// CheckVersion returns nil if every pool and Machine declares version and every kubelet runs it.
// An empty MachineSet that a MachineDeployment keeps as history does not count.
func (c *Cluster) CheckVersion(ctx context.Context, version string) error {
	s, err := c.readState(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.readNodes(ctx)
	if err != nil {
		return err
	}
	var problems []error
	check := func(object client.Object, has string) {
		if has != version {
			problems = append(problems, errors.Errorf("%s is at %s, not %s", describe(object), has, version))
		}
	}
	check(&s.controlPlane, s.controlPlane.Spec.Version)
	for _, deployment := range s.deployments.Items {
		check(&deployment, deployment.Spec.Template.Spec.Version)
	}
	for _, set := range s.sets.Items {
		if !s.isHistory(&set) {
			check(&set, set.Spec.Template.Spec.Version)
		}
	}
	for _, machine := range s.machines.Items {
		check(&machine, machine.Spec.Version)
	}
	for _, node := range nodes {
		check(&node, node.Status.NodeInfo.KubeletVersion)
	}
	return stderrors.Join(problems...)
}

func (s *state) isHistory(set *clusterv1.MachineSet) bool {
	return ptr.Deref(set.Spec.Replicas, 1) == 0 && slices.ContainsFunc(s.deployments.Items, func(d clusterv1.MachineDeployment) bool {
		return d.Name == set.Labels[clusterv1.MachineDeploymentNameLabel] &&
			d.Annotations[clusterv1.RevisionAnnotation] != set.Annotations[clusterv1.RevisionAnnotation]
	})
}

// CheckNoMarks returns nil if the request's annotation and every temporary mark are gone: nothing is paused,
// shielded, cordoned or kept from the autoscaler.
func (c *Cluster) CheckNoMarks(ctx context.Context) error {
	s, err := c.readState(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.readNodes(ctx)
	if err != nil {
		return err
	}
	var problems []error
	check := func(object client.Object) {
		for _, mark := range marksOn(object) {
			problems = append(problems, errors.Errorf("%s still carries %s", describe(object), mark))
		}
	}
	if ptr.Deref(s.cluster.Spec.Paused, false) {
		problems = append(problems, errors.Errorf("%s is paused", describe(&s.cluster)))
	}
	s.eachWritten(check)
	for _, node := range nodes {
		check(&node)
		if node.Spec.Unschedulable {
			problems = append(problems, errors.Errorf("%s is cordoned", describe(&node)))
		}
	}
	return stderrors.Join(problems...)
}

// ScaleDownDisabled is the annotation that keeps the cluster autoscaler from removing a Node.
const ScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// lasting are the marks that are meant to stay: a pinned host key, and what keeps a hand-back from being undone.
var lasting = []string{
	inplacev1.HostKeyAnnotation, inplacev1.HandedBackLabel, inplacev1.PreviousVersionAnnotation, inplacev1.PreviousTemplateAnnotation,
	inplacev1.CertificatesAnnotation, inplacev1.SANsAnnotation, inplacev1.SoftwareAnnotation, inplacev1.UpkeepPostponedAnnotation,
	inplacev1.CoreDNSAnnotation,
}

// marksOn goes by the API group and not by a list of names, so that it also catches marks added in future.
func marksOn(object client.Object) []string {
	keys := slices.Concat(slices.Sorted(maps.Keys(object.GetLabels())), slices.Sorted(maps.Keys(object.GetAnnotations())), object.GetFinalizers())
	return slices.DeleteFunc(keys, func(key string) bool {
		ours := strings.HasPrefix(key, inplacev1.GroupVersion.Group+"/") && !slices.Contains(lasting, key)
		borrowed := key == clusterv1.MachineSkipRemediationAnnotation || key == clusterv1.PausedAnnotation || key == ScaleDownDisabled
		return !ours && !borrowed
	})
}
