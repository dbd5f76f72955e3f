package certificates

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

const (
	day = 24 * time.Hour

	// authorityNotice is how long before a CA's expiry that is reported: as long as what it signs is valid.
	authorityNotice = 365 * day
)

// Due names what renewing the node would change.
func (r Record) Due(work inplacev1.CertificateWork, now time.Time) (due []string) {
	for _, c := range r.Certificates {
		if r.renewable(c, now) && c.NotAfter.Before(now.Add(work.RenewBefore.Duration)) {
			due = append(due, c.Name+" "+c.NotAfter.Format(time.RFC3339))
		}
	}
	if !r.renewable(r.Named("apiserver"), now) {
		return due
	}
	for _, name := range work.AddSANs {
		if !r.hasSAN(name) {
			due = append(due, "+"+name)
		}
	}
	for _, name := range work.RemoveSANs {
		if r.hasSAN(name) {
			due = append(due, "-"+name)
		}
	}
	return due
}

// Expired reports whether a certificate has run out that can be renewed.
func (r Record) Expired(now time.Time) bool {
	return slices.ContainsFunc(r.Certificates, func(c job.Certificate) bool { return r.renewable(c, now) && c.NotAfter.Before(now) })
}

// renewable is false where a new certificate cannot be signed, or would not outlast the old one.
func (r Record) renewable(c job.Certificate, now time.Time) bool {
	authority := r.Named(c.Authority)
	return c.Authority != "" && !c.External && authority.NotAfter.After(now) && authority.NotAfter.After(c.NotAfter)
}

func (r Record) hasSAN(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		name = address.Unmap().String()
	}
	return slices.Contains(r.APIServerSANs, name)
}

// Findings reports what no renewal can help. They are about the object.
func (r Record) Findings(object string, now time.Time) (findings []plan.Finding) {
	var external []job.Certificate
	for _, c := range r.Certificates {
		switch {
		case c.Authority == "" && c.NotAfter.Before(now.Add(authorityNotice)):
			findings = append(findings, plan.Finding{Severity: plan.Warning, Check: "AuthorityExpiring", Object: object, Message: fmt.Sprintf(
				"has the CA %s, which is valid until %s. Nothing that it signs works after that, and no CA is renewed for you. Rotate it.", c.Name, c.NotAfter.Format(time.DateOnly))})
		case c.Authority != "" && c.External:
			external = append(external, c)
		}
	}
	if len(external) > 0 {
		first := slices.MinFunc(external, func(a, b job.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		var authorities []string
		for _, c := range external {
			authorities = append(authorities, c.Authority)
		}
		slices.Sort(authorities)
		findings = append(findings, plan.Finding{Severity: plan.Warning, Check: "ExternalAuthority", Object: object, Message: fmt.Sprintf(
			"lacks the key of %s, so %d certificates cannot be renewed on it. The first, %s, is valid until %s. Renew them with your CA.",
			strings.Join(slices.Compact(authorities), " and "), len(external), first.Name, first.NotAfter.Format(time.DateOnly))})
	}
	return findings
}
