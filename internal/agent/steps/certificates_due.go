package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	day = 24 * time.Hour
	// defaultValidity is kubeadm's, and the controller manager's for a kubelet.
	defaultValidity = 365 * day

	kubeletChore = "kubelet.conf"
)

// certificateSurvey is how a node's certificates differ from what the job wants.
type certificateSurvey struct {
	chores   []job.Chore
	warnings []job.Warning
}

func (s *certificateSurvey) warn(check, format string, args ...any) {
	s.warnings = append(s.warnings, job.Warning{Check: check, Message: fmt.Sprintf(format, args...)})
}

func date(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// surveyCertificates makes a chore only of what would not be due again afterwards, so that no job comes in a loop.
func (w *Work) surveyCertificates(ctx context.Context) (s certificateSurvey, _ error) {
	pki, err := w.node.PKI()
	if err != nil {
		return s, err
	}
	now, before := w.host.Now(), time.Duration(w.job.Maintenance.Certificates.RenewBeforeSeconds)*time.Second
	endsWithin := func(c node.Certificate, period time.Duration) bool {
		return c.Leaf != nil && c.Leaf.NotAfter.Before(now.Add(period))
	}
	validity, window := defaultValidity, before
	if slices.ContainsFunc(pki, func(c node.Certificate) bool { return c.Authority != "" && endsWithin(c, before) }) {
		if validity = w.certificateValidity(ctx); validity < before+day {
			window = validity / 2
			s.warn(job.CertificatesShortLived, "new certificates last only %s, so they are renewed %s before their end: "+
				"lower renewBefore, or raise the cluster's certificateValidityPeriod", validity, window)
		}
	}

	var external []string
	for _, c := range pki {
		switch authority := pki.Find(c.Authority); {
		case c.Leaf == nil:
			s.warn(job.CertificateUnreadable, "the certificate %s is not renewed, since it cannot be read (%v): replace it by hand", c.Name, c.Damage)
		case c.Authority == "":
			if endsWithin(c, before) {
				s.warn(job.AuthorityExpiring, "the certificate authority %s ends on %s, and all that it has signed with it: "+
					"replace it by hand, since no renewal outlasts it", c.Name, date(c.Leaf.NotAfter))
			}
		case !endsWithin(c, window):
		case c.External:
			external = append(external, c.Name+" on "+date(c.Leaf.NotAfter))
		case !w.hasExpired(authority) && authority.Leaf.NotAfter.After(c.Leaf.NotAfter):
			s.chores = append(s.chores, job.Chore{Name: c.Name, From: date(c.Leaf.NotAfter), To: date(now.Add(validity))})
		}
	}

	authority := pki.Find(node.ClusterAuthority)
	canSign := authority.Leaf != nil && !authority.External && !w.hasExpired(authority)
	if end, _, err := w.node.ClientCertificate(node.KubeletKubeconfig); err == nil && now.After(end) {
		if canSign {
			s.chores = append(s.chores, job.Chore{Name: kubeletChore, From: date(end), To: date(now.Add(defaultValidity))})
		} else if authority.External {
			external = append(external, kubeletChore+" on "+date(end))
		}
	}
	if len(external) > 0 {
		s.warn(job.ExternalAuthority, "certificates end that cannot be renewed on the node (%s): "+
			"have them signed where their authority's key is", strings.Join(external, ", "))
	}

	if sans := w.sanChores(pki.Find(node.APIServerCertificate)); canSign {
		s.chores = append(s.chores, sans...)
	} else if len(sans) > 0 {
		s.warn(job.ExternalAuthority, "the API server's SANs stay as they are, since the node has no authority that can sign: "+
			"have its certificate signed anew where the authority's key is")
	}
	return s, nil
}

func (w *Work) sanChores(apiServer node.Certificate) (chores []job.Chore) {
	if apiServer.Leaf == nil {
		return nil
	}
	want := w.job.Maintenance.Certificates
	seen := map[string]bool{}
	for i, name := range slices.Concat(want.AddSANs, want.RemoveSANs) {
		switch name, adds := node.NormalSAN(name), i < len(want.AddSANs); {
		case seen[name]:
		case adds && !node.HasSAN(apiServer.Leaf, name):
			chores = append(chores, job.Chore{Name: job.SANChore, To: name})
		case !adds && node.HasSAN(apiServer.Leaf, name) && !w.node.IsKubeadmSAN(name):
			chores = append(chores, job.Chore{Name: job.SANChore, From: name})
		}
		seen[node.NormalSAN(name)] = true
	}
	return chores
}

// certificateValidity is the cluster's. Without a cluster to ask it is that of the node's last renewal.
func (w *Work) certificateValidity(ctx context.Context) time.Duration {
	tries := clusterRetries
	if w.lapsed() {
		tries.attempts = 1
	}
	var config map[string]any
	if err := w.retry(ctx, tries, func() (err error) { config, err = w.node.ClusterConfiguration(ctx); return err }); err != nil {
		validity := cmp.Or(w.lastRenewal().Validity, defaultValidity)
		w.log.Printf("Taking certificates to last %s, since the agent %v", validity, err)
		return validity
	}
	text, _ := config["certificateValidityPeriod"].(string)
	if validity, err := time.ParseDuration(text); err == nil && validity > 0 {
		return validity
	}
	return defaultValidity
}
