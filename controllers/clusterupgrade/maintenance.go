package clusterupgrade

import (
	"context"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	releases "github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// A request brings each node to a release: its version, the catalog's software for that, and the policy's
// certificates. A node that has the version already is planned as due until its staging has found nothing to do.

// unasked reports whether the manager has made the request itself.
func (s *scope) unasked() bool { return s.upgrade.Labels[inplacev1.UpkeepLabel] != "" }

// upkeepPause is how long the manager begins nothing unasked after this request's cancel.
func (s *scope) upkeepPause() time.Duration {
	if s.abandoned || !s.upgrade.DeletionTimestamp.IsZero() {
		return 24 * time.Hour
	}
	return time.Hour
}

// checkRequest deals with a request for maintenance that has lost its ground.
func (s *scope) checkRequest() {
	if s.unasked() && slices.ContainsFunc(s.refusals, func(f plan.Finding) bool { return f.Check == "VersionDiffers" }) {
		s.cancelled = true // An upgrade has overtaken it.
	}
	// Without its catalog nothing seems due, and that is no success.
	wantsSoftware := s.only == inplacev1.ScopeSoftware || len(s.machines.where(func(m *inplacev1.MachineUpgrade) bool {
		return !verified(m) && !m.Status.NothingDue && m.Spec.Maintenance.Software != inplacev1.Software{}
	})) > 0
	// Only the catalog can tell whether the request is for CoreDNS.
	mayWantCoreDNS := s.policy != nil && s.catalogUnknown && s.includesAddOns() && slices.Contains(s.managedAddOns(), workload.CoreDNS)
	if (wantsSoftware || mayWantCoreDNS) && s.arrived() && !s.cancelled && s.hold.State == capi.Unheld {
		s.refusals = append(s.refusals, s.policyFindings...)
	}
}

// equipment is what a Machine is known to have besides its version.
type equipment struct {
	controlPlane bool
	software     string
}

func equipmentOf(machine *clusterv1.Machine) equipment {
	return equipment{controlPlane: util.IsControlPlaneMachine(machine), software: capi.SoftwareOf(machine)}
}

// observeCertificates finds what is wanted of the control plane's certificates, if anything.
func (s *scope) observeCertificates() {
	policy := s.rules.Pinned.Certificates
	if policy == nil && s.only == inplacev1.ScopeCertificates {
		policy = &inplacev1.CertificatePolicy{}
	}
	if policy == nil || s.only == inplacev1.ScopeSoftware || !s.request().Selects(plan.Pool{ID: s.snapshot.Pools[0].ID}) {
		return
	}
	s.certificates = new(certificates.Want(*policy, s.snapshot.ControlPlane))
	if s.only != inplacev1.ScopeCertificates {
		return
	}
	s.recovering = slices.ContainsFunc(s.snapshot.Pools[0].Machines, s.expired)
	s.closed = s.closed && !s.recovering // There is nothing left for a window to protect.
}

func (s *scope) expired(machine *clusterv1.Machine) bool {
	record, _ := certificates.Of(machine)
	m := s.machines[machine.Name]
	return s.certificates != nil && (record.Expired(s.now) || s.rehearsalFindsExpired(machine.Name)) && (m == nil || (!verified(m) && !m.Status.NothingDue))
}

// checkCertificates reports what no renewal can help, once for the Machines that agree.
func (s *scope) checkCertificates() []plan.Finding {
	if s.certificates == nil {
		return nil
	}
	findings := slices.Clone(s.certificates.Findings)
	for _, machine := range s.snapshot.Pools[0].Machines {
		record, _ := certificates.Of(machine)
		for _, found := range record.Findings(capi.ID(machine), s.now) {
			if !slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Message == found.Message }) {
				findings = append(findings, found)
			}
		}
	}
	return findings
}

func (s *situation) softwareAt(v version.Version) inplacev1.Software {
	if s.catalog == nil || s.only == inplacev1.ScopeCertificates {
		return inplacev1.Software{}
	}
	listed, _ := releases.Find(s.catalog, v)
	return listed.Software
}

// maintenance returns what the Machine is to be checked for, and given, at a version. It is pure.
func (s *situation) maintenance(machine string, has equipment, at version.Version) (wanted inplacev1.Maintenance) {
	software, m := s.softwareAt(at), s.machines[machine]
	// The note on the Machine may come from this very MachineUpgrade.
	if set := machineupgrades.SoftwareSet(software); set != has.software || (m != nil && machineupgrades.SoftwareSet(m.Spec.Maintenance.Software) == set) {
		wanted.Software = software
	}
	if has.controlPlane && s.certificates != nil {
		wanted.Certificates = &s.certificates.Work
	}
	return wanted
}

// due reports whether the Machine needs a turn at the final version even if it runs that.
func (s *scope) due(machine *clusterv1.Machine) bool {
	wanted, m := s.maintenance(machine.Name, equipmentOf(machine), s.final), s.machines[machine.Name]
	switch {
	case s.through[machine.Name]:
		return false
	case m == nil || m.Spec.Version != s.final.String():
	case inFlight(m) || leftChanged(m):
		return true
	case m.Status.NothingDue && machineupgrades.SoftwareSet(m.Spec.Maintenance.Software) == machineupgrades.SoftwareSet(wanted.Software):
		wanted = inplacev1.Maintenance{}
	}
	return wanted != inplacev1.Maintenance{} || capi.Unfinished(machine)
}

// noteSoftware tells the pools that have the release's software from those that do not, for Machines that join later.
func (r *Reconciler) noteSoftware(ctx context.Context, s *scope) error {
	for _, pool := range s.snapshot.Pools {
		if pool.Version() == s.final.String() && s.request().Selects(plan.Pool{ID: pool.ID}) {
			if err := pool.NoteSoftware(ctx, r.Client, machineupgrades.SoftwareSet(s.softwareAt(s.final))); err != nil {
				return err
			}
		}
	}
	return nil
}
