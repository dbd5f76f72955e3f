package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coredns/corefile-migration/migration"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// kubeadmsCoreDNS is CoreDNSVersion in cmd/kubeadm/app/constants, for ranges of Kubernetes' releases.
var kubeadmsCoreDNS = []struct{ first, last, tag string }{
	{"v1.30.0", "v1.30.4", "v1.11.1"},
	{"v1.30.5", "v1.30.14", "v1.11.3"},
	{"v1.31.0", "v1.31.0", "v1.11.1"},
	{"v1.31.1", "v1.31.14", "v1.11.3"},
	{"v1.32.0", "v1.32.13", "v1.11.3"},
	{"v1.33.0", "v1.33.13", "v1.12.0"},
	{"v1.34.0", "v1.34.4", "v1.12.1"},
	{"v1.35.0", "v1.35.12", "v1.13.1"},
	{"v1.36.0", "v1.36.8", "v1.14.2"},
	{"v1.37.0", "v1.37.3", "v1.14.6"},
}

// Before it, kubeadm leaves CoreDNS alone only if its ConfigMap is missing.
const firstMinorThatSkipsAddOns = 32

// KubeadmSkipsAddOns reports whether the version's kubeadm can be told to leave an add-on alone.
func KubeadmSkipsAddOns(v version.Version) bool { return v.Minor() >= firstMinorThatSkipsAddOns }

// CoreDNS finds the first stop whose kubeadm would refuse to upgrade over CoreDNS's image or Corefile.
func CoreDNS(s *capi.Snapshot, state *workload.State, settings *workload.Settings, stops []version.Version) []plan.Finding {
	if state.CoreDNSImage == "" || metav1.HasAnnotation(s.ControlPlane.ObjectMeta, controlplanev1.SkipCoreDNSAnnotation) {
		return nil
	}
	var findings findings
	refuse := func(severity plan.Severity, stop version.Version, cause, correction string) []plan.Finding {
		skip := fmt.Sprintf("annotate %s with %s=true to leave CoreDNS as it is", capi.ID(s.ControlPlane), controlplanev1.SkipCoreDNSAnnotation)
		if !KubeadmSkipsAddOns(stops[0]) {
			skip += fmt.Sprintf(". For that, kubeadm %s must not find ConfigMap coredns: copy it to another name, have the Deployment mount the copy, and delete the original once that has rolled out", stops[0])
		}
		verdict := "will"
		if severity == plan.Warning {
			verdict = "will probably"
		}
		findings.add(severity, "CoreDNSNotMigratable", "Deployment/coredns", "%s, so kubeadm %s %s refuse to upgrade. %s, or %s.", cause, stop, verdict, correction, skip)
		return findings
	}
	switch {
	case len(stops) == 0:
		return nil
	case len(settings.DNSImages) != 1:
		return refuse(plan.Error, stops[0], fmt.Sprintf("is found by the label k8s-app=kube-dns, which %d Deployments in kube-system have", len(settings.DNSImages)), "Give it to this one alone")
	case settings.Corefile == nil:
		return refuse(plan.Error, stops[0], "has no Corefile in ConfigMap kube-system/coredns", "Put it there")
	}

	tag, corefile, pinned := workload.ImageTag(settings.DNSImages[0]), *settings.Corefile, settings.Configuration.DNS.ImageTag
	for _, stop := range stops {
		own, certain := KubeadmsCoreDNS(stop)
		if own == "" {
			break
		}
		severity := plan.Error
		if !certain {
			// This check cannot be overridden. The real kubeadm has its say before the hop.
			severity = plan.Warning
		}
		if from, to := withoutV(tag), withoutV(own); from != to && migration.ValidUpMigration(from, to) != nil {
			correction := fmt.Sprintf("Give it the tag of a CoreDNS release up to %s", own)
			if pinned != "" {
				correction += ", there and in clusterConfiguration.dns.imageTag"
			}
			return refuse(severity, stop, describeTag(tag, own), correction)
		}
		var err error
		if corefile, err = migrateCorefile(withoutV(tag), withoutV(own), corefile); err != nil {
			return refuse(severity, stop, fmt.Sprintf("has a Corefile that cannot be migrated from %s to %s (%v)", tag, own, err), "Correct it in ConfigMap kube-system/coredns")
		}
		// kubeadm installs a pinned tag, and judges it against its own all the same.
		tag = cmp.Or(pinned, own)
	}
	return nil
}

// KubeadmsCoreDNS returns the tag that the stop's kubeadm migrates to, or "" if the minor is unknown. A later patch than
// the known ones, or a vendor's build, may have another.
func KubeadmsCoreDNS(stop version.Version) (tag string, certain bool) {
	for _, releases := range kubeadmsCoreDNS {
		if first := version.MustParse(releases.first); first.SameMinor(stop) && first.Compare(stop) <= 0 {
			tag, certain = releases.tag, stop.Compare(version.MustParse(releases.last)) <= 0
		}
	}
	return tag, certain && !strings.ContainsAny(stop.String(), "-+")
}

func describeTag(tag, own string) string {
	switch _, known := migration.Versions[withoutV(tag)]; {
	case tag == "":
		return "has an image without a tag, and a digest tells kubeadm no version"
	case known:
		return fmt.Sprintf("has the tag %s, which is newer than kubeadm's own %s", tag, own)
	default:
		return fmt.Sprintf("has the tag %s, which is no release of CoreDNS that kubeadm knows", tag)
	}
}

// migrateCorefile asks the library what kubeadm's checks CoreDNSUnsupportedPlugins and CoreDNSMigration ask it.
func migrateCorefile(from, to, corefile string) (string, error) {
	notices, err := migration.Unsupported(from, to, corefile)
	if err != nil {
		return "", err
	}
	var unsupported []string
	for _, notice := range notices {
		unsupported = append(unsupported, strings.TrimSpace(notice.Plugin+" "+notice.Option))
	}
	if slices.Sort(unsupported); len(unsupported) > 0 {
		return "", errors.Errorf("kubeadm does not know %q", slices.Compact(unsupported))
	}
	return migration.Migrate(from, to, corefile, false)
}

func withoutV(tag string) string { return strings.TrimLeft(tag, "v") }
