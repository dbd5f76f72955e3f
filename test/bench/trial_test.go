//go:build bench

package bench

import (
	"context"
	stderrors "errors"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

const (
	setUpTimeout   = 15 * time.Minute
	upgradeTimeout = 30 * time.Minute
	// aftermathTimeout bounds the wait for the cluster to be at rest again, its checks and the floor.
	aftermathTimeout = 5 * time.Minute
)

// contender is one way to upgrade a trial's cluster.
type contender interface {
	// prepare does what is not part of the upgrade.
	prepare(context.Context) error
	// upgrade is what is timed.
	upgrade(context.Context) error
	// confirm fails unless the upgrade went the contender's way, and completes the trial's record.
	confirm(context.Context) error
}

// trial is a run in the making.
type trial struct {
	report.Run
	namespace, scratch string

	cluster *lab.Cluster
	// start is that of the timed span.
	start time.Time
}

func (t *trial) run(ctx context.Context) (err error) {
	var c contender = &byManager{trial: t}
	if t.Contender == report.Manual {
		c = &byHand{t}
	}
	defer func() { err = stderrors.Join(err, t.discardCluster(ctx)) }()

	var web *lab.Web
	if err := within(ctx, setUpTimeout, "Setting up", func(ctx context.Context) (err error) {
		web, err = t.setUp(ctx, c)
		return err
	}); err != nil {
		return err
	}

	probing, stopProbing := context.WithCancel(ctx)
	defer stopProbing()
	apiProbe, err := t.cluster.StartAPIProbe(probing)
	if err != nil {
		return err
	}
	webProbe := web.StartProbe(probing)
	if err := within(ctx, upgradeTimeout, "Upgrading", func(ctx context.Context) error { return t.time(ctx, c.upgrade) }); err != nil {
		return err
	}

	return within(ctx, aftermathTimeout, "Checking the upgrade and measuring the floor", func(ctx context.Context) error {
		// The probes go on, since a new kubelet may restart its static pods after it has reported Ready.
		if err := theLab.Eventually(ctx, t.checkUpgradedAndAtRest); err != nil {
			return err
		}
		if err := stderrors.Join(t.keep(&t.API, "api", apiProbe.Stop()), t.keep(&t.Workload, "workload", webProbe.Stop()), c.confirm(ctx)); err != nil {
			return err
		}
		// The upgrade's own figures stand without it.
		if err := t.measureFloor(ctx); err != nil {
			log.Printf("The floor is missing: %v", err)
		}
		return nil
	})
}

func within(ctx context.Context, timeout time.Duration, what string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	log.Print(what)
	return errors.Wrap(do(ctx), what)
}

// setUp returns when the trial's cluster is the only one in the lab, and at rest.
func (t *trial) setUp(ctx context.Context, c contender) (*lab.Web, error) {
	if err := t.createCluster(ctx); err != nil {
		return nil, err
	}
	web, err := t.cluster.DeployWeb(ctx)
	if err != nil {
		return nil, err
	}
	for _, check := range []func(context.Context) error{t.checkAlone, t.cluster.CheckSettled, t.checkPodsReady} {
		if err := theLab.Eventually(ctx, check); err != nil {
			return nil, err
		}
	}
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}
	syscall.Sync() // Or the first fsync of the upgrade would pay for the images of the set-up.
	return web, nil
}

func (t *trial) time(ctx context.Context, upgrade func(context.Context) error) error {
	before, err := readMachineLoad()
	if err != nil {
		return err
	}
	t.start = time.Now()
	if err := upgrade(ctx); err != nil {
		return err
	}
	t.Total = seconds(time.Since(t.start))
	after, err := readMachineLoad()
	if err != nil {
		return err
	}
	t.Load = after.since(before)
	return nil
}

// keep sums a probe's record up, and leaves its failures among the lab's logs.
func (t *trial) keep(into *report.Availability, name string, record probe.Record) error {
	*into = report.Availability{Requests: len(record), Failed: len(record.Failed())}
	for _, outage := range record.Outages() {
		into.Outages = append(into.Outages, t.interval(outage.Start, outage.End))
	}
	return errors.WithStack(os.WriteFile(theLab.Dir.Log(t.namespace+"_failed-"+name), []byte(record.Failed().String()), 0o600))
}

func (t *trial) interval(start, end time.Time) report.Interval {
	return report.Interval{Start: seconds(start.Sub(t.start)), Duration: seconds(end.Sub(start))}
}

func seconds(d time.Duration) report.Seconds { return report.Seconds(d.Milliseconds()) / 1000 }
