package clusterupgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/container"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/addons"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// CoreDNS and kube-proxy go with the control plane. kubeadm changes them, or KCP does once it is released, and the
// upgrade waits for that unheld.

// addOnPatience is how long an add-on's rollout may make no progress before we ask for a person.
const addOnPatience = 5 * time.Minute

// addOns is where they stand.
type addOns struct {
	coreDNS addons.Course

	// alone is true if CoreDNS is to change, and the control plane has no change of version left for it to go with.
	alone bool

	// awaited says which rollout has to end first, or is "". since is its last progress.
	awaited string
	since   time.Time

	warnings []plan.Finding
}

func (s *scope) includesAddOns() bool {
	return s.only == "" && s.request().Selects(plan.Pool{ID: s.snapshot.Pools[0].ID})
}

// observeCoreDNS charts its course over the control plane's stops or, before the plan has any, at the final version.
func (s *scope) observeCoreDNS() {
	const id = "Deployment/" + workload.CoreDNS
	kcp := s.snapshot.ControlPlane
	if _, ours := capi.CoreDNSPinOf(kcp); ours && !addons.Skipped(kcp) && s.state.ReplacedAddOns[id] != "" {
		// Its repository is changing, and kubeadm's ConfigMap is the first to say so.
		s.state.CoreDNSImage = s.state.ReplacedAddOns[id]
		delete(s.state.ReplacedAddOns, id)
	}
	// A catalog that cannot be read must not pass for one without a CoreDNS.
	if s.addOns = (addOns{}); !s.includesAddOns() || s.state.CoreDNSImage == "" || s.policy == nil || s.catalogUnknown {
		return
	}
	stops := s.controlPlaneStops()
	if len(stops) == 0 {
		stops = []version.Version{s.final}
	}
	s.addOns.coreDNS = addons.Chart(kcp, s.state.CoreDNSImage, s.catalog, stops)
	s.addOns.alone = s.addOns.coreDNS.Due() && kcp.Spec.Version == s.final.String()
}

// checkCoreDNS leaves a refusal until the hop is over. Its hand-back then has no pin.
func (s *scope) checkCoreDNS() []plan.Finding {
	if s.insideControlPlaneHop() {
		return nil
	}
	return s.addOns.coreDNS.Findings
}

// coreDNSStep returns the step at the target. Once kubeadm has installed a newer tag than our pin, the course may
// have lost the unpin: the catalog cannot be read, or the tag is newer than we know that kubeadm to have.
func (s *scope) coreDNSStep() addons.Step {
	step := s.addOns.coreDNS.At(s.target)
	if step.Pin == nil {
		step.Pin = addons.Overtaken(s.snapshot.ControlPlane, s.state.CoreDNSImage)
	}
	return step
}

// coreDNSPin returns what the control plane's hand-back writes, or nil. A cancel drops it, unless the version changes.
func (s *scope) coreDNSPin() *capi.CoreDNSPin {
	if s.cancelled && s.snapshot.ControlPlane.Spec.Version == s.target.String() {
		return addons.Overtaken(s.snapshot.ControlPlane, s.state.CoreDNSImage)
	}
	return s.coreDNSStep().Pin
}

// configureCoreDNS takes our pin out of kubeadm's ConfigMap before kubeadm reads it, and writes one that changes
// no image, which KCP would leave out. With undo it puts KCP's own back.
func (s *scope) configureCoreDNS(ctx context.Context, undo bool) error {
	switch step := s.coreDNSStep(); {
	case step.Pin == nil || (!step.Unpins() && step.From != step.To):
		return nil
	case undo:
		return s.workload.ConfigureCoreDNS(ctx, s.snapshot.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS, s.upgrade)
	default:
		return s.workload.ConfigureCoreDNS(ctx, step.Pin.DNS, s.upgrade)
	}
}

// managedAddOns returns those that are neither skipped, removed nor replaced.
func (s *scope) managedAddOns() (names []string) {
	if s.state.CoreDNSImage != "" && !addons.Skipped(s.snapshot.ControlPlane) {
		names = append(names, workload.CoreDNS)
	}
	if !machineupgrades.SkipsKubeProxy(s.snapshot, s.state) {
		names = append(names, workload.KubeProxy)
	}
	return names
}

// noteServingAddOns puts on the ClusterUpgrade, for its caller to write, what cannot be observed later.
func (s *scope) noteServingAddOns(ctx context.Context) error {
	if !s.includesAddOns() || !s.hasControlPlaneHop() {
		return nil
	}
	var serving []string
	for _, name := range s.managedAddOns() {
		if addOn, err := s.workload.ObserveAddOn(ctx, name); err != nil {
			return err
		} else if addOn.Available > 0 {
			serving = append(serving, name)
		}
	}
	if len(serving) > 0 {
		metav1.SetMetaDataAnnotation(&s.upgrade.ObjectMeta, inplacev1.StartedAddOnsAnnotation, strings.Join(serving, ","))
	}
	return nil
}

func (s *situation) hasControlPlaneHop() bool {
	return slices.ContainsFunc(s.way, func(hop plan.Hop) bool { return hop.Role == plan.ControlPlane })
}

// controlPlaneTurns returns the MachineUpgrades that the control plane is through with.
func (s *scope) controlPlaneTurns() []*inplacev1.MachineUpgrade {
	return slices.DeleteFunc(slices.Clone(s.records), func(m *inplacev1.MachineUpgrade) bool { return !m.Spec.ControlPlane || !verified(m) })
}

// followsHandBack reports whether the next hop comes after one of the control plane, and has not begun. Once it has,
// its own drains move CoreDNS's pods.
func (s *scope) followsHandBack() bool {
	if !s.started || len(s.hops) == 0 {
		return false
	}
	turns, controlPlane := s.controlPlaneTurns(), s.hops[0].Role == plan.ControlPlane
	begun := slices.ContainsFunc(s.records, func(m *inplacev1.MachineUpgrade) bool {
		return m.Spec.ControlPlane == controlPlane && m.Spec.Version == s.target.String() && m.Spec.Goal != inplacev1.GoalStage
	})
	return !begun && (len(turns) > 0 || !s.hasControlPlaneHop())
}

// observeAddOnRollouts finds the one to wait for: CoreDNS's between hops, and at the end kube-proxy's too, which
// takes one node at a time and which no hop needs.
func (s *scope) observeAddOnRollouts(ctx context.Context) error {
	if s.dryRun || s.cancelled || s.hold.State != capi.Unheld || !s.includesAddOns() || (!s.arrived() && !s.followsHandBack()) {
		return nil
	}
	kcp, serving := s.snapshot.ControlPlane, strings.Split(s.upgrade.Annotations[inplacev1.StartedAddOnsAnnotation], ",")
	s.addOns.since = s.upgrade.CreationTimestamp.Time
	s.noteAddOnProgress(s.machines.lastProgress())
	if released := conditions.Get(kcp, clusterv1.PausedCondition); released != nil {
		s.noteAddOnProgress(released.LastTransitionTime.Time)
	}

	for _, name := range s.managedAddOns() {
		if name == workload.KubeProxy && !s.arrived() {
			break
		}
		if image := s.undeliveredImage(name, slices.Contains(serving, name)); image != "" {
			s.addOns.awaited = fmt.Sprintf("%s to give %s the image %s. Its controller logs what keeps it from that", capi.ID(kcp), name, image)
			return nil
		}
		if !slices.Contains(serving, name) {
			continue
		}
		addOn, err := s.workload.ObserveAddOn(ctx, name)
		if err == nil && !addOn.RolledOut {
			err = s.workload.ObservePodsOf(ctx, &addOn)
		}
		if err != nil {
			return err
		}
		_, pinned := capi.CoreDNSPinOf(kcp)
		if s.noteRollout(addOn, addons.Judge(addOn, s.excusedNodes()), pinned && name == workload.CoreDNS); s.addOns.awaited != "" {
			return nil
		}
	}
	return nil
}

// noteRollout insists only on an image from the catalog. Any other rollout may be stopped by trouble that is older
// than the upgrade, and is left with a warning once it has had its time. It is pure.
func (s *situation) noteRollout(addOn workload.AddOn, rollout addons.Rollout, fromCatalog bool) {
	if rollout.Awaited != "" {
		s.noteAddOnProgress(rollout.Progressed)
		if rollout.Bearable && !fromCatalog && s.now.Sub(s.addOns.since) > addOnPatience {
			rollout.GiveUp(addOn)
		} else {
			s.addOns.awaited = fmt.Sprintf("%s to roll out: %s", addOn.ID, rollout.Awaited)
		}
	}
	s.addOns.warnings = append(s.addOns.warnings, rollout.Warnings...)
}

// noteAddOnProgress does not let a clock that is ahead put off the stall.
func (s *situation) noteAddOnProgress(at time.Time) {
	if at.After(s.addOns.since) && !at.After(s.now) {
		s.addOns.since = at
	}
}

// undeliveredImage returns the image that KCP has yet to give the add-on, or "".
func (s *scope) undeliveredImage(name string, serving bool) string {
	kcp := s.snapshot.ControlPlane
	if name == workload.KubeProxy {
		if image, err := container.ModifyImageTag(s.state.KubeProxyImage, kcp.Spec.Version); serving && err == nil && workload.ImageTag(image) != workload.ImageTag(s.state.KubeProxyImage) {
			return image
		}
	} else if pin, ours := capi.CoreDNSPinOf(kcp); ours {
		if image := addons.Image(kcp, pin.DNS, s.state.CoreDNSImage); image != s.state.CoreDNSImage {
			return image
		}
	}
	return ""
}

// excusedNodes tells the workers that are skipped, down or gone.
func (s *scope) excusedNodes() func(string) bool {
	controlPlane, skipped := s.snapshot.ControlPlaneNodes(), map[string]bool{}
	for _, machine := range s.snapshot.Machines {
		skipped[machine.Status.NodeRef.Name] = s.skipped[machine.Name]
	}
	return func(name string) bool {
		node, found := s.state.Nodes[name]
		return !controlPlane[name] && (skipped[name] || !found || node.Problem != "")
	}
}

// awaitAddOns returns the wait that comes before the next hop or the end, if there is one. It is pure.
func (s *situation) awaitAddOns() (next decision, pending bool) {
	if s.addOns.alone && s.closed && len(s.hops) > 0 && s.hops[0].Role == plan.ControlPlane && len(s.hops[0].Machines) == 0 {
		return s.waitOut(s.outsideWindows()), true
	}
	if s.addOns.awaited == "" {
		return decision{}, false
	}
	waited := s.now.Sub(s.addOns.since)
	next = wait(inplacev1.ClusterUpgradeUpgrading, "AwaitingAddOn", "Waiting for "+s.addOns.awaited+".")
	next.LookAgain = outcome.Backoff(waited, outcome.Later) // The add-ons are not watched.
	if waited > addOnPatience {
		next.Outcome = outcome.Stalled(addons.NotRolledOutCheck, next.Message+" Remove that obstacle, or cancel to end the upgrade without it.")
	}
	return next, true
}
