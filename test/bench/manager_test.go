//go:build bench

package bench

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// stallPatience is how long an upgrade may be Stalled before its run is given up.
const stallPatience = time.Minute

// methods are what the contenders' policies ask for.
var methods = map[report.Contender]inplacev1.Method{
	report.Stock:           inplacev1.MethodStock,
	report.OneRestart:      inplacev1.MethodOneRestart,
	report.OneRestartByPod: inplacev1.MethodOneRestart,
}

// byManager annotates the cluster, and leaves the rest to the manager.
type byManager struct {
	*trial
	before lab.Snapshot
}

func (m *byManager) prepare(ctx context.Context) (err error) {
	m.before, err = m.cluster.Snapshot(ctx)
	return err
}

// upgrade watches, since polling would both blur the end and load the machine.
func (m *byManager) upgrade(ctx context.Context) error {
	watch, err := theLab.Client.Watch(ctx, &inplacev1.ClusterUpgradeList{}, client.InNamespace(m.namespace))
	if err != nil {
		return errors.Wrap(err, "watching ClusterUpgrades")
	}
	defer watch.Stop()
	if err := m.cluster.RequestUpgrade(ctx, lab.NewVersion); err != nil {
		return err
	}

	var (
		last    = inplacev1.ClusterUpgradeStatus{Phase: "Requested"}
		since   = m.start
		stalled <-chan time.Time
	)
	for {
		select {
		case <-theLab.Failed():
			return theLab.Err()
		case <-stalled:
			return errors.Errorf("the upgrade has stalled: %s", last.Message)
		case event := <-watch.ResultChan():
			upgrade, ok := event.Object.(*inplacev1.ClusterUpgrade)
			if !ok {
				return errors.Errorf("the watch has ended (%v) with the upgrade at %s: %s", ctx.Err(), last.Phase, last.Message)
			}
			status, now := upgrade.Status, time.Now()
			if status.Phase == "" {
				continue
			}
			if status.Phase != last.Phase {
				m.Spans = append(m.Spans, report.Span{Phase: string(last.Phase), Interval: m.interval(since, now)})
				since = now
			}
			if status.Message != last.Message {
				log.Printf("  %s: %s", status.Phase, status.Message)
			}
			last = status
			switch {
			case meta.IsStatusConditionTrue(status.Conditions, inplacev1.SucceededCondition):
				return nil
			case !meta.IsStatusConditionTrue(status.Conditions, inplacev1.StalledCondition):
				stalled = nil
			case stalled == nil:
				stalled = time.After(stallPatience)
			}
		}
	}
}

func (m *byManager) confirm(ctx context.Context) error {
	if err := theLab.Eventually(ctx, func(ctx context.Context) error { return m.cluster.CheckUpgraded(ctx, m.before, lab.NewVersion) }); err != nil {
		return err
	}
	upgrades, err := m.cluster.MachineUpgrades(ctx)
	if err != nil {
		return err
	}
	if nodes := m.Shape.Nodes(); len(upgrades) != len(nodes) {
		return errors.Errorf("there are %d MachineUpgrades for %d nodes", len(upgrades), len(nodes))
	}
	for _, upgrade := range upgrades {
		if want := methods[m.Contender]; upgrade.Spec.ControlPlane && upgrade.Status.Method != want {
			return errors.Errorf("node %s was upgraded by the method %q and not by %s; its warnings are %v",
				upgrade.Spec.NodeName, upgrade.Status.Method, want, upgrade.Status.Warnings)
		}
		m.addTimings(&upgrade)
	}
	return m.measureBackup(ctx)
}

// addTimings may mix the manager's clock with the nodes', since in the lab they are one.
func (m *byManager) addTimings(upgrade *inplacev1.MachineUpgrade) {
	for _, timing := range upgrade.Status.Timings {
		if timing.Duration != nil {
			m.Spans = append(m.Spans, report.Span{
				Node: upgrade.Spec.NodeName, Phase: string(timing.Phase), Step: timing.Step,
				Interval: m.interval(timing.StartedAt.Time, timing.StartedAt.Add(timing.Duration.Duration)),
			})
		}
	}
}

func (m *byManager) measureBackup(ctx context.Context) error {
	const script = `cd "$1"; sizes=$(du --bytes --total backup snapshots); echo "$sizes" | tail --lines=1`
	usage, err := m.cluster.Exec(ctx, m.Shape.ControlPlaneNodes()[0], "sh", "-ec", script, "sh", wire.StateDir)
	if err != nil {
		return err
	}
	_, err = fmt.Sscan(usage, &m.BackupBytes)
	return errors.Wrapf(err, "reading the size of the backup from %q", usage)
}
