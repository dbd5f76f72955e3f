package crash

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

const (
	// Time passes only while nobody has anything to do. It is that of package synctest, and so costs nothing.
	tick = 5 * time.Second

	// maxWait is less than the manager's patience with Cluster API, so that no run is saved by giving up.
	maxWait = 2 * time.Minute

	maxWrites = 5000

	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// scenario is one course that an upgrade may take.
type scenario struct {
	controlPlanes, workers int32
	flaws                  map[string]flaw
	etcdLeader             string
	policy                 inplacev1.UpgradePolicySpec

	// controlPlaneFrom and workersFrom are the versions at the start, if those are older than oldVersion.
	controlPlaneFrom, workersFrom string

	// departs says at which writes the scenario is not a plain upgrade. Without it, every write is a point.
	departs func(*world) bool

	// user is what the user does after asking for the upgrade, in order.
	user []reaction

	// The rest is how it must end.
	phase                   inplacev1.ClusterUpgradePhase
	reason                  string
	kubeadmRuns             map[string]int
	scripts                 map[string]string
	upgraded, replaced      []string
	controlPlane, workersAt string
}

type reaction struct {
	when func(*world) bool
	do   func(*world)
}

// moment is a state from which a run can go on.
type moment struct {
	*world
	now time.Time

	// user is what the user has yet to do, and writes what managers have sent so far.
	user   []reaction
	writes []string

	// reads counts those since the last write.
	reads int
}

// run plays a scenario. It must be used in a synctest bubble.
type run struct {
	moment
	t        *testing.T
	scenario scenario

	// fault describes what goes wrong in this run, for the message of a failure.
	fault string
}

func begin(t *testing.T, s scenario) *run {
	w := newWorldAt(s.controlPlanes, s.workers, cmp.Or(s.controlPlaneFrom, oldVersion), cmp.Or(s.workersFrom, oldVersion))
	w.editPolicy(func(p *inplacev1.UpgradePolicySpec) { p.Workers, p.Hooks = s.policy.Workers, s.policy.Hooks })
	if limit := s.policy.Workers.MaxUnavailable; limit != nil {
		w.atOnce = limit.IntValue()
	}
	for name, flaw := range s.flaws {
		w.changeNode(name, func(n *node) { n.flaw = flaw })
	}
	if s.etcdLeader != "" {
		w.changeNode(s.etcdLeader, func(n *node) { n.leadsEtcd = true })
	}
	w.annotate(map[string]string{inplacev1.VersionAnnotation: newVersion})
	return resume(t, s, moment{world: w, now: time.Now(), user: s.user})
}

func resume(t *testing.T, s scenario, from moment) *run {
	time.Sleep(time.Until(from.now))
	return &run{moment: from.copy(), t: t, scenario: s}
}

func (m moment) copy() moment {
	m.world, m.writes = m.clone(), slices.Clone(m.writes)
	return m
}

// send is the wire on which nothing goes wrong.
func (r *run) send(write string, send func() error) error {
	if write == "" {
		r.reads++
		return send()
	}
	if r.writes, r.reads = append(r.writes, write), 0; len(r.writes) > maxWrites {
		r.fail("the manager never stops writing")
	}
	before, held := r.management.clone(), r.held()
	err := send()

	changed := false
	for k, object := range r.management.objects {
		if old := before.objects[k]; old != object && !slices.Contains([]string{"ClusterUpgrade", "MachineUpgrade", "PinnedPolicy", "HookRun"}, k.kind) {
			changed = true
			machine, isMachine := object.(*clusterv1.Machine)
			upgradedWorker := isMachine && !util.IsControlPlaneMachine(machine) && machine.Spec.Version == r.nodes[machine.Name].version
			r.forbid(!held && k.kind != "Cluster" && !upgradedWorker && (old == nil || old.GetGeneration() != object.GetGeneration()), "the spec of %s was written without a hold", capi.ID(object))
			r.forbid(isMachine && capi.Unfinished(machine) && machineupgrades.Verified(r.machineUpgrade(machine.Name)), "%s is verified, and marked as unfinished", capi.ID(object))
		}
	}
	if changed { // Otherwise the verdict stands.
		r.judge()
	}
	r.react()
	return err
}

// react has the user act, if the time has come.
func (r *run) react() bool {
	if len(r.user) == 0 || !r.user[0].when(r.world) {
		return false
	}
	r.user[0].do(r.world)
	r.user = r.user[1:]
	return true
}

// turn lets the managers work once. Whoever is slower moves only when all who are faster have nothing to do:
// the nodes, then Cluster API, then the clock. It returns false once nothing more will happen.
func (r *run) turn(work func()) bool {
	writes, revision := len(r.writes), r.management.revision
	worked := r.runNodes()
	work()
	if r.react() || worked || len(r.writes) > writes {
		return true
	}
	if r.runClusterAPI(); r.management.revision > revision {
		return true
	}
	if !r.upgrade().Status.FinishedAt.IsZero() {
		return false
	}
	time.Sleep(tick)
	if r.now = time.Now(); r.now.Sub(r.cluster().CreationTimestamp.Time) > maxWait {
		r.fail("the upgrade is stuck")
	}
	return true
}

// play has the managers work until nothing more will happen.
func (r *run) play(managers ...*manager) {
	for r.turn(func() {
		for _, m := range managers {
			_ = m.work() // An error leads to another reconcile, as every turn does.
		}
	}) {
	}
}

// expectEnd checks that the scenario has ended as it does without any fault.
func (r *run) expectEnd() {
	w, want := r.world, r.scenario
	w.judge()
	w.forbid(len(r.user) > 0, "the user never got to act")
	w.forbid(len(all[*inplacev1.ClusterUpgrade](w.management)) != 1, "the request was not answered by exactly one ClusterUpgrade")
	w.forbid(w.upgrade().Status.Phase != want.phase || outcome.Of(w.upgrade()).Reason != want.reason, "it has not ended as %s, %s", want.phase, want.reason)
	w.forbid(!slices.Equal(w.replaced, want.replaced), "Cluster API replaces %q, want %q", w.replaced, want.replaced)
	w.forbid(w.controlPlane().Spec.Version != want.controlPlane, "the control plane does not declare %s", want.controlPlane)
	w.forbid(w.deployment().Spec.Template.Spec.Version != want.workersAt, "the MachineDeployment does not declare %s", want.workersAt)
	w.forbid(strings.Contains(w.kubeadmConfig(), oldGate) != (want.controlPlane == oldVersion), "kubeadm's feature gates are not those of %s", want.controlPlane)

	for _, machine := range all[*clusterv1.Machine](w.management) {
		name, n, version := machine.Name, w.nodes[machine.Name], oldVersion
		if slices.Contains(want.upgraded, name) {
			version = newVersion
		}
		w.forbid(n.version != version || machine.Spec.Version != version, "%s runs %s and declares %s, want %s", name, n.version, machine.Spec.Version, version)
		w.forbid(n.kubeadmRuns != want.kubeadmRuns[name], "%s ran kubeadm %d times, want %d", name, n.kubeadmRuns, want.kubeadmRuns[name])
		w.forbid(strings.TrimSpace(n.scripts) != want.scripts[name], "%s ran the hooks %q, want %q", name, n.scripts, want.scripts[name])
	}
	for _, upgrade := range slices.Concat(w.management.list("ClusterUpgrade"), w.management.list("MachineUpgrade"), w.management.list("HookRun")) {
		w.forbid(!savedstatus.On(upgrade), "a move would lose the status of %s", capi.ID(upgrade))
		w.forbid(kindOf(upgrade) != "ClusterUpgrade" && capi.BlocksMove(upgrade), "%s still blocks a move", capi.ID(upgrade))
	}
	w.forbid(len(w.marks()) > 0, "marks are left: %q", w.marks())
	if len(w.harm) > 0 {
		r.fail(strings.Join(w.harm, "\n"))
	}
}

// marks goes by the API group and not by a list of names, so that it also catches marks added in future.
func (w *world) marks() []string {
	lasting := []string{
		inplacev1.HostKeyAnnotation, inplacev1.CredentialsLabel, inplacev1.FromAnnotationLabel,
		inplacev1.HandedBackLabel, inplacev1.PreviousVersionAnnotation, inplacev1.ApprovedLabel,
	}
	var marks []string
	for _, s := range []*store{w.management, w.workload} {
		for k, object := range s.objects {
			keys := slices.AppendSeq(slices.Clone(object.GetFinalizers()), maps.Keys(object.GetLabels()))
			if !strings.HasSuffix(k.kind, "Upgrade") && k.kind != "HookRun" { // Those are the record, and their annotations part of it.
				keys = slices.AppendSeq(keys, maps.Keys(object.GetAnnotations()))
			}
			for _, mark := range keys {
				if (strings.HasPrefix(mark, inplacev1.GroupVersion.Group) && !slices.Contains(lasting, mark)) || mark == clusterv1.MachineSkipRemediationAnnotation || mark == scaleDownDisabled {
					marks = append(marks, capi.ID(object)+" "+mark)
				}
			}
			if node, isNode := object.(*corev1.Node); isNode && node.Spec.Unschedulable {
				marks = append(marks, capi.ID(node)+" spec.unschedulable")
			}
		}
	}
	if ptr.Deref(w.cluster().Spec.Paused, false) {
		marks = append(marks, capi.ID(w.cluster())+" spec.paused")
	}
	slices.Sort(marks)
	return marks
}

func (r *run) fail(problem string) {
	const shown = 30
	status := r.upgrade().Status
	r.t.Fatalf("%s\nThe fault: %s\nThe ClusterUpgrade is %s: %s\nThe last writes:\n%s",
		problem, cmp.Or(r.fault, "none"), status.Phase, status.Message, strings.Join(r.writes[max(0, len(r.writes)-shown):], "\n"))
}
