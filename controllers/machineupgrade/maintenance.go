package machineupgrade

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
)

// changingKind is the kind of the job that changes the node.
func (s *scope) changingKind() job.Kind {
	if s.upgrade.Spec.KeepsVersion {
		return job.Maintain
	}
	return job.Upgrade
}

func maintenanceOf(spec inplacev1.Maintenance) (m job.Maintenance) {
	m.Programs = release.Programs(spec.Software)
	if os := spec.OS; os != nil {
		m.OS = &job.OperatingSystem{Reboot: job.Reboot(os.Reboot)}
		for _, name := range os.Packages {
			m.OS.Packages = append(m.OS.Packages, string(name))
		}
	}
	if work := spec.Certificates; work != nil {
		m.Certificates = &job.Certificates{RenewBeforeSeconds: int64(work.RenewBefore.Seconds()), AddSANs: work.AddSANs, RemoveSANs: work.RemoveSANs}
	}
	return m
}

// recordChores notes what a Stage job has found to do.
func (s *scope) recordChores(journal job.Journal) {
	status := &s.upgrade.Status
	status.Chores = nil
	for _, chore := range journal.Facts.Chores[:min(len(journal.Facts.Chores), job.MaxChores)] {
		status.Chores = append(status.Chores, inplacev1.Chore{
			Name: outcome.OneLine(chore.Name), From: outcome.OneLine(chore.From), To: outcome.OneLine(chore.To), Disruptive: chore.Disruptive,
		})
	}
	status.NothingDue = s.upgrade.Spec.KeepsVersion && journal.State == job.Succeeded && len(status.Chores) == 0
}

// noteSoftware records on the Machine that its node has the software, so that no later upgrade has to ask.
func (r *Reconciler) noteSoftware(ctx context.Context, s *scope) error {
	set := machineupgrades.SoftwareSet(s.upgrade.Spec.Maintenance.Software)
	if set == "" || s.upgrade.Spec.DryRun {
		return nil
	}
	return capi.NoteSoftware(ctx, r.Client, s.machine, set)
}

// maintaining says what a node that keeps its version is doing, where that differs from an upgrade.
func maintaining(status inplacev1.MachineUpgradeStatus) string {
	if status.NothingDue && status.Phase == inplacev1.MachineUpgradeStaged {
		return "has nothing due"
	}
	chores := "its maintenance"
	if len(status.Chores) > 0 {
		chores += " (" + summary.Chores(status.Chores) + ")"
	}
	return map[inplacev1.MachineUpgradePhase]string{
		inplacev1.MachineUpgradeStaging:   "being checked for what is due",
		inplacev1.MachineUpgradeStaged:    "waits for its turn for " + chores,
		inplacev1.MachineUpgradeDraining:  "being made ready for " + chores,
		inplacev1.MachineUpgradeDrained:   "is ready for " + chores,
		inplacev1.MachineUpgradeUpgrading: "undergoing " + chores,
		inplacev1.MachineUpgradeVerifying: "waiting for its Node to be healthy",
		inplacev1.MachineUpgradeSucceeded: "has had " + chores + " and is healthy",
	}[status.Phase]
}

// noteCertificates follows every job, since an upgrade renews them too.
func (r *Reconciler) noteCertificates(ctx context.Context, s *scope, facts *job.Facts) error {
	if facts == nil || facts.Certificates == nil || !s.upgrade.Spec.ControlPlane || s.upgrade.Spec.DryRun {
		return nil
	}
	err := capi.NoteCertificates(ctx, r.Client, s.machine, certificates.NewRecord(*facts.Certificates))
	if err != nil && !apierrors.IsConflict(err) && s.upgrade.Status.Phase == inplacev1.MachineUpgradeUpgrading {
		// In a cluster that manages itself, a webhook may wait for this node's uncordon. The clean-up reports them again.
		ctrl.LoggerFrom(ctx).Error(err, "Leaving the certificates to be noted later")
		return nil
	}
	return err
}
