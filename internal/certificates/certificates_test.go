package certificates

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func node(authorityDays, leafDays time.Duration, external bool) Record {
	return NewRecord(job.CertificateFacts{APIServerSANs: []string{"2001:db8::1", "old.example"}, Certificates: []job.Certificate{
		{Name: "ca", NotAfter: now.Add(authorityDays * day), External: external},
		{Name: "apiserver", Authority: "ca", NotAfter: now.Add(leafDays * day), External: external},
	}})
}

func TestWhatIsDue(t *testing.T) {
	withIPv4 := node(3000, 300, false)
	withIPv4.APIServerSANs = []string{"192.0.2.7"}
	for _, test := range []struct {
		name        string
		record      Record
		add, remove string
		want        string
		expired     bool
		check       string
	}{
		{name: "nothing, with more than renewBefore left", record: node(3000, 31, false)},
		{name: "a renewal, with less", record: node(3000, 29, false), want: "apiserver 2030-01-30T00:00:00Z"},
		{name: "and after the expiry", record: node(3000, -1, false), want: "apiserver 2029-12-31T00:00:00Z", expired: true},
		{name: "names that differ", record: node(3000, 300, false), add: "new.example old.example", remove: "gone.example", want: "+new.example"},
		{name: "in either direction", record: node(3000, 300, false), remove: "old.example", want: "-old.example"},
		{name: "however an address is spelt", record: node(3000, 300, false), add: "2001:DB8:0::1"},
		{name: "even as IPv4 within IPv6", record: withIPv4, add: "::ffff:192.0.2.7"},
		{name: "nothing without the CA's key", record: node(3000, -1, true), add: "new.example", check: "ExternalAuthority"},
		{name: "or with a CA that has expired", record: node(-1, -2, false), check: "AuthorityExpiring"},
		{name: "or that expires first", record: node(10, 20, false), check: "AuthorityExpiring"},
		{name: "a CA is reported a year ahead", record: node(364, 29, false), want: "apiserver 2030-01-30T00:00:00Z", check: "AuthorityExpiring"},
		{name: "nothing without a record", add: "new.example"},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := NewWithT(t)
			work := inplacev1.CertificateWork{RenewBefore: metav1.Duration{Duration: 30 * day}, AddSANs: strings.Fields(test.add), RemoveSANs: strings.Fields(test.remove)}
			g.Expect(strings.Join(test.record.Due(work, now), ", ")).To(Equal(test.want))
			g.Expect(test.record.Expired(now)).To(Equal(test.expired))
			checks := ""
			for _, finding := range test.record.Findings("Machine/cp1", now) {
				checks += finding.Check
			}
			g.Expect(checks).To(Equal(test.check))
		})
	}
}

func TestARecordOfTheFirstFormatIsRead(t *testing.T) {
	g := NewWithT(t)
	const stored = `{"format":1,"certificates":[{"name":"ca","notAfter":"2030-01-03T00:00:00Z"},` +
		`{"name":"apiserver","notAfter":"2030-01-02T00:00:00Z","authority":"ca"}],"apiServerSANs":["2001:db8::1","old.example"]}`
	g.Expect(node(2, 1, false).String()).To(Equal(stored))
	for text, readable := range map[string]bool{stored: true, "": false, "{": false, `{"format":2}`: false} {
		_, found := Of(&metav1.ObjectMeta{Annotations: map[string]string{inplacev1.CertificatesAnnotation: text}})
		g.Expect(found).To(Equal(readable), text)
	}
}

func TestANodeCannotBloatItsRecord(t *testing.T) {
	facts := job.CertificateFacts{Certificates: []job.Certificate{{Name: "\x1b[2J"}, {Name: "far", NotAfter: now.AddDate(9000, 0, 0)}}}
	for range 10_000 {
		facts.Certificates, facts.APIServerSANs = append(facts.Certificates, job.Certificate{Name: "c"}), append(facts.APIServerSANs, "s")
	}
	NewWithT(t).Expect(NewRecord(facts).String()).To(And(MatchRegexp(`^\{"format":1,"certificates":\[\{"name":"c"`), WithTransform(func(s string) int { return len(s) }, BeNumerically("<", 4096))))
}

func TestTheNamesThatKCPIsToHave(t *testing.T) {
	for _, test := range []struct {
		name                   string
		declared, ours, listed string
		inTopology             bool
		want, wantOurs, remove string
		undeclared, refused    bool
	}{
		{name: "its own stay", declared: "own", want: "own"},
		{name: "the policy's follow them", declared: "own", listed: "b a", want: "own b a", wantOurs: "a b", undeclared: true},
		{name: "once", declared: "own b a", ours: "a b", listed: "a b", want: "own b a", wantOurs: "a b"},
		{name: "only ours are removed", declared: "own b a", ours: "a b", listed: "b", want: "own b", wantOurs: "b", remove: "a", undeclared: true},
		{name: "the last leaves a name that changes nothing", declared: "a", ours: "a", want: "kubernetes", remove: "a", undeclared: true},
		{name: "which is not a class's", declared: "kubernetes", listed: "a", inTopology: true, want: "kubernetes a", wantOurs: "a", undeclared: true},
		{name: "one that it had does not become ours", declared: "own", listed: "own", want: "own"},
		{name: "a topology takes them", listed: "a", inTopology: true, want: "a", wantOurs: "a", undeclared: true},
		{name: "unless its class has some", declared: "own", listed: "a", inTopology: true, want: "own", refused: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			g, kcp, policy := NewWithT(t), &controlplanev1.KubeadmControlPlane{}, inplacev1.CertificatePolicy{}
			kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer.CertSANs = strings.Fields(test.declared)
			kcp.Annotations = map[string]string{inplacev1.SANsAnnotation: strings.ReplaceAll(test.ours, " ", ",")}
			if test.inTopology {
				kcp.Labels = map[string]string{clusterv1.ClusterTopologyOwnedLabel: ""}
			}
			for _, name := range strings.Fields(test.listed) {
				policy.APIServerSANs = append(policy.APIServerSANs, inplacev1.SAN(name))
			}
			w := Want(policy, kcp)
			g.Expect([]string{strings.Join(w.SANs, " "), strings.Join(w.Ours, " "), strings.Join(w.Work.RemoveSANs, " ")}).To(Equal([]string{test.want, test.wantOurs, test.remove}))
			g.Expect([]bool{w.Undeclared, len(w.Findings) > 0}).To(Equal([]bool{test.undeclared, test.refused}))
		})
	}
}

func renewalFor(expiryDays, validityDays int32) time.Duration {
	kcp := &controlplanev1.KubeadmControlPlane{}
	kcp.Spec.Rollout.Before.CertificatesExpiryDays = expiryDays
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.CertificateValidityPeriodDays = validityDays
	return Want(inplacev1.CertificatePolicy{}, kcp).Work.RenewBefore.Duration
}

func TestWhenARenewalIsDue(t *testing.T) {
	for _, test := range []struct{ expiryDays, validityDays, want int32 }{
		{0, 0, 30}, {7, 0, 30}, {60, 0, 74}, {400, 0, 358}, {0, 30, 15}, {20, 30, 25}, {20, 90, 34},
	} {
		NewWithT(t).Expect(renewalFor(test.expiryDays, test.validityDays)).To(Equal(time.Duration(test.want)*day), "%+v", test)
	}
}

func TestRenewalComesBeforeKCPWouldReplaceAndNotAtOnce(t *testing.T) {
	for validity := int32(9); validity <= 400; validity++ {
		for expiry := int32(7); expiry <= min(validity-2, 357); expiry++ {
			if got := renewalFor(expiry, validity); got <= time.Duration(expiry)*day || got > time.Duration(validity-1)*day {
				t.Fatalf("certificates of %d days, which KCP replaces %d days before their end, are renewed %s before it", validity, expiry, got)
			}
		}
	}
}
