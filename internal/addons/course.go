// Package addons decides what becomes of CoreDNS on the way to a release, and when an add-on has rolled out. It is pure.
//
// kubeadm installs its own CoreDNS with each version, and refuses to run over a newer or a vendor's one. KCP installs
// the one that it has pinned, and fails while a newer one runs. So each stop belongs to one of them: a release that
// lists an image is left to KCP, with kubeadm skipping the add-on, and any other to kubeadm, with our pin taken out.
package addons

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coredns/corefile-migration/migration"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/preflight"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// The checks of a Course.
const (
	KeptCheck    = "CoreDNSKept"
	ofClassCheck = "CoreDNSOfClass"
	refusedCheck = "CoreDNSImageRefused"
)

// Step is what becomes of CoreDNS at one of the control plane's stops.
type Step struct {
	Version version.Version

	// From and To are its images. Either is "" if it is not known.
	From, To string

	// SkipsKubeadm is true if kubeadm has to leave it alone.
	SkipsKubeadm bool

	// Pin is what the hand-back writes to KCP, or nil.
	Pin *capi.CoreDNSPin
}

// Unpins reports whether CoreDNS goes back to following kubeadm.
func (s Step) Unpins() bool { return s.Pin != nil && s.Pin.ImageTag == "" }

// Pinned returns the image that the hand-back pins, or "".
func (s Step) Pinned() string {
	if s.Pin == nil || s.Unpins() {
		return ""
	}
	return s.To
}

// Course is the steps in order, as far as the first that is refused.
type Course struct {
	Steps    []Step
	Findings []plan.Finding
}

// At returns the step at a version. The zero one leaves all to kubeadm.
func (c Course) At(v version.Version) Step {
	if i := slices.IndexFunc(c.Steps, func(s Step) bool { return s.Version.Equal(v) }); i >= 0 {
		return c.Steps[i]
	}
	return Step{}
}

// Due reports whether the control plane needs a hop for CoreDNS's sake, if only to be refused.
func (c Course) Due() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Pin != nil }) || slices.ContainsFunc(c.Findings, plan.Finding.Blocks)
}

// LeftToKubeadm reports whether no catalog has a part in it.
func (c Course) LeftToKubeadm() bool {
	return !slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Pin != nil || s.SkipsKubeadm })
}

// Warnings returns the findings that block nothing.
func (c Course) Warnings() []plan.Finding {
	return slices.DeleteFunc(slices.Clone(c.Findings), plan.Finding.Blocks)
}

// Skipped reports whether KCP is told to leave CoreDNS alone.
func Skipped(kcp *controlplanev1.KubeadmControlPlane) bool {
	return metav1.HasAnnotation(kcp.ObjectMeta, controlplanev1.SkipCoreDNSAnnotation)
}

// Chart works out the course of a CoreDNS that runs the image, or "" if that is not known. The catalog may be nil.
func Chart(kcp *controlplanev1.KubeadmControlPlane, running string, catalog *inplacev1.ReleaseCatalog, stops []version.Version) Course {
	if Skipped(kcp) {
		return Course{}
	}
	c := &chart{kcp: kcp, catalog: catalog, running: running}
	c.pin, c.ours = capi.CoreDNSPinOf(kcp)
	for _, stop := range stops {
		step := Step{Version: stop, From: c.running, To: c.running}
		switch listed := c.listed(stop); {
		case listed != nil:
			c.followCatalog(&step, *listed)
		case c.ours:
			c.returnToKubeadm(&step)
		default:
			c.followKubeadm(&step)
		}
		if c.Steps, c.running = append(c.Steps, step), step.To; slices.ContainsFunc(c.Findings, plan.Finding.Blocks) {
			break
		}
	}
	return c.Course
}

// Overtaken returns the end of our pin if a newer CoreDNS runs, and otherwise nil. It needs no catalog, and no
// knowledge of which tag kubeadm has.
func Overtaken(kcp *controlplanev1.KubeadmControlPlane, running string) *capi.CoreDNSPin {
	pin, ours := capi.CoreDNSPinOf(kcp)
	if !ours || Skipped(kcp) || !older(pin.ImageTag, workload.ImageTag(running)) {
		return nil
	}
	return new((&chart{kcp: kcp, running: running, pin: pin}).unpinned())
}

// chart is a Course in the making, with what runs and what KCP says after its last step.
type chart struct {
	Course
	kcp     *controlplanev1.KubeadmControlPlane
	catalog *inplacev1.ReleaseCatalog

	running string
	pin     capi.CoreDNSPin
	ours    bool
}

// listed returns the catalog's image, unless a class sets the same fields.
func (c *chart) listed(stop version.Version) *inplacev1.CoreDNS {
	if c.catalog == nil {
		return nil
	}
	found, _ := release.Find(c.catalog, stop)
	if _, inTopology := c.kcp.Labels[clusterv1.ClusterTopologyOwnedLabel]; found.CoreDNS == nil || !inTopology {
		return found.CoreDNS
	}
	wanted, former := c.pinFor(*found.CoreDNS), c.pin.FormerRepository
	if wanted.DNS != c.pin.DNS && ((c.pin.ImageTag != "" && !c.ours) || (former != "" && wanted.ImageRepository != former)) {
		c.report(plan.Warning, ofClassCheck, capi.ID(c.kcp),
			"gets its clusterConfiguration.dns from the Cluster's class, which would put that back. The catalog's CoreDNS %s is left out. Change the class, or take the field out of it.", wanted.ImageTag)
		return nil
	}
	return found.CoreDNS
}

func (c *chart) pinFor(listed inplacev1.CoreDNS) capi.CoreDNSPin {
	pin := c.pin
	pin.DNS = bootstrapv1.DNS{ImageRepository: cmp.Or(listed.ImageRepository, pin.FormerRepository), ImageTag: listed.ImageTag}
	if pin.ImageRepository == "" && c.pin.ImageRepository != "" {
		// Without one, KCP would stay with the repository that runs.
		pin.ImageRepository = repository(c.kcp, bootstrapv1.DNS{}, "")
	}
	return pin
}

func (c *chart) followCatalog(step *Step, listed inplacev1.CoreDNS) {
	pin, from := c.pinFor(listed), cmp.Or(workload.ImageTag(c.running), c.pin.ImageTag)
	step.SkipsKubeadm = preflight.KubeadmSkipsAddOns(step.Version)
	image, obstacle := Image(c.kcp, pin.DNS, c.running), ""
	own, _ := preflight.KubeadmsCoreDNS(step.Version)
	switch {
	case workload.ImageTag(image) == "":
		obstacle = fmt.Sprintf("%s is no full name of an image. Begin imageRepository with the registry's host", image)
	case c.running != "" && workload.ImageTag(c.running) == "":
		obstacle = fmt.Sprintf("the running %s has no tag, and so no version to migrate from. Give it one", c.running)
	case !step.SkipsKubeadm && c.changesVersion(step) && older(listed.ImageTag, own):
		obstacle = fmt.Sprintf("that kubeadm cannot be kept from installing %s, and KCP does not downgrade CoreDNS. List that tag or a later one", own)
	case image != c.running:
		obstacle = migrationObstacle(from, listed.ImageTag)
	}
	if obstacle != "" {
		c.report(plan.Error, refusedCheck, capi.ID(c.catalog), "lists CoreDNS %s for %s, but %s, or take coreDNS out of the release.", listed.ImageTag, step.Version, obstacle)
		return
	}
	if step.To = image; pin.DNS != c.pin.DNS {
		c.warnOfAppliers(pin.DNS)
		step.Pin, c.pin, c.ours = &pin, pin, true
	}
}

// returnToKubeadm takes our pin out at the first new version whose kubeadm can take over.
func (c *chart) returnToKubeadm(step *Step) {
	own, _ := preflight.KubeadmsCoreDNS(step.Version)
	tag := cmp.Or(workload.ImageTag(c.running), c.pin.ImageTag)
	switch canSkip := preflight.KubeadmSkipsAddOns(step.Version); {
	case !c.changesVersion(step):
		step.SkipsKubeadm = canSkip
	case canSkip && own != "" && tag != own && migration.ValidUpMigration(strings.TrimPrefix(tag, "v"), strings.TrimPrefix(own, "v")) != nil:
		step.SkipsKubeadm = true
		c.report(plan.Warning, KeptCheck, "Deployment/coredns",
			"stays at %s from an earlier release, since kubeadm %s cannot take it from there to its own %s. List a coreDNS in the catalog to move it on.", tag, step.Version, own)
	default:
		pin := c.unpinned()
		c.warnOfAppliers(pin.DNS)
		if c.pin.ImageRepository != "" {
			c.running = "" // Its repository goes with the pin.
		}
		step.Pin, c.pin, c.ours = &pin, pin, false
		c.followKubeadm(step)
	}
}

// unpinned spells the repository out where nothing else would be left: KCP's webhook lets a
// clusterConfiguration be added, but not removed.
func (c *chart) unpinned() capi.CoreDNSPin {
	left, former := c.kcp.Spec.KubeadmConfigSpec.ClusterConfiguration, c.pin.FormerRepository
	if left.DNS = (bootstrapv1.DNS{ImageRepository: former}); !left.IsDefined() {
		if c.pin.ImageRepository == "" {
			former = mirrorOf(c.running) // Only kubeadm's ConfigMap has named it so far.
		}
		left.DNS.ImageRepository = cmp.Or(former, workload.DefaultImageRepository)
	}
	return capi.CoreDNSPin{DNS: left.DNS, FormerRepository: former}
}

func (c *chart) followKubeadm(step *Step) {
	if !c.changesVersion(step) {
		return
	}
	dns := c.pin.DNS
	own, _ := preflight.KubeadmsCoreDNS(step.Version)
	if dns.ImageTag, step.To = cmp.Or(dns.ImageTag, own), ""; dns.ImageTag != "" {
		step.To = Image(c.kcp, dns, c.running)
	}
}

// changesVersion goes by KCP's version, which is written together with the pin.
func (c *chart) changesVersion(step *Step) bool { return c.kcp.Spec.Version != step.Version.String() }

func (c *chart) warnOfAppliers(dns bootstrapv1.DNS) {
	if _, inTopology := c.kcp.Labels[clusterv1.ClusterTopologyOwnedLabel]; inTopology {
		return
	}
	for _, field := range []struct{ name, before, after string }{
		{"imageRepository", c.pin.ImageRepository, dns.ImageRepository}, {"imageTag", c.pin.ImageTag, dns.ImageTag},
	} {
		if appliers := capi.CoreDNSAppliers(c.kcp, field.name); len(appliers) > 0 && field.before != field.after {
			c.report(plan.Warning, preflight.AppliedVersionCheck, capi.ID(c.kcp),
				"has its clusterConfiguration.dns.%s applied by %s, whose syncs would put the old value back or be refused. Once the upgrade has succeeded, commit %[1]s: %[3]q.",
				field.name, strings.Join(appliers, " and "), field.after)
		}
	}
}

func (c *chart) report(severity plan.Severity, check, object, format string, args ...any) {
	c.Findings = append(c.Findings, plan.Finding{Severity: severity, Check: check, Object: object, Message: fmt.Sprintf(format, args...)})
}
