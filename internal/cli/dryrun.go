package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

const objectsOnlyHint = "`plan --objects-only` needs neither the manager nor a write, and checks no node"

// dryRun has the manager plan, and leaves no record.
func (p *plugin) dryRun(ctx context.Context, m *management, spec inplacev1.ClusterUpgradeSpec) (forecast, error) {
	// Until the record is deleted, a write to a closed pipe must fail instead of ending the process.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	spec.DryRun = true
	record := m.newUpgrade(spec)
	record.GenerateName = spec.ClusterName + "-plan-"
	switch err := m.createUpgrade(ctx, record); {
	case apierrors.IsForbidden(err):
		return forecast{}, errors.Errorf("a dry run is a ClusterUpgrade, which you may not create (%v). %s", errors.Cause(err), objectsOnlyHint)
	case err != nil:
		return forecast{}, errors.Errorf("%v. %s", err, objectsOnlyHint)
	}
	defer p.deleteDryRun(ctx, m, record)

	ended, err := p.awaitDryRun(ctx, m, record)
	if err != nil {
		return forecast{}, err
	}
	if ended.Status.Phase != inplacev1.ClusterUpgradePlanned {
		return forecast{}, errors.Errorf("the dry run ended without a plan: %s", ended.Status.Message)
	}
	return forecast{namespace: m.namespace, cluster: spec.ClusterName, only: spec.Only, ClusterUpgradeStatus: ended.Status}, nil
}

func (p *plugin) awaitDryRun(ctx context.Context, m *management, record *inplacev1.ClusterUpgrade) (*inplacev1.ClusterUpgrade, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer p.err.Erase()

	var (
		changes  = m.watchClusterUpgrades(ctx, named(record.Name))
		ignored  = time.After(p.managerPatience)
		began    = p.now()
		created  = record.ResourceVersion
		tick     = time.NewTicker(frameInterval)
		watching contact
		said     string
	)
	defer tick.Stop()
	for {
		message := record.Status.Message
		if message == "" {
			message = "Waiting for the manager."
		}
		if watching.trouble != nil {
			message = watching.complaint()
		}
		if p.err.CanDraw() {
			p.err.Draw([]console.Line{console.Faint.Linef("Dry run, %s: %s", span(p.now().Sub(began)), message)})
		} else if message != said {
			p.err.Printf("Dry run: %s", message)
		}
		said = message

		select {
		case <-ctx.Done():
			return nil, errors.Wrapf(context.Cause(ctx), "waiting for the dry run (%s)", message)
		case <-tick.C:
		case <-ignored:
			if watching.trouble != nil {
				return nil, errors.Errorf("the dry run cannot be followed: %v. %s", watching.trouble, objectsOnlyHint)
			}
			return nil, errors.Errorf("no manager has taken up the dry run within %s; check that it runs and watches this Cluster. %s", p.managerPatience, objectsOnlyHint)
		case n := <-changes:
			watching.note(n.trouble)
			if record, _ = n.about(record); record.ResourceVersion != created {
				ignored = nil
			}
			switch {
			case !record.Status.StartedAt.IsZero():
				return nil, errors.Errorf("the manager is older than its CRDs and took the dry run for an upgrade, which is being cancelled. See %s, and update the manager",
					p.command("status", record.Spec.ClusterName))
			case finished(record):
				return record, nil
			case n.gone(record):
				return nil, errors.Errorf("someone has deleted the dry run, ClusterUpgrade %s", record.Name)
			}
		}
	}
}

func (p *plugin) deleteDryRun(ctx context.Context, m *management, record *inplacev1.ClusterUpgrade) {
	interrupted := errors.Is(ctx.Err(), context.Canceled)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writePatience)
	defer cancel()
	if err := m.deleteExactly(ctx, record); err != nil {
		p.err.Say(console.Yellow, "The dry run's record is left; delete ClusterUpgrade %s in namespace %s. %v", record.Name, record.Namespace, err)
	} else if interrupted {
		p.err.Printf("Interrupted. The dry run is deleted, and nothing was changed.")
	}
}
