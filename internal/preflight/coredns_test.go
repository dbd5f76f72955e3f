package preflight

import (
	"cmp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// stockCorefile is what kubeadm v1.30.3 writes.
const stockCorefile = `.:53 {
    errors
    health {
       lameduck 5s
    }
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
       pods insecure
       fallthrough in-addr.arpa ip6.arpa
       ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf {
       max_concurrent 1000
    }
    cache 30
    loop
    reload
    loadbalance
}
`

func runningCoreDNS(reference, corefile string) (*workload.State, *workload.Settings) {
	image := "registry.k8s.io/coredns/coredns" + reference
	return &workload.State{CoreDNSImage: image}, &workload.Settings{DNSImages: []string{image}, Corefile: &corefile}
}

func TestCoreDNS(t *testing.T) {
	digest, foreignPlugin := "@sha256:"+strings.Repeat("a", 64), strings.Replace(stockCorefile, "loop", "whoami", 1)
	for name, tc := range map[string]struct {
		path, reference, corefile, pinned string
		severity                          plan.Severity
		says                              []string
	}{
		"kubeadm's own, all the way": {path: longPath, reference: ":v1.11.1"},
		"the Corefile of later kubeadms": {
			path: "1.32.3 1.33.4 1.34.3 1.35.4 1.36.3 1.37.1", reference: ":v1.11.3",
			corefile: strings.Replace(stockCorefile, "cache 30", "cache 30 {\ndisable success cluster.local\ndisable denial cluster.local\n}", 1),
		},
		"an old pinned tag":               {path: longPath, reference: ":v1.10.1", pinned: "v1.10.1"},
		"a tag with a digest":             {path: longPath, reference: ":v1.11.1" + digest},
		"a plugin and nothing to migrate": {path: "1.31.4 1.32.3", reference: ":v1.11.3", corefile: foreignPlugin},
		"an unknown minor":                {path: "1.37.1 1.38.0", reference: ":v1.15.0"},

		"a newer tag":    {path: "1.32.3 1.33.4 1.34.3", reference: ":v1.12.1", severity: plan.Error, says: []string{"newer than kubeadm's own v1.12.0", "kubeadm v1.33.4 will refuse"}},
		"a vendor's tag": {path: "1.33.1 1.33.4", reference: ":v1.11.4-eksbuild.2", severity: plan.Error, says: []string{"v1.11.4-eksbuild.2, which is no release"}},
		"only a digest":  {path: "1.33.4 1.34.3", reference: digest, severity: plan.Error, says: []string{"without a tag"}},
		"a plugin, at the first stop that migrates": {
			path: "1.31.4 1.32.3 1.33.4", reference: ":v1.11.3", corefile: foreignPlugin, severity: plan.Error, says: []string{`["whoami"]`, "kubeadm v1.33.4"},
		},
		"a pinned tag that the first stop installs": {
			path: "1.32.3 1.33.4 1.34.3", reference: ":v1.11.3", pinned: "v1.13.1", severity: plan.Error, says: []string{"kubeadm v1.34.3", "dns.imageTag"},
		},
		"a patch that goes back to an older CoreDNS": {
			path: "1.30.14 1.31.0", reference: ":v1.11.3", severity: plan.Error, says: []string{"own v1.11.1", "have the Deployment mount the copy, and delete the original once"},
		},
		"a patch that may have a newer CoreDNS": {path: "1.37.90 1.37.91", reference: ":v1.14.7", severity: plan.Warning, says: []string{"will probably"}},
		"a vendor's kubeadm":                    {path: "1.33.4 1.34.3+vendor.1", reference: ":v1.12.0_vendor.1", severity: plan.Warning, says: []string{"will probably"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			s, stops := onPath(tc.path)
			state, settings := runningCoreDNS(tc.reference, cmp.Or(tc.corefile, stockCorefile))
			settings.Configuration.DNS.ImageTag = tc.pinned
			if tc.severity == "" {
				g.Expect(CoreDNS(s, state, settings, stops)).To(BeEmpty())
				return
			}
			g.Expect(CoreDNS(s, state, settings, stops)).To(ConsistOf(finding(tc.severity, "CoreDNSNotMigratable", "Deployment/coredns",
				append(tc.says, "KubeadmControlPlane/prod-cp with controlplane.cluster.x-k8s.io/skip-coredns=true")...)))

			g.Expect(CoreDNS(s, &workload.State{}, settings, stops)).To(BeEmpty(), "it is absent or replaced")
			s.ControlPlane.Annotations = map[string]string{controlplanev1.SkipCoreDNSAnnotation: ""}
			g.Expect(CoreDNS(s, state, settings, stops)).To(BeEmpty(), "it is skipped")
		})
	}
}

func TestCoreDNSThatKubeadmCannotFind(t *testing.T) {
	g := NewWithT(t)
	s, stops := onPath("1.33.4 1.34.3")
	state, settings := runningCoreDNS(":v1.12.0", stockCorefile)
	settings.Corefile = nil
	g.Expect(CoreDNS(s, state, settings, stops)).To(ConsistOf(finding(plan.Error, "CoreDNSNotMigratable", "Deployment/coredns", "no Corefile")))
	settings.DNSImages = append(settings.DNSImages, "second")
	g.Expect(CoreDNS(s, state, settings, stops)).To(ConsistOf(finding(plan.Error, "CoreDNSNotMigratable", "Deployment/coredns", "2 Deployments")))
}
