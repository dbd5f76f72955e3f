package offline

import (
	"cmp"
	"slices"
	"strings"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/addons"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/summary"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// maintenance is what the catalog and the policy ask for besides a version, as far as the Machines' records tell.
type maintenance struct {
	catalog *inplacev1.ReleaseCatalog
	only    inplacev1.Scope

	// renewals are the chores on the certificates, by Machine. recovering is true if the request is for expired ones.
	renewals       map[string][]inplacev1.Chore
	undeclaredSANs bool
	recovering     bool

	coreDNS  addons.Course
	findings []plan.Finding
}

func (p *path) maintenanceOf(s *capi.Snapshot, r plan.Request, only inplacev1.Scope, now time.Time) *maintenance {
	m := &maintenance{catalog: p.catalog, only: only, renewals: map[string][]inplacev1.Chore{}}
	m.chartCoreDNS(s, r, nil)

	policy := p.rollout.Pinned.Certificates
	if policy == nil && only == inplacev1.ScopeCertificates {
		policy = &inplacev1.CertificatePolicy{}
	}
	if policy == nil || only == inplacev1.ScopeSoftware || !r.Selects(plan.Pool{ID: s.Pools[0].ID}) {
		return m
	}
	wanted := certificates.Want(*policy, s.ControlPlane)
	m.undeclaredSANs, m.findings = wanted.Undeclared, wanted.Findings
	for _, machine := range s.Pools[0].Machines {
		record, _ := certificates.Of(machine)
		m.renewals[machine.Name] = renewalsOf(machine, wanted.Work, now)
		m.recovering = m.recovering || (only == inplacev1.ScopeCertificates && record.Expired(now))
		m.findings = append(m.findings, record.Findings(capi.ID(machine), now)...)
	}
	return m
}

func renewalsOf(machine *clusterv1.Machine, work inplacev1.CertificateWork, now time.Time) (chores []inplacev1.Chore) {
	record, found := certificates.Of(machine)
	if !found {
		return []inplacev1.Chore{{Name: "certificates", From: summary.Unknown, To: "renewed if due"}}
	}
	for _, due := range record.Due(work, now) {
		switch name, _, expires := strings.Cut(due, " "); {
		case expires:
			chores = append(chores, inplacev1.Chore{Name: name, From: record.Named(name).NotAfter.Format(time.DateOnly), To: "renewed"})
		case due[0] == '+':
			chores = append(chores, inplacev1.Chore{Name: job.SANChore, To: due[1:]})
		default:
			chores = append(chores, inplacev1.Chore{Name: job.SANChore, From: due[1:]})
		}
	}
	return chores
}

// chartCoreDNS takes a pinned image to be the one that runs.
func (m *maintenance) chartCoreDNS(s *capi.Snapshot, r plan.Request, hops []plan.Hop) {
	if m.only != "" || !r.Selects(plan.Pool{ID: s.Pools[0].ID}) {
		return
	}
	var (
		running string
		stops   []version.Version
	)
	if pin, _ := capi.CoreDNSPinOf(s.ControlPlane); pin.ImageTag != "" {
		running = addons.Image(s.ControlPlane, pin.DNS, "")
	}
	for _, hop := range hops {
		if hop.Role == plan.ControlPlane && !hop.To.Equal(r.Target) {
			stops = append(stops, hop.To)
		}
	}
	m.coreDNS = addons.Chart(s.ControlPlane, running, m.catalog, append(stops, r.Target))
}

func (m *maintenance) softwareAt(v version.Version) inplacev1.Software {
	if m.catalog == nil || m.only == inplacev1.ScopeCertificates {
		return inplacev1.Software{}
	}
	listed, _ := release.Find(m.catalog, v)
	return listed.Software
}

// markDue takes the pools in the snapshot's order.
func (m *maintenance) markDue(s *capi.Snapshot, pools []plan.Pool, target version.Version) {
	pools[0].Due = m.undeclaredSANs || m.coreDNS.Due()
	set := machineupgrades.SoftwareSet(m.softwareAt(target))
	for i, pool := range s.Pools {
		for j, machine := range pool.Machines {
			pools[i].Machines[j].Due = (set != "" && set != capi.SoftwareOf(machine)) || len(m.renewals[machine.Name]) > 0 || capi.Unfinished(machine)
		}
	}
}

func (m *maintenance) describe(hops []inplacev1.Hop, planned summary.Rollout) {
	for i, hop := range planned.Hops {
		if component, changes := m.coreDNS.At(hop.To).Component(); changes && hop.Role == plan.ControlPlane && !m.coreDNS.LeftToKubeadm() {
			component.From = cmp.Or(component.From, summary.Unknown)
			hops[i].Components = append(hops[i].Components, component)
		}
	}
	renewed := map[string]bool{}
	planned.AddMaintenance(hops, summary.Maintenance{Software: m.softwareAt, Chores: func(machine string, _ version.Version) (chores []inplacev1.Chore, _ bool) {
		if !renewed[machine] {
			chores, renewed[machine] = m.renewals[machine], true
		}
		return chores, false
	}})
}

// amend adds its own findings to the others, and drops what expired certificates explain.
func (m *maintenance) amend(findings []plan.Finding) []plan.Finding {
	return slices.DeleteFunc(slices.Concat(findings, m.findings, m.coreDNS.Findings), func(f plan.Finding) bool {
		return m.recovering && (f.Check == "NodeUnhealthy" || f.Check == "EtcdUnhealthy")
	})
}
