//go:build bench

package pace

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// phases are those of a turn. It begins in the first, with the write of its goal.
var phases = []inplacev1.MachineUpgradePhase{
	inplacev1.MachineUpgradeStaged, inplacev1.MachineUpgradeChecking, inplacev1.MachineUpgradeDraining,
	inplacev1.MachineUpgradeDrained, inplacev1.MachineUpgradeUpgrading, inplacev1.MachineUpgradeVerifying,
}

// turns is what a watch has shown of the workers, from the first one's start to the last one's verification.
type turns struct {
	start, end             time.Time
	inFlight, mostInFlight int
	verified               int

	// The times are sums over all workers.
	inPhase map[inplacev1.MachineUpgradePhase]time.Duration
	inAgent time.Duration
	cost    cost

	lastChange map[string]time.Time
}

// followTurns times by a watch, which also sees every state in its order. await returns once so many are verified.
func followTurns(ctx context.Context, cluster *lab.Cluster, workers int) (await func() (*turns, error), _ error) {
	informers, err := cache.New(theLab.Config, cache.Options{Scheme: lab.Scheme, DefaultNamespaces: map[string]cache.Config{cluster.Namespace: {}}})
	if err != nil {
		return nil, errors.WithStack(err)
	}
	seen := &turns{inPhase: map[inplacev1.MachineUpgradePhase]time.Duration{}, lastChange: map[string]time.Time{}}
	started, done := make(chan struct{}), make(chan struct{})
	start := sync.OnceFunc(func() { close(started) })
	err = onUpdate(ctx, informers, &inplacev1.MachineUpgrade{}, func(before, after *inplacev1.MachineUpgrade) {
		if seen.verified < workers && !after.Spec.ControlPlane {
			if seen.note(before, after, time.Now()); seen.inFlight > 0 {
				start()
			}
			if seen.verified == workers {
				close(done)
			}
		}
	})
	return func() (*turns, error) {
		before, err := costAt(ctx, started)
		if err != nil {
			return nil, err
		}
		after, err := costAt(ctx, done)
		seen.cost = after.since(before)
		return seen, err
	}, err
}

func costAt(ctx context.Context, moment <-chan struct{}) (cost, error) {
	select {
	case <-moment:
		return readCost(ctx)
	case <-theLab.Failed():
		return cost{}, theLab.Err()
	case <-ctx.Done():
		return cost{}, errors.Wrap(ctx.Err(), "waiting for the workers")
	}
}

func (t *turns) note(before, after *inplacev1.MachineUpgrade, now time.Time) {
	was, is := machineupgrades.InFlight(before), machineupgrades.InFlight(after)
	if was {
		t.inPhase[before.Status.Phase] += now.Sub(t.lastChange[after.Name])
	}
	t.lastChange[after.Name] = now
	switch {
	case is && !was:
		if t.inFlight++; t.start.IsZero() {
			t.start = now
		}
		t.mostInFlight = max(t.mostInFlight, t.inFlight)
	case was && !is:
		t.inFlight--
	}
	if machineupgrades.Verified(after) && !machineupgrades.Verified(before) {
		t.verified, t.end = t.verified+1, now
		for _, timing := range after.Status.Timings {
			if timing.Step != "" && timing.Duration != nil && slices.Contains(phases, timing.Phase) {
				t.inAgent += timing.Duration.Duration
			}
		}
	}
}

func (t *turns) span() time.Duration { return t.end.Sub(t.start) }

// summary says what one place of the pace spends on a worker, on average. All but the node's own time counts as the
// manager's, and so does a place that stands empty at the end.
func (t *turns) summary(pace int) string {
	workers := float64(t.verified)
	mean := func(sum time.Duration) float64 { return sum.Seconds() / workers }
	each, node := mean(t.span()*time.Duration(pace)), mean(t.inAgent)+podTakes.Seconds()
	between := each
	var parts []string
	for _, phase := range phases {
		parts = append(parts, fmt.Sprintf("%s %.2f", phase, mean(t.inPhase[phase])))
		between -= mean(t.inPhase[phase])
	}
	return fmt.Sprintf("%.1f s, with at most %d in flight. A worker takes %.2f s, of which %.2f are its node's and %.2f the manager's: %s, between turns %.2f. "+
		"For each, the manager uses %.2f processor seconds, %.0f requests and %.1f reconciles of the ClusterUpgrade",
		t.span().Seconds(), t.mostInFlight, each, node, each-node, strings.Join(parts, ", "), between,
		t.cost.processorSeconds/workers, t.cost.requests/workers, t.cost.reconciles/workers)
}
