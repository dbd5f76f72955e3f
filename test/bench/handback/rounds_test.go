//go:build bench

package handback

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim"
)

// barePause times the least that any hand-back has to do.
func barePause(ctx context.Context, cluster *lab.Cluster, seen *watcher) (laps, error) {
	if err := seen.awaitQuiet(ctx); err != nil {
		return nil, err
	}
	setPaused := func(paused bool) func() error {
		return func() error {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"paused":%t}}`, paused))
			return errors.Wrap(theLab.Client.Patch(ctx, cluster.Created.Cluster.DeepCopy(), patch), "setting spec.paused")
		}
	}
	start, err := newLap("start", time.Now())
	if err != nil {
		return nil, err
	}
	pausing, err := seen.time(ctx, setPaused(true), when("pause", allShowPaused(metav1.ConditionTrue)))
	if err != nil {
		return nil, err
	}
	unpausing, err := seen.time(ctx, setPaused(false), when("unpause", allShowPaused(metav1.ConditionFalse)))
	return slices.Concat(laps{start}, pausing, unpausing), err
}

// handBack has the manager upgrade the cluster, and times the workers' hold from its arming to its end.
func handBack(ctx context.Context, cluster *lab.Cluster, seen *watcher, version string) (laps, error) {
	before, err := cluster.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	finishLastWorker, err := upgradeUpToLastWorker(ctx, cluster, version)
	if err != nil {
		return nil, err
	}
	if err := seen.awaitQuiet(ctx); err != nil {
		return nil, err
	}

	pool := capi.ID(cluster.Created.MachineDeployment)
	parts, err := seen.time(ctx, func() error { finishLastWorker(); return nil },
		when("start", func(v view) bool { return capi.HoldOn(v.cluster).Pool == pool }),
		when("arm", func(v view) bool { return capi.HoldOn(v.cluster).State != capi.Armed }),
		when("pause", allShowPaused(metav1.ConditionTrue)),
		when("write", func(v view) bool {
			return v.children[pool].(*clusterv1.MachineDeployment).Spec.Template.Spec.Version == version
		}),
		when("confirm", func(v view) bool { return capi.HoldOn(v.cluster).State != capi.Paused }),
		when("unpause", allShowPaused(metav1.ConditionFalse)),
		when("accept", func(v view) bool { return capi.HoldOn(v.cluster).State == capi.Unheld }),
	)
	if err != nil {
		return nil, err
	}
	if err := cluster.WaitForUpgrade(ctx, version, func(string, ...any) {}); err != nil {
		return nil, err
	}
	return parts, theLab.Eventually(ctx, func(ctx context.Context) error { return cluster.CheckUpgraded(ctx, before, version) })
}

// upgradeUpToLastWorker stops the upgrade in the last worker's kubeadm. That parts the workers' hand-back from the
// control plane's, as the workers' own upgrades do outside the lab.
func upgradeUpToLastWorker(ctx context.Context, cluster *lab.Cluster, version string) (goOn func(), err error) {
	var list clusterv1.MachineList
	if err := cluster.List(ctx, &list); err != nil {
		return nil, err
	}
	// A simulated disk keeps a file open for all that was written since it was last synced.
	for _, machine := range list.Items {
		if err := cluster.Host(machine.Status.NodeRef.Name).SyncDisk(); err != nil {
			return nil, err
		}
	}
	workers := slices.DeleteFunc(list.Items, func(m clusterv1.Machine) bool { return util.IsControlPlaneMachine(&m) })
	slices.SortFunc(workers, func(a, b clusterv1.Machine) int { return strings.Compare(a.Name, b.Name) }) // The manager's order.
	for _, worker := range workers[:len(workers)-*byManager] {
		if err := swapKubelet(ctx, cluster.Host(worker.Status.NodeRef.Name), version); err != nil {
			return nil, errors.Wrapf(err, "swapping the kubelet of Machine/%s", worker.Name)
		}
	}

	gate := cluster.Host(workers[len(workers)-1].Status.NodeRef.Name).HoldKubeadm()
	if err := cluster.RequestUpgrade(ctx, version); err != nil {
		return nil, err
	}
	return gate.Release, theLab.Eventually(ctx, func(ctx context.Context) error {
		if gate.Waiting() {
			return nil
		}
		upgrade, err := cluster.ClusterUpgrade(ctx, version)
		if err != nil {
			return err
		}
		return errors.Errorf("the upgrade has not come to the last worker: %s", upgrade.Status.Message)
	})
}

func swapKubelet(ctx context.Context, host *sim.Host, version string) error {
	if err := host.WriteFile("/usr/bin/kubelet", sim.Binary("kubelet", version)); err != nil {
		return err
	}
	var complaint strings.Builder
	if host.Exec(ctx, []string{"systemctl", "restart", "kubelet"}, nil, nil, &complaint) != 0 {
		return errors.New(complaint.String())
	}
	return nil
}

func allShowPaused(want metav1.ConditionStatus) func(view) bool {
	return func(v view) bool {
		for _, child := range v.children {
			paused := conditions.Get(child, clusterv1.PausedCondition)
			if paused == nil || paused.Status != want || paused.ObservedGeneration != child.GetGeneration() {
				return false
			}
		}
		return true
	}
}
