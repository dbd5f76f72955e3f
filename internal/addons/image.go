package addons

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coredns/corefile-migration/migration"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/container"
	capiversion "sigs.k8s.io/cluster-api/util/version"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// Image returns the one that KCP makes of those fields. It keeps the name of the running image, which is "" if it is
// not known, and its repository too unless one is set.
func Image(kcp *controlplanev1.KubeadmControlPlane, dns bootstrapv1.DNS, running string) string {
	parsed, _ := container.ImageFromString(running)
	where, name := repository(kcp, dns, running), cmp.Or(parsed.Name, workload.CoreDNS)
	if where == workload.DefaultImageRepository && name == workload.CoreDNS {
		where += "/coredns"
	}
	return where + "/" + name + ":" + dns.ImageTag
}

func repository(kcp *controlplanev1.KubeadmControlPlane, dns bootstrapv1.DNS, running string) string {
	return strings.TrimSuffix(cmp.Or(dns.ImageRepository, kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.ImageRepository, mirrorOf(running), workload.DefaultImageRepository), "/")
}

// mirrorOf returns the image's repository, or "" if that is the default or not known.
func mirrorOf(image string) string {
	if parsed, _ := container.ImageFromString(image); parsed.Repository != workload.DefaultImageRepository+"/coredns" {
		return parsed.Repository
	}
	return ""
}

// Component describes the step's change, if it has one that is known. It names the tags, unless the repository changes.
func (s Step) Component() (_ inplacev1.Component, changes bool) {
	from, to := workload.ImageTag(s.From), workload.ImageTag(s.To)
	if s.From != "" && strings.TrimSuffix(s.From, from) != strings.TrimSuffix(s.To, to) {
		from, to = s.From, s.To
	}
	return inplacev1.Component{Name: workload.CoreDNS, From: from, To: to}, s.To != "" && s.From != s.To
}

// releaseOf returns the version by which KCP migrates an image's Corefile, or "".
func releaseOf(tag string) string {
	parsed, err := capiversion.ParseTolerantImageTag(tag)
	if err != nil {
		return ""
	}
	return capiversion.MajorMinorPatch(parsed).String()
}

func older(tag, other string) bool {
	a, errA := capiversion.ParseTolerantImageTag(tag)
	b, errB := capiversion.ParseTolerantImageTag(other)
	return errA == nil && errB == nil && capiversion.Compare(a, b, capiversion.WithoutPreReleases()) < 0
}

// migrationObstacle says why KCP would fail between two tags, and what to do. The first is "" if it is not known.
func migrationObstacle(from, to string) string {
	_, knowsFrom := migration.Versions[releaseOf(from)]
	switch _, knowsTo := migration.Versions[releaseOf(to)]; {
	case older(to, from):
		return fmt.Sprintf("%s runs by then, and KCP does not downgrade CoreDNS. List that tag or a later one", from)
	case !knowsTo:
		return "KCP cannot migrate a Corefile to that version. List a release of CoreDNS that it knows"
	case from != "" && !knowsFrom:
		return fmt.Sprintf("KCP cannot migrate a Corefile from the running %s. Give the Deployment a release of CoreDNS that it knows", from)
	default:
		return ""
	}
}
