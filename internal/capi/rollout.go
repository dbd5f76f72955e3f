package capi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kcppkg "sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment/mdutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Rollouts asks Cluster API's own comparisons which pools it would roll out, either as they are or once
// handed back. It returns the reasons by pool.
//
// Conditions cannot answer this: they are stale during a pause, and our own upgraded workers turn RollingOut
// true until they are recorded.
func (s *Snapshot) Rollouts(ctx context.Context, c client.Client, to HandBackTo) (map[string]string, error) {
	c = ReadOnce(c)
	hold := HoldOn(s.Cluster)
	rollouts := map[string]string{}
	for _, pool := range s.Pools {
		views := []*Pool{pool, NewHandBack(pool, to).result}
		if hold.State == Paused && (hold.Pool == pool.ID || halfWritten(pool, to)) {
			// A hand-back that was cut short looks like a rollout, and no controller acts on it.
			views = views[1:]
		}
		for _, view := range views {
			reason, err := s.rollout(ctx, c, view, to.Renewing)
			if err != nil {
				return nil, errors.Wrapf(err, "asking whether Cluster API would roll out %s", pool.ID)
			}
			if reason != "" {
				rollouts[pool.ID] = reason
				break
			}
		}
	}
	return rollouts, nil
}

func (s *Snapshot) rollout(ctx context.Context, c client.Client, pool *Pool, renewing bool) (string, error) {
	switch {
	case pool.controlPlane != nil:
		return s.controlPlaneRollout(ctx, c, pool, renewing)
	case pool.deployment != nil:
		return deploymentRollout(pool), nil
	default:
		return "", nil // A MachineSet on its own never replaces a Machine.
	}
}

func (s *Snapshot) controlPlaneRollout(ctx context.Context, c client.Client, pool *Pool, renewing bool) (string, error) {
	now := metav1.Now()
	for _, machine := range pool.Machines {
		machine = withRenewal(machine, pool.configs[machine.Name], renewing)
		upToDate, result, err := kcppkg.UpToDate(ctx, c, s.Cluster, machine, pool.controlPlane, &now, pool.infraMachines, pool.configs)
		if err != nil {
			return "", err
		}
		if !upToDate {
			return fmt.Sprintf("%s is out of date: %s", ID(machine), strings.Join(result.ConditionMessages, ", ")), nil
		}
	}
	return "", nil
}

func deploymentRollout(pool *Pool) string {
	current := currentSet(pool.deployment, pool.sets)
	if current == nil {
		return "no MachineSet matches its template"
	}
	for _, machine := range pool.Machines {
		if !metav1.IsControlledBy(machine, current) {
			return ID(machine) + " belongs to an earlier revision"
		}
	}
	return ""
}

// currentSet returns the MachineSet that the MachineDeployment controller takes for the current revision, or nil.
func currentSet(deployment *clusterv1.MachineDeployment, sets []*clusterv1.MachineSet) *clusterv1.MachineSet {
	current, _, _, _ := mdutil.FindNewAndOldMachineSets(deployment, slices.Clone(sets), metav1.Now())
	return current
}
