package addons

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/admission"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const official = "registry.k8s.io/coredns/coredns"

type edit func(*controlplanev1.KubeadmControlPlane)

func at(v string) edit { return func(k *controlplanev1.KubeadmControlPlane) { k.Spec.Version = v } }

func pinnedByUser(repository, tag string) edit {
	return func(k *controlplanev1.KubeadmControlPlane) {
		k.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS = bootstrapv1.DNS{ImageRepository: repository, ImageTag: tag}
	}
}

func pinnedByUs(repository, tag, former string) edit {
	return func(k *controlplanev1.KubeadmControlPlane) {
		pinnedByUser(repository, tag)(k)
		k.Annotations[inplacev1.CoreDNSAnnotation] = fmt.Sprintf(`{"imageRepository": %q, "imageTag": %q, "formerRepository": %q}`, repository, tag, former)
	}
}

func mirrored(k *controlplanev1.KubeadmControlPlane) {
	k.Spec.KubeadmConfigSpec.ClusterConfiguration.ImageRepository = "a.example"
}

func skipped(k *controlplanev1.KubeadmControlPlane) {
	k.Annotations[controlplanev1.SkipCoreDNSAnnotation] = ""
}

func inTopology(k *controlplanev1.KubeadmControlPlane) {
	k.Labels = map[string]string{clusterv1.ClusterTopologyOwnedLabel: ""}
}

func inGit(k *controlplanev1.KubeadmControlPlane) {
	k.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "flux", Operation: metav1.ManagedFieldsOperationApply,
		FieldsV1: metav1.NewFieldsV1(`{"f:spec": {"f:kubeadmConfigSpec": {"f:clusterConfiguration": {"f:dns": {"f:imageTag": {}}}}}}`),
	}}
}

// charted starts from v1.33.4. Each stop is VERSION, VERSION=TAG or VERSION=TAG@REPOSITORY.
func charted(running, stops string, edits ...edit) (Course, *capi.Snapshot, []version.Version) {
	kcp := &controlplanev1.KubeadmControlPlane{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}}
	kcp.Spec.Version = "v1.33.4"
	for _, apply := range edits {
		apply(kcp)
	}
	catalog := &inplacev1.ReleaseCatalog{}
	var versions []version.Version
	for _, stop := range strings.Fields(stops) {
		v, image, listed := strings.Cut(stop, "=")
		release := inplacev1.Release{Version: inplacev1.FullVersion(v)}
		if tag, repository, _ := strings.Cut(image, "@"); listed {
			release.CoreDNS = &inplacev1.CoreDNS{ImageRepository: repository, ImageTag: tag}
		}
		catalog.Spec.Releases, versions = append(catalog.Spec.Releases, release), append(versions, version.MustParse(v))
	}
	if running = cmp.Or(running, ":v1.12.0"); !strings.Contains(running, "/") {
		running = official + running
	}
	return Chart(kcp, running, catalog, versions), &capi.Snapshot{ControlPlane: kcp}, versions
}

func inShort(c Course) string {
	var parts []string
	for _, step := range c.Steps {
		words := strings.TrimPrefix(step.To, official+":")
		if step.SkipsKubeadm {
			words += " skip"
		}
		if step.Pin != nil {
			words += fmt.Sprintf(" write(%s,%s)", step.Pin.ImageRepository, step.Pin.ImageTag)
		}
		parts = append(parts, words)
	}
	for _, finding := range c.Findings {
		parts = append(parts, string(finding.Severity)+" "+finding.Check)
	}
	return strings.Join(parts, "; ")
}

func TestTheCourseOfCoreDNS(t *testing.T) {
	const refused = "; Error CoreDNSImageRefused"
	for _, tc := range []struct {
		name, running, stops string
		kcp                  []edit
		want                 string
	}{
		{"kubeadm's own", "", "v1.34.3 v1.35.0", nil, "v1.12.1; v1.13.1"},
		{"nothing to do", "", "v1.33.4", nil, "v1.12.0"},
		{"the same version", "", "v1.33.4=v1.12.1", nil, "v1.12.1 skip write(,v1.12.1)"},
		{"written already", "", "v1.33.4=v1.12.1", []edit{pinnedByUs("", "v1.12.1", "")}, "v1.12.1 skip"},
		{"below kubeadm's own", "", "v1.34.3=v1.12.0", nil, "v1.12.0 skip write(,v1.12.0)"},
		{"a vendor's", "", "v1.34.3=v1.12.1-eks.2@mirror.example/dns", nil, "mirror.example/dns/coredns:v1.12.1-eks.2 skip write(mirror.example/dns,v1.12.1-eks.2)"},
		{"the user's repository stays", "a.example/coredns:v1.12.0", "v1.33.4=v1.12.1", []edit{pinnedByUser("a.example", "")}, "a.example/coredns:v1.12.1 skip write(a.example,v1.12.1)"},
		{"an earlier release's does not", "a.example/coredns:v1.12.0", "v1.33.4=v1.12.1", []edit{pinnedByUs("a.example", "v1.12.0", "")}, "v1.12.1 skip write(registry.k8s.io,v1.12.1)"},
		{"a mirror that KCP does not name stays", "a.example/coredns:v1.12.0", "v1.33.4=v1.12.1", nil, "a.example/coredns:v1.12.1 skip write(,v1.12.1)"},
		{"also with kubeadm's own", "a.example/coredns:v1.12.0", "v1.34.3", nil, "a.example/coredns:v1.12.1"},
		{"and after the pin", "a.example/coredns:v1.12.0", "v1.34.3 v1.35.0=v1.13.1", []edit{pinnedByUs("", "v1.12.0", "")}, "a.example/coredns:v1.12.1 write(a.example,); a.example/coredns:v1.13.1 skip write(a.example,v1.13.1)"},
		{"the catalog's goes with the pin", "b.example/coredns:v1.12.0", "v1.34.3", []edit{pinnedByUs("b.example", "v1.12.0", "")}, "v1.12.1 write(registry.k8s.io,)"},

		{"back to kubeadm", "b.example/coredns:v1.12.0", "v1.34.3", []edit{pinnedByUs("b.example", "v1.12.0", "a.example")}, "a.example/coredns:v1.12.1 write(a.example,)"},
		{"with the cluster's repository", "a.example/coredns:v1.12.0", "v1.34.3", []edit{mirrored, pinnedByUs("", "v1.12.0", "")}, "a.example/coredns:v1.12.1 write(,)"},
		{"but only with a new version", "", "v1.33.4", []edit{pinnedByUs("", "v1.12.0", "")}, "v1.12.0 skip"},
		{"and once that has caught up", ":v1.13.1", "v1.34.3 v1.35.0", []edit{pinnedByUs("", "v1.13.1", "")}, "v1.13.1 skip; v1.13.1 write(registry.k8s.io,); Warning CoreDNSKept"},
		{"a user's pin stays", "", "v1.34.3", []edit{pinnedByUser("", "v1.12.0")}, "v1.12.0"},
		{"also over ours", "", "v1.34.3", []edit{pinnedByUs("", "v1.11.3", ""), pinnedByUser("", "v1.12.0")}, "v1.12.0"},

		{"a downgrade", "", "v1.33.4=v1.11.3", nil, "v1.12.0 skip" + refused},
		{"one from a stop's own", "", "v1.34.3 v1.35.0=v1.12.0 v1.36.0", nil, "v1.12.1; v1.12.1 skip" + refused},
		{"an unknown release", "", "v1.33.4=v1.99.0", nil, "v1.12.0 skip" + refused},
		{"from an unknown one", ":latest", "v1.33.4=v1.12.1", nil, "latest skip" + refused},
		{"no registry", "", "v1.33.4=v1.12.1@dns", nil, "v1.12.0 skip" + refused},
		{"a kubeadm that cannot skip", ":v1.11.1", "v1.31.4=v1.11.1", []edit{at("v1.30.3")}, "v1.11.1" + refused},
		{"and need not", ":v1.11.1", "v1.31.4=v1.12.0", []edit{at("v1.30.3")}, "v1.12.0 write(,v1.12.0)"},

		{"skipped", "", "v1.34.3=v1.12.1", []edit{skipped}, ""},
		{"a class without it", "", "v1.33.4=v1.12.1", []edit{inTopology, pinnedByUs("", "v1.12.0", "")}, "v1.12.1 skip write(,v1.12.1)"},
		{"after an earlier pin", "", "v1.33.4=v1.12.1@b.example", []edit{inTopology, pinnedByUs("registry.k8s.io", "", "")}, "b.example/coredns:v1.12.1 skip write(b.example,v1.12.1)"},
		{"a class with the tag", "", "v1.33.4=v1.12.1", []edit{inTopology, pinnedByUser("", "v1.12.0")}, "v1.12.0; Warning CoreDNSOfClass"},
		{"with the same tag", "", "v1.34.3=v1.12.0", []edit{inTopology, pinnedByUser("", "v1.12.0")}, "v1.12.0 skip"},
		{"with the repository", "a.example/coredns:v1.12.0", "v1.33.4=v1.12.1@b.example", []edit{inTopology, pinnedByUser("a.example", "")}, "a.example/coredns:v1.12.0; Warning CoreDNSOfClass"},
		{"Git has the tag", "", "v1.33.4=v1.12.1", []edit{inGit, pinnedByUser("", "v1.12.0")}, "v1.12.1 skip write(,v1.12.1); Warning AppliedVersion"},
	} {
		course, _, _ := charted(tc.running, tc.stops, tc.kcp...)
		if got := inShort(course); got != tc.want {
			t.Errorf("%s: got %q, want %q\n%v", tc.name, got, tc.want, course.Findings)
		}
		if want := strings.Contains(tc.want, "write") || strings.Contains(tc.want, "Error"); course.Due() != want {
			t.Errorf("%s: due is not %t", tc.name, want)
		}
	}
}

func TestKCPsWebhookTakesEveryPin(t *testing.T) {
	for stops, pinned := range map[string]edit{
		"v1.33.4=v1.12.1":                 pinnedByUser("", ""),
		"v1.33.4=v1.12.1-eks.2@b.example": pinnedByUser("a.example", "v1.12.0"),
		"v1.34.3":                         pinnedByUs("", "v1.12.0", ""),
	} {
		course, snapshot, _ := charted("", stops, pinned)
		before := snapshot.ControlPlane
		before.Spec.Replicas = new(int32(1))
		before.Spec.MachineTemplate.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: "example.com", Kind: "Template", Name: "t"}
		g, webhook := NewWithT(t), &admission.KubeadmControlPlane{}
		g.Expect(webhook.Default(t.Context(), before)).To(Succeed())
		after := before.DeepCopy()
		after.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS = course.Steps[0].Pin.DNS
		g.Expect(webhook.ValidateUpdate(t.Context(), before, after)).Error().NotTo(HaveOccurred(), stops)
	}
}

func TestTheCorefileIsCheckedForWhoeverMigratesIt(t *testing.T) {
	g := NewWithT(t)
	check := func(stops string, settings workload.Settings) string {
		course, snapshot, versions := charted("", stops)
		settings.DNSImages = []string{official + ":v1.12.0"}
		return fmt.Sprint(course.Check(snapshot, &workload.State{CoreDNSImage: settings.DNSImages[0]}, &settings, versions))
	}
	foreign := workload.Settings{Corefile: new(".:53 {\n    homemade\n}\n")}
	g.Expect(check("v1.34.3", foreign)).To(ContainSubstring("kubeadm v1.34.3 will refuse"))
	g.Expect(check("v1.34.3=v1.12.1", foreign)).To(Equal("[]"), "KCP keeps a plugin that it does not know")
	g.Expect(check("v1.34.3=v1.12.1 v1.35.0", foreign)).To(ContainSubstring("kubeadm v1.35.0 will refuse"))
	g.Expect(check("v1.34.3=v1.12.1", workload.Settings{})).To(ContainSubstring("has no Corefile"))

	foreign.BesideCorefile = []string{"example.db"}
	g.Expect(check("v1.34.3=v1.12.1", foreign)).To(ContainSubstring("has example.db in ConfigMap"))
	g.Expect(check("v1.34.3=v1.12.0", foreign)).To(Equal("[]"), "the image stays")
}
