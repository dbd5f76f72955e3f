package extension

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/logging"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// Both hooks have three answers. Patches take the change on. An answer without any declines it, and Cluster API
// replaces the Machines: that is only for what could never be done in place. For whatever a person or time can
// correct they fail, since a disk that was wiped over a typing error does not come back.

func (e *Extension) canUpdateMachine(ctx context.Context, request *runtimehooksv1.CanUpdateMachineRequest, response *runtimehooksv1.CanUpdateMachineResponse) error {
	c, err := machineChange(request)
	if err != nil {
		return err
	}
	machine := &clusterv1.Machine{}
	if err := e.lookUp(ctx, "current.machine", &request.Current.Machine, machine); err != nil {
		return err
	}
	response.Message, err = e.consider(ctx, proposal{
		change: c, subject: machine, cluster: machine.Spec.ClusterName, controlPlane: util.IsControlPlaneMachine(machine),
		covers: func(m *clusterv1.Machine) bool { return m.Name == machine.Name },
	})
	if err != nil || response.Message != "" {
		return err
	}
	if response.MachinePatch, err = c.versionPatch("spec"); err != nil {
		return err
	}
	response.BootstrapConfigPatch, err = c.gatesPatch()
	return err
}

func (e *Extension) canUpdateMachineSet(ctx context.Context, request *runtimehooksv1.CanUpdateMachineSetRequest, response *runtimehooksv1.CanUpdateMachineSetResponse) error {
	c, err := machineSetChange(request)
	if err != nil {
		return err
	}
	set := &clusterv1.MachineSet{}
	if err := e.lookUp(ctx, "current.machineSet", &request.Current.MachineSet, set); err != nil {
		return err
	}
	response.Message, err = e.consider(ctx, proposal{
		change: c, subject: set, cluster: set.Spec.ClusterName,
		covers: func(m *clusterv1.Machine) bool { return metav1.IsControlledBy(m, set) },
	})
	if err != nil || response.Message != "" {
		return err
	}
	response.MachineSetPatch, err = c.versionPatch("spec", "template", "spec")
	return err
}

// proposal is a change, with the live Machine or MachineSet that it is for.
type proposal struct {
	change
	subject      client.Object
	cluster      string
	controlPlane bool
	covers       func(*clusterv1.Machine) bool
}

// consider returns why the proposal is declined, or "" if it is taken on. Cluster API shows neither that nor an
// error to anyone, hence the events.
func (e *Extension) consider(ctx context.Context, p proposal) (declined string, _ error) {
	cluster, err := e.readCluster(ctx, p.subject.GetNamespace(), p.cluster)
	if err != nil {
		return "", err
	}
	if !e.responsibleFor(cluster) {
		return notOurs(cluster), nil
	}
	objection, err := e.findObjection(ctx, cluster, p)
	switch {
	case err != nil:
		e.events.Eventf(cluster, p.subject, corev1.EventTypeWarning, "InPlaceUpdateBlocked", "CanUpdate", "%s", outcome.OneLine(err.Error()))
		return "", err
	case objection != "":
		declined = outcome.OneLine(fmt.Sprintf("%s: is left to Cluster API to replace, because %s.", capi.ID(p.subject), objection))
		logging.Message(ctx, declined, "Cluster", klog.KObj(cluster))
		e.events.Eventf(cluster, p.subject, corev1.EventTypeNormal, "InPlaceUpdateDeclined", "CanUpdate", "%s", declined)
	}
	return declined, nil
}

func (e *Extension) findObjection(ctx context.Context, cluster *clusterv1.Cluster, p proposal) (string, error) {
	if !capi.IsKubeadmControlPlane(cluster.Spec.ControlPlaneRef) {
		return "its Cluster has no KubeadmControlPlane", nil
	}
	if objection := p.objection(p.controlPlane); objection != "" {
		return objection, nil
	}

	s := &site{cluster: cluster}
	s.target.Version = p.desired.version
	if err := e.observeCluster(ctx, s); err != nil {
		return "", err
	}
	// Before any decline: Cluster API would delete a worker, and then refuse to create one ahead of the control plane.
	if wait := s.aheadOfDeclared(); wait != "" {
		return "", errors.New(wait)
	}
	machines := slices.DeleteFunc(slices.Clone(s.snapshot.Machines), func(m *clusterv1.Machine) bool { return !p.covers(m) })
	for _, machine := range machines {
		if obstacle := s.impossible(machine); obstacle != "" {
			return obstacle, nil
		}
	}

	if rival, err := e.otherRoute(ctx, cluster); err != nil || rival != "" {
		return "", cmp.Or(err, errors.New(rival))
	}
	if !slices.ContainsFunc(machines, func(m *clusterv1.Machine) bool { return !s.runsTarget(m) }) {
		return "", nil // Only the record changes, as when a version is taken back after a rollback.
	}
	return "", e.observePolicy(ctx, s)
}

func notOurs(cluster *clusterv1.Cluster) string {
	return capi.ID(cluster) + ": is outside this manager's --namespace or --watch-filter. Leave its namespace out of the ExtensionConfig's selector."
}
