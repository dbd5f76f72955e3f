package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// observe gathers the facts.
func (w *Work) observe(ctx context.Context) error {
	if err := w.node.CheckIdentity(); err != nil {
		return err
	}
	err := w.gatherFacts(ctx)
	if err != nil && w.job.Kind == job.Inspect {
		// A kubelet whose certificate has expired does not start.
		return cmp.Or(w.checkKubeletCertificate(), err)
	}
	return err
}

// gatherFacts observes the node, with the warnings that are due at the end of this kind of job.
func (w *Work) gatherFacts(ctx context.Context) error {
	facts, err := w.nodeFacts(ctx)
	if err != nil && w.job.Kind == job.Stage && w.keepsVersion() && ctx.Err() == nil {
		// The chores may be what the node needs to run again.
		w.warn(failure.Classify(job.Unhealthy, err))
		facts, err = &job.Facts{Architecture: w.host.Architecture(), Versions: map[string]string{}}, nil
	}
	if err != nil {
		return err
	}
	if b, _ := backup.Last(w.host); b != nil && b.RolledBack {
		facts.RolledBackFrom = b.Target
	}
	facts.Warnings = slices.Concat(w.fallback, w.survey.warnings)
	var (
		checks []func(context.Context) ([]job.Warning, error)
		found  []error
	)
	if w.job.Kind == job.Upgrade {
		checks = append(checks, w.aboutPackages(w.databaseBehind))
	}
	if w.job.Kind == job.Stage {
		facts.Chores = w.listChores()
	}
	checks = append(checks, w.choreWarnings)
	if w.job.Kind == job.Stage && !w.keepsVersion() {
		if !w.survey.cutOff {
			checks = append(checks, w.checkLocalChanges)
		}
		if w.canAskKubeadm() {
			checks = append(checks, func(ctx context.Context) (_ []job.Warning, err error) {
				facts.Forecast, err = w.forecast(ctx)
				return pointsOfNoReturn(facts.Forecast), err
			}, w.foretellMethod)
		}
		checks = append(checks, w.aboutPackages(notHeld))
	}
	for _, check := range checks {
		warnings, err := check(ctx)
		facts.Warnings, found = append(facts.Warnings, warnings...), append(found, err)
	}
	w.facts = facts
	if w.job.Kind != job.Stage {
		return cmp.Or(found...)
	}
	return failure.All(found...)
}

// nodeFacts settles for the disk's word where expired certificates may be why something does not run. It is then
// that the manager most needs to hear of them.
func (w *Work) nodeFacts(ctx context.Context) (*job.Facts, error) {
	facts, err := w.node.Facts(ctx)
	if err == nil || (!w.lapsed() && !w.awaitsPeers()) {
		return facts, err
	}
	w.log.Printf("Reporting the versions on the disk, since certificates have expired and %v", err)
	return w.node.InstalledFacts(ctx)
}
