package clusterupgrade

import (
	"fmt"
	"testing"
	"time"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/addons"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func TestAddOnsAreWaitedFor(t *testing.T) {
	var (
		begun      change = func(s *situation) { s.claimed, s.started = true, true }
		rollingOut change = func(s *situation) { s.addOns.awaited, s.addOns.since = "CoreDNS", s.now }
		tooLong    change = func(s *situation) { s.now = s.now.Add(addOnPatience + time.Second) }
		atNight    change = func(s *situation) { s.closed = true }
		lastHook   change = func(s *situation) { s.hooks = []inplacev1.Hook{{Name: "smoke", Point: inplacev1.AfterUpgrade}} }

		handedBack   = func(id string) change { return editPool(id, func(p *pool) { p.remaining, p.unrecorded = nil, false }) }
		workersNext  = all(begun, handedBack("cp"), in(inplacev1.MachineUpgradeStaged, inplacev1.GoalStage, "w1"))
		atTheEnd     = all(begun, handedBack("cp"), upgraded("md", "w1"), handedBack("md"))
		coreDNSAlone = all(begun, handedBack("cp"), handedBack("md"), editPool("cp", func(p *pool) { p.unrecorded = true }), func(s *situation) { s.addOns.alone = true })
	)
	for name, tc := range map[string]struct {
		given change
		want  string
	}{
		"workers start":               {workersNext, "drain w1"},
		"once CoreDNS is out":         {all(workersNext, rollingOut), "wait AwaitingAddOn"},
		"and are staged meanwhile":    {all(begun, handedBack("cp"), rollingOut), "stage w1"},
		"the end waits":               {all(atTheEnd, rollingOut), "wait AwaitingAddOn"},
		"the last hook runs":          {all(atTheEnd, lastHook), "run hooks smoke"},
		"only afterwards":             {all(atTheEnd, lastHook, rollingOut), "wait AwaitingAddOn"},
		"a person is asked":           {all(atTheEnd, rollingOut, tooLong), "stall AddOnNotRolledOut"},
		"CoreDNS alone takes a hold":  {coreDNSAlone, "arm cp"},
		"inside a window":             {all(coreDNSAlone, atNight), "wait OutsideWindow"},
		"and not if that's cancelled": {all(coreDNSAlone, withdrawn), "cancel"},
	} {
		if got := inShort(decide(given(tc.given))); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

// pinnedAt returns a cluster in which we have pinned v1.12.1 of the repository, and CoreDNS runs the image.
func pinnedAt(repository, running string) *scope {
	kcp := &controlplanev1.KubeadmControlPlane{}
	kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS = bootstrapv1.DNS{ImageRepository: repository, ImageTag: "v1.12.1"}
	kcp.Annotations = map[string]string{inplacev1.CoreDNSAnnotation: fmt.Sprintf(`{"imageRepository": %q, "imageTag": "v1.12.1"}`, repository)}
	return &scope{
		situation: *given(), upgrade: &inplacev1.ClusterUpgrade{}, cluster: &clusterv1.Cluster{},
		snapshot: &capi.Snapshot{ControlPlane: kcp, Pools: []*capi.Pool{{ID: "cp"}}}, state: &workload.State{CoreDNSImage: running},
	}
}

func TestOnlyAnImageThatKCPWillSetIsWaitedFor(t *testing.T) {
	for _, tc := range []struct{ repository, running, want string }{
		{"", "registry.k8s.io/coredns/coredns:v1.12.0", "registry.k8s.io/coredns/coredns:v1.12.1"},
		{"", "registry.k8s.io/coredns/coredns:v1.12.1", ""},
		{"", "a.example:5000/k8s/coredns:v1.12.0", "a.example:5000/k8s/coredns:v1.12.1"},
		{"", "a.example/coredns:v1.12.1", ""},
		{"b.example", "a.example/coredns:v1.12.1", "b.example/coredns:v1.12.1"},
		{"b.example", "b.example/dns:v1.12.1", ""},
		{"registry.k8s.io", "registry.k8s.io/coredns/coredns:v1.12.1", ""},
	} {
		if got := pinnedAt(tc.repository, tc.running).undeliveredImage(workload.CoreDNS, true); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestAPinThatKubeadmHasOvertakenIsTakenOut(t *testing.T) {
	charted := func(s *scope) {
		s.addOns.coreDNS = addons.Chart(s.snapshot.ControlPlane, s.state.CoreDNSImage, nil, []version.Version{s.target})
	}
	for name, tc := range map[string]struct {
		tag    string
		given  func(*scope)
		unpins bool
	}{
		"without a course":             {"v1.13.1", func(*scope) {}, true},
		"by a tag that we do not know": {"v1.12.4", charted, true},
		"not while it is what runs":    {"v1.12.1", func(*scope) {}, false},
		"or is yet to":                 {"v1.12.0", func(*scope) {}, false},
		"nor a user's":                 {"v1.13.1", func(s *scope) { s.snapshot.ControlPlane.Annotations = nil }, false},
		"nor one that KCP skips":       {"v1.13.1", func(s *scope) { s.snapshot.ControlPlane.Annotations[controlplanev1.SkipCoreDNSAnnotation] = "" }, false},
	} {
		s := pinnedAt("", "registry.k8s.io/coredns/coredns:"+tc.tag)
		tc.given(s)
		if pin := s.coreDNSPin(); (pin != nil) != tc.unpins || (pin != nil && pin.ImageTag != "") {
			t.Errorf("%s: the hand-back writes %+v", name, pin)
		}
	}
}

func TestCoreDNSListedAfterTheControlPlanesHopIsCheckedAndAwaitsAWindow(t *testing.T) {
	s := pinnedAt("", "registry.k8s.io/coredns/coredns:v1.12.1")
	s.situation = *given(claimed, upgraded("cp", "cp1"), upgraded("cp", "cp2"), in(inplacev1.MachineUpgradeStaged, inplacev1.GoalStage, "w1"))
	s.started, s.policy, s.records = true, &policy.Policy{}, s.machines.named([]string{"cp1", "cp2"})
	s.snapshot.ControlPlane.Spec.Version, s.way[0].From = s.final.String(), s.final
	s.catalog = &inplacev1.ReleaseCatalog{Spec: inplacev1.ReleaseCatalogSpec{Releases: []inplacev1.Release{{Version: "v1.34.3", CoreDNS: &inplacev1.CoreDNS{ImageTag: "v1.13.1"}}}}}
	s.observeCoreDNS()

	if next := decide(&s.situation); inShort(next) != "arm cp" || !s.needsSettings(next) {
		t.Errorf("decided %q, and checks the settings: %t", inShort(next), s.needsSettings(next))
	}
	s.closed = true
	if got := inShort(decide(&s.situation)); got != "wait OutsideWindow" {
		t.Errorf("outside the windows, decided %q", got)
	}
}

func TestARolloutThatStandsStill(t *testing.T) {
	const (
		coreDNS, kubeProxy = "Deployment/coredns", "DaemonSet/kube-proxy"
		long               = addOnPatience + time.Second
	)
	for name, tc := range map[string]struct {
		id, node    string
		available   int
		still       time.Duration
		fromCatalog bool
		left        bool
	}{
		"is left on a full node":            {id: coreDNS, available: 1, still: long, left: true},
		"and over one failing kube-proxy":   {id: kubeProxy, node: "b", available: 1, still: long, left: true},
		"but not before its time":           {id: coreDNS, available: 1, still: time.Minute},
		"nor with the catalog's image":      {id: coreDNS, available: 1, still: long, fromCatalog: true},
		"nor if nothing serves":             {id: kubeProxy, node: "b", still: long},
		"nor if only the old CoreDNS works": {id: coreDNS, node: "b", available: 1, still: long},
	} {
		s := given()
		addOn := workload.AddOn{ID: tc.id, Image: "new", Desired: 2, Available: tc.available, Pods: []workload.AddOnPod{
			{Node: "a", Image: "old"}, {Node: tc.node, Image: "new", Trouble: "is not Ready", Created: s.now.Add(-tc.still)},
		}}
		s.noteRollout(addOn, addons.Judge(addOn, func(string) bool { return false }), tc.fromCatalog)
		if (s.addOns.awaited == "") != tc.left || (len(s.addOns.warnings) == 1) != tc.left {
			t.Errorf("%s: awaits %q, and warns of %v", name, s.addOns.awaited, s.addOns.warnings)
		}
	}
}

func TestTheRunningVersionIsNoSuccessWhileItsCatalogIsInDoubt(t *testing.T) {
	for name, tc := range map[string]struct {
		given func(*scope)
		want  string
	}{
		"a mistyped name":    {func(*scope) {}, "stall CatalogNotFound"},
		"no catalog at all":  {func(s *scope) { s.catalogUnknown, s.policyFindings = false, nil }, "succeed"},
		"no policy":          {func(s *scope) { s.policy = nil }, "succeed"},
		"no CoreDNS of ours": {func(s *scope) { s.state.CoreDNSImage = "" }, "succeed"},
		"only certificates":  {func(s *scope) { s.only = inplacev1.ScopeCertificates }, "succeed"},
	} {
		s := pinnedAt("", "registry.k8s.io/coredns/coredns:v1.12.1")
		s.hops, s.way, s.policy, s.catalogUnknown = nil, nil, &policy.Policy{}, true
		s.policyFindings = []plan.Finding{{Severity: plan.Error, Check: "CatalogNotFound"}}
		tc.given(s)
		s.checkRequest()
		if got := inShort(decide(&s.situation)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
