package crash

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// judged makes a write, and holds it to the rules.
func (r *rollout) judged(write string, send func() error) error {
	before := r.clone()
	err := r.send(write, send)

	for k, object := range r.management.objects {
		old := before.management.objects[k]
		if old == object {
			continue
		}
		switch now := object.(type) {
		case *inplacev1.MachineUpgrade:
			if now.Spec.Goal == inplacev1.GoalDrain && (old == nil || old.(*inplacev1.MachineUpgrade).Spec.Goal != inplacev1.GoalDrain) {
				r.judgeDrain(now)
			}
			if name := now.Spec.NodeName; now.Status.Phase == inplacev1.MachineUpgradeFailed && len(now.Finalizers) == 0 && r.takesPart(name) && !r.nodes[name].halfway {
				r.forbid(metav1.HasAnnotation(r.node(name).ObjectMeta, inplacev1.CordonAnnotation), "%s keeps our cordon after a failure that left it as it was", name)
			}
		case *inplacev1.HookRun:
			r.judgeHook(now, old == nil)
		case *inplacev1.ClusterUpgrade:
			if old != nil && now.Status.Message != old.(*inplacev1.ClusterUpgrade).Status.Message {
				r.judgeReport(outcome.Of(now).Reason)
			}
		}
	}
	for name, n := range r.nodes {
		if n.scripts != before.nodes[name].scripts {
			r.judgeScript(n.running.ID)
		}
		if node := r.node(name); node != nil {
			was := named[*corev1.Node](before.workload, name).Spec.Unschedulable
			r.forbid(node.Spec.Unschedulable && !was && !r.told(name), "%s was cordoned out of turn", name)
			r.forbid(r.cordoned[name] && !node.Spec.Unschedulable, "someone else's cordon was lifted from %s", name)
		}
	}
	r.forbid(r.paused && r.cluster().Spec.Paused == nil, "someone else's pause was lifted")
	r.stopOnHarm()
	return err
}

func (r *rollout) judgeReport(reason string) {
	r.reached[reason] = true
	unheld := slices.Contains([]string{"AwaitingApproval", "OutsideWindow", "Soaking"}, reason) || (reason == "Suspended" && !r.insideHop())
	r.forbid(unheld && r.guarded(), "the Cluster is held while it reports %s", reason)
	r.forbid(reason == "OutsideWindow" && r.open(), "it waits for a window that is open")
}

func (r *rollout) judgeDrain(m *inplacev1.MachineUpgrade) {
	name, pool := m.Spec.MachineName, m.Spec.Pool
	r.forbid(!r.passed(inplacev1.BeforeUpgrade, "", "") || !r.passed(inplacev1.BeforeHop, pool, "") || !r.passed(inplacev1.BeforeMachine, pool, name),
		"%s was drained ahead of a hook", name)
	r.judgeTurn(name, r.hookRuns(inplacev1.BeforeMachine, pool, name))
}

// judgeTurn is for each step that takes a machine further out of service. earlier are the hooks that it has had.
func (r *rollout) judgeTurn(name string, earlier []*inplacev1.HookRun) {
	machine := named[*clusterv1.Machine](r.management, name)
	pool, inside := poolOf(machine), r.insideHop()
	r.forbid(r.upgrade().Spec.Suspend, "%s started under a suspension", name)
	r.forbid(r.paused, "%s started under someone else's pause", name)
	r.forbid(r.skipped[name], "%s started, though it is skipped", name)
	r.forbid(r.cancelled && !inside, "%s started after a cancel", name)
	r.forbid(len(r.failures()) > 0, "%s started after a failure", name)
	r.forbid(!inside && !r.isApproved(machine), "%s started without approval", name)

	// A turn that is under way goes on, unless it has been held up.
	if !slices.ContainsFunc(earlier, func(run *inplacev1.HookRun) bool { return r.Since(run.Status.FinishedAt.Time) < time.Minute }) {
		r.forbid(!inside && !r.open(), "%s started outside the window, at %s", name, r.Now())
		r.reach("a closed window inside the control plane's hop", inside && !r.open())
	}
	// Its own hooks, or its failed upgrade, may be why pods are not Ready.
	r.forbid(r.tooManyUnready() && len(earlier) == 0 && !r.nodes[name].halfway, "%s started above maxUnreadyPods", name)
	r.reach("a new machine's turn", r.added[name])

	for _, other := range all[*clusterv1.Machine](r.management) {
		alone := pool == controlPlanePool || poolOf(other) != pool
		r.forbid(alone && other != machine && r.active(other), "%s started during the turn of %s", name, other.Name)
	}
	if pool != controlPlanePool {
		r.forbid(r.guarded(), "%s started under a hold", name)
		r.judgePace(machine, len(earlier) == 0 && !r.nodes[name].halfway)
	}
}

// judgePace counts the turns that have begun and wait only against a fresh one, since one of them has to go first.
func (r *rollout) judgePace(machine *clusterv1.Machine, fresh bool) {
	name, pool := machine.Name, r.machinesOf(poolOf(machine))
	var active, waiting, down, aside, done int
	var healthySince time.Time
	for _, other := range pool {
		begun := !r.skipped[other.Name] && r.nodes[other.Name].version != newVersion &&
			(r.nodes[other.Name].halfway || len(r.hookRuns(inplacev1.BeforeMachine, poolOf(other), other.Name)) > 0)
		switch {
		case other == machine:
			continue
		case r.active(other):
			active++
			r.forbid(other.Spec.FailureDomain != machine.Spec.FailureDomain, "%s started while %s of another failure domain is out", name, other.Name)
			continue
		case r.skipped[other.Name] && (r.down(other) || r.nodes[other.Name].halfway), r.letGo(other.Name):
			aside++
		case r.down(other) && !r.nodes[other.Name].halfway:
			down++
		case begun && fresh:
			waiting++
		case r.cordoned[other.Name]:
			aside++
		}
		if r.upgraded(other.Name) {
			done++
			healthySince = latest(healthySince, r.healthySince(other))
			r.forbid(r.down(other) && !r.skipped[other.Name], "%s started while %s is down after its upgrade", name, other.Name)
			r.reach("a second failure domain", other.Spec.FailureDomain != machine.Spec.FailureDomain)
		}
	}

	limit := cmp.Or(r.rules.limit, "1")
	if poolOf(machine) == "MachineDeployment/"+storage {
		limit = cmp.Or(r.rules.storageLimit, limit)
	}
	places, ours := max(limit.of(len(pool)), 1), active+waiting+1
	r.forbid(ours+down > places || (ours > 1 && ours+down+aside > places),
		"%s started beyond the pace of %d, with %d in flight, %d waiting, %d down and %d set aside", name, places, active, waiting, down, aside)
	r.reach("workers at once", active > 0)
	r.reach("a start beside a node that is down", down > 0)
	r.reach("a start beside someone else's cordon", aside > 0)

	canaries := r.rules.canaries
	if r.rules.soak > 0 {
		canaries = max(canaries, 1)
	}
	if canaries > 0 && active+done == canaries {
		r.forbid(active > 0, "%s started before the canaries were done", name)
		r.forbid(time.Since(healthySince) < r.rules.soak, "%s started when the canaries had soaked for %s", name, time.Since(healthySince))
		r.reach("a start after a soak", r.rules.soak > 0)
	}
}

func (r *rollout) healthySince(machine *clusterv1.Machine) time.Time {
	since := r.upgradedAt[machine.Name]
	for _, run := range r.hookRuns(inplacev1.AfterMachine, poolOf(machine), machine.Name) {
		since = latest(since, run.Status.FinishedAt.Time)
	}
	if ready := r.node(machine.Name).Status.Conditions[0].LastTransitionTime.Time; !ready.After(r.Now()) {
		since = latest(since, ready)
	}
	return since
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (r *rollout) reach(state string, reached bool) {
	if reached {
		r.reached[state] = true
	}
}

func (r *rollout) machinesOf(pool string) []*clusterv1.Machine {
	return slices.DeleteFunc(all[*clusterv1.Machine](r.management), func(m *clusterv1.Machine) bool { return poolOf(m) != pool })
}

func (r *rollout) down(machine *clusterv1.Machine) bool {
	return !machine.DeletionTimestamp.IsZero() || r.node(machine.Name).Status.Conditions[0].Status != corev1.ConditionTrue
}

// upgraded is false for a node that has joined at the version.
func (r *rollout) upgraded(name string) bool {
	return r.nodes[name].version == newVersion && r.nodes[name].kubeadmRuns > 0
}

// takesPart is false for a Machine that is skipped, leaving or gone.
func (r *rollout) takesPart(name string) bool {
	machine := named[*clusterv1.Machine](r.management, name)
	return machine != nil && machine.DeletionTimestamp.IsZero() && !r.skipped[name]
}

// told reports whether the machine has been told to leave service, and has not come to an end.
func (r *rollout) told(name string) bool {
	m := r.machineUpgrade(name)
	return (m.Spec.Goal == inplacev1.GoalDrain || m.Spec.Goal == inplacev1.GoalUpgrade) && !slices.Contains([]inplacev1.MachineUpgradePhase{
		inplacev1.MachineUpgradeCleaningUp, inplacev1.MachineUpgradeSucceeded, inplacev1.MachineUpgradeFailed, inplacev1.MachineUpgradeCancelled,
	}, m.Status.Phase)
}

// letGo reports whether the machine was skipped while it was out of reach in its upgrade. It keeps our cordon, since
// nobody knows how its job has ended.
func (r *rollout) letGo(name string) bool {
	return r.skipped[name] && r.machineUpgrade(name).Spec.Goal == inplacev1.GoalAbandon
}

// active reports whether we have the machine out of service, and are at work on it.
func (r *rollout) active(machine *clusterv1.Machine) bool {
	name, pool := machine.Name, poolOf(machine)
	cordoned := metav1.HasAnnotation(r.node(name).ObjectMeta, inplacev1.CordonAnnotation) && !r.nodes[name].halfway && !r.letGo(name) &&
		machine.DeletionTimestamp.IsZero()
	running := slices.ContainsFunc(r.hookRuns(inplacev1.BeforeMachine, pool, name), func(run *inplacev1.HookRun) bool { return run.Status.FinishedAt.IsZero() })
	return cordoned || r.told(name) || (r.takesPart(name) && (running || (r.upgraded(name) && !r.passed(inplacev1.AfterMachine, pool, name))))
}

// insideHop reports whether the control plane has begun to change, and has not been handed back.
func (r *rollout) insideHop() bool {
	return r.controlPlane().Spec.Version != newVersion && slices.ContainsFunc(r.machinesOf(controlPlanePool), func(m *clusterv1.Machine) bool {
		return r.nodes[m.Name].version == newVersion || r.nodes[m.Name].halfway
	})
}

func (r *rollout) isApproved(machine *clusterv1.Machine) bool {
	if pool := poolOf(machine); pool != controlPlanePool {
		return !r.rules.manualWorkers || r.approved[pool] || r.approved[machine.Name]
	}
	return !r.rules.manualControlPlane || r.approved[controlPlanePool] ||
		!slices.ContainsFunc(r.machinesOf(controlPlanePool), func(m *clusterv1.Machine) bool { return !r.approved[m.Name] })
}

func (r *rollout) open() bool {
	return r.rules.length == 0 || time.Duration((r.Now().UTC().Minute()-r.rules.opens+60)%60)*time.Minute < r.rules.length
}

func (r *rollout) tooManyUnready() bool {
	pods := all[*corev1.Pod](r.workload)
	total := len(pods)
	unready := slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return len(pod.Status.Conditions) > 0 })
	return r.rules.unready != "" && len(unready) > r.rules.unready.of(total)
}

// failures returns the MachineUpgrades and HookRuns that have failed, and stop the rollout.
func (r *rollout) failures() (failed []client.Object) {
	for _, m := range all[*inplacev1.MachineUpgrade](r.management) {
		if m.Status.Phase == inplacev1.MachineUpgradeFailed && m.DeletionTimestamp.IsZero() && r.takesPart(m.Spec.MachineName) {
			failed = append(failed, m)
		}
	}
	for _, run := range all[*inplacev1.HookRun](r.management) {
		if run.Status.Phase == inplacev1.HookRunFailed && !r.ignored(run) && (run.Spec.MachineName == "" || r.takesPart(run.Spec.MachineName)) {
			failed = append(failed, run)
		}
	}
	if r.finished() {
		return nil
	}
	return failed
}
