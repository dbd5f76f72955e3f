package crash

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// eventsOneIn saves most of the storm for the workers, which have the most rules.
func (r *rollout) eventsOneIn() int {
	if r.controlPlane().Spec.Version == newVersion && !r.guarded() {
		return 3
	}
	return 10
}

// strike has one thing happen. Each event passes if it cannot happen to the Machine that it is given.
func (r *rollout) strike() {
	r.events--
	machines := all[*clusterv1.Machine](r.management)
	machine := pick(r, machines...)
	if r.upgraded(machine.Name) { // Less can happen to it.
		machine = pick(r, machines...)
	}
	pick(r,
		r.breakNode, r.breakNode, r.breakHooks, r.breakHooks, r.takeDown, r.takeDown, r.cordon, r.blockDrain, r.blockDrain, r.breakPods, r.breakPods,
		r.scaleUp, r.scaleDown, r.skip,
		r.approve, r.approve, r.suspend, r.pauseCluster, r.editRules, r.jump, r.jump, r.cancel, r.clearOne, r.clearOne, r.clearOne, r.clearOne,
	)(machine)
}

// relent is what happens while nobody has anything to do.
func (r *rollout) relent() {
	r.events--
	machine := pick(r, all[*clusterv1.Machine](r.management)...)
	switch reason := outcome.Of(r.upgrade()).Reason; {
	case reason == "AwaitingApproval":
		r.approve(machine)
	case reason == "OutsideWindow", reason == "Soaking":
		r.sleep(pick(r, 4*time.Minute, 9*time.Minute, 21*time.Minute))
	case stalled(r.world) && r.oneIn(2) && r.retry():
	case r.oneIn(2), reason == "UpgradingMachine" && !r.oneIn(4):
		r.sleep(pick(r, 10*time.Second, 70*time.Second))
	default:
		r.clearOne(machine)
	}
}

// calm ends the storm, and removes every obstacle but windows and soaks, which time does.
func (r *rollout) calm() {
	for len(r.obstacles) > 0 {
		r.clearOne(nil)
	}
	r.events, r.skew = 0, 0
	r.note("calm")
	for _, machine := range all[*clusterv1.Machine](r.management) {
		r.approved[poolOf(machine)] = true
	}
	r.editRequest(func(spec *inplacev1.ClusterUpgradeSpec) { spec.Approved = append(spec.Approved, newVersion) })
}

func (r *rollout) editRequest(change func(*inplacev1.ClusterUpgradeSpec)) {
	edit(r.management, r.upgrade(), func(u *inplacev1.ClusterUpgrade) { change(&u.Spec) })
}

// obstruct has something in the way until it is cleared.
func (r *rollout) obstruct(what string, set func(inTheWay bool)) {
	r.note("%s", what)
	set(true)
	r.obstacles = append(r.obstacles, func() {
		r.note("no longer: %s", what)
		set(false)
	})
}

func (r *rollout) clearOne(*clusterv1.Machine) {
	if len(r.obstacles) > 0 {
		i := r.random.IntN(len(r.obstacles))
		r.obstacles[i]()
		r.obstacles = slices.Delete(r.obstacles, i, i+1)
	}
}

// retry deletes what has failed, as the conditions tell a person to.
func (r *rollout) retry() (found bool) {
	for _, object := range r.failures() {
		r.note("retry %s", object.GetName())
		must(r.management.delete(keyOf(object), nil))
		r.reached["a retry"], found = true, true
	}
	return found
}

func (r *rollout) breakNode(machine *clusterv1.Machine) {
	flaws := map[bool]flaw{true: pick(r, kubeletFails, rollbackFails)}
	r.obstruct(machine.Name+" cannot be upgraded", func(on bool) {
		r.changeNode(machine.Name, func(n *node) { n.flaw = flaws[on] })
	})
}

// breakHooks often chooses the node that has those of the hops.
func (r *rollout) breakHooks(machine *clusterv1.Machine) {
	name := pick(r, machine.Name, machine.Name, "cp1")
	r.obstruct("hooks fail on "+name, func(on bool) { r.changeNode(name, func(n *node) { n.hooksFail = on }) })
}

func (r *rollout) node(name string) *corev1.Node { return named[*corev1.Node](r.workload, name) }

func (r *rollout) editNode(name string, change func(*corev1.Node)) {
	if node := r.node(name); node != nil {
		edit(r.workload, node, change)
	}
}

// spare reports whether pods would still have somewhere to go without the Machine, whichever node is drained.
// Otherwise a drain rightly leaves them, which the model of the nodes takes for a mistake.
func (r *rollout) spare(machine *clusterv1.Machine) bool {
	return slices.ContainsFunc(all[*clusterv1.Machine](r.management), func(other *clusterv1.Machine) bool {
		return other.Name != machine.Name && util.IsControlPlaneMachine(other) == util.IsControlPlaneMachine(machine) &&
			!r.down(other) && !r.node(other.Name).Spec.Unschedulable
	})
}

func (r *rollout) takeDown(machine *clusterv1.Machine) {
	if !r.spare(machine) || r.down(machine) {
		return
	}
	r.obstruct(machine.Name+" is not Ready", func(on bool) {
		r.editNode(machine.Name, func(node *corev1.Node) {
			ready := &node.Status.Conditions[0]
			ready.Status, ready.LastTransitionTime = map[bool]corev1.ConditionStatus{true: corev1.ConditionFalse, false: corev1.ConditionTrue}[on], metav1.Now()
		})
	})
}

// cordon stays to the end.
func (r *rollout) cordon(machine *clusterv1.Machine) {
	if name := machine.Name; !util.IsControlPlaneMachine(machine) && r.spare(machine) && !r.node(name).Spec.Unschedulable {
		r.note("%s is cordoned by someone else", name)
		r.cordoned[name] = true
		r.editNode(name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	}
}

func (r *rollout) blockDrain(machine *clusterv1.Machine) {
	r.obstruct("a budget covers "+machine.Name, func(on bool) {
		if pod := named[*corev1.Pod](r.workload, "app-"+machine.Name); pod != nil {
			edit(r.workload, pod, func(pod *corev1.Pod) { pod.Labels = map[bool]map[string]string{true: {underBudget: "true"}}[on] })
		}
	})
}

func (r *rollout) breakPods(*clusterv1.Machine) {
	pod := &corev1.Pod{ObjectMeta: inCluster(fmt.Sprint("pending-", r.workload.revision))}
	r.obstruct("Pod "+pod.Name+" is not Ready", func(on bool) {
		if on {
			r.workload.add(pod)
		} else {
			must(r.workload.delete(keyOf(pod), nil))
		}
	})
}

// scalable is false while Cluster API could not add or delete a Machine.
func (r *rollout) scalable(machine *clusterv1.Machine) bool {
	return !util.IsControlPlaneMachine(machine) && !r.guarded() && !r.paused && machine.DeletionTimestamp.IsZero()
}

func (r *rollout) scaleUp(like *clusterv1.Machine) {
	if r.scalable(like) && len(r.added) < 2 {
		name := r.addWorker(like.OwnerReferences[0].Name, like.Spec.FailureDomain)
		r.note("%s joins", name)
		r.added[name] = true
	}
}

func (r *rollout) scaleDown(machine *clusterv1.Machine) {
	staying := slices.DeleteFunc(r.machinesOf(poolOf(machine)), func(m *clusterv1.Machine) bool { return !m.DeletionTimestamp.IsZero() })
	if !r.scalable(machine) || !r.spare(machine) || len(staying) < 3 {
		return
	}
	r.reached["a machine deleted"] = true
	r.obstruct(machine.Name+" is being deleted", func(on bool) {
		if on {
			must(r.management.delete(keyOf(machine), nil))
			return
		}
		delete(r.management.objects, keyOf(machine))
		maps.DeleteFunc(r.workload.objects, func(k key, _ client.Object) bool { return k.Name == machine.Name || k.Name == "app-"+machine.Name })
		r.changeNode(machine.Name, func(n *node) { n.dead, n.running = true, nil })
	})
}

func (r *rollout) skip(machine *clusterv1.Machine) {
	// Before the start, a name that has ceased to be a Machine's is refused.
	if !util.IsControlPlaneMachine(machine) && r.nodes["cp1"].kubeadmRuns > 0 && len(r.skipped) == 0 {
		r.note("%s is skipped", machine.Name)
		r.skipped[machine.Name] = true
		r.editRequest(func(spec *inplacev1.ClusterUpgradeSpec) { spec.Skip = []string{machine.Name} })
	}
}

func (r *rollout) approve(machine *clusterv1.Machine) {
	name, pool := machine.Name, poolOf(machine)
	entry := pick(r, name, name, "", "", pool, pool+"@"+newVersion)
	r.note("%s is approved by %q", name, entry)
	r.approved[name], r.approved[pool] = true, r.approved[pool] || (entry != name && entry != "")
	if entry == "" {
		edit(r.management, machine, func(m *clusterv1.Machine) { m.Labels[inplacev1.ApprovedLabel] = newVersion })
	} else {
		r.editRequest(func(spec *inplacev1.ClusterUpgradeSpec) { spec.Approved = append(spec.Approved, entry) })
	}
}

func (r *rollout) suspend(*clusterv1.Machine) {
	r.obstruct("suspended", func(on bool) {
		r.editRequest(func(spec *inplacev1.ClusterUpgradeSpec) { spec.Suspend = on })
	})
}

// pauseCluster stays out of a hold, in which the Cluster is paused already.
func (r *rollout) pauseCluster(*clusterv1.Machine) {
	if !r.guarded() && !r.paused {
		r.obstruct("someone else pauses the Cluster", func(on bool) {
			r.paused = on
			r.pause(map[bool]*bool{true: new(true)}[on])
		})
	}
}

func (r *rollout) editRules(*clusterv1.Machine) {
	pick(r, r.drawPace, r.drawWindow)()
	r.note("the policy is edited")
	r.writePolicy()
}

// jump moves every clock forwards, or one backwards, after which all that has happened lies in its future.
func (r *rollout) jump(*clusterv1.Machine) {
	by := pick(r, 2*time.Minute, 17*time.Minute, 25*time.Hour+30*time.Minute)
	if !r.oneIn(3) {
		r.sleep(by)
		return
	}
	r.obstruct(fmt.Sprint("the clock is back by ", by), func(on bool) { r.skew = map[bool]time.Duration{true: -by}[on] })
}

func (r *rollout) sleep(d time.Duration) {
	r.note("%s pass", d)
	time.Sleep(d)
}

func (r *rollout) cancel(*clusterv1.Machine) {
	if !r.oneIn(5) || len(r.management.list("MachineUpgrade")) == 0 {
		return
	}
	// An abandon of the control plane's hop has Machines replaced, and a scenario of its own.
	if r.cancelled = true; r.controlPlane().Spec.Version == newVersion && !r.guarded() && r.oneIn(3) {
		r.note("abandoned")
		r.editRequest(func(spec *inplacev1.ClusterUpgradeSpec) { spec.Abandon = demo })
	} else {
		r.note("cancelled")
		r.annotate(nil)
	}
}
