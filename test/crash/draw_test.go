package crash

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const (
	// storage is the second MachineDeployment, which a policy may set apart.
	storage = "storage"

	controlPlanePool = "KubeadmControlPlane/" + demo
	shortestWindow   = 10 * time.Minute
)

// rules are the policy in the oracle's own terms, so that it shares no code with the manager.
type rules struct {
	// limit is the workers' maxUnavailable, and storageLimit that of one pool. Like unready, they may be unset.
	limit, storageLimit, unready amount

	canaries int
	soak     time.Duration

	// A window opens at that minute of each hour, if it has a length.
	opens  int
	length time.Duration

	manualControlPlane, manualWorkers bool
	hooks                             []inplacev1.Hook
}

// amount is a number, a percentage, or "".
type amount string

func (a amount) field() *intstr.IntOrString {
	if a == "" {
		return nil
	}
	return new(intstr.Parse(string(a)))
}

func (a amount) of(total int) (n int) {
	if value(fmt.Sscanf(string(a), "%d", &n)); strings.HasSuffix(string(a), "%") {
		return n * total / 100
	}
	return n
}

func draw(t *testing.T, seed uint64) *rollout {
	r := &rollout{
		random:   rand.New(rand.NewPCG(seed, 0)),
		approved: map[string]bool{}, skipped: map[string]bool{}, cordoned: map[string]bool{}, added: map[string]bool{},
		upgradedAt: map[string]time.Time{}, succeeded: map[occasion]bool{}, reached: map[string]bool{},
	}
	r.events = 10 + r.random.IntN(80)
	r.run = &run{t: t, moment: moment{world: newWorld(pick[int32](r, 1, 1, 1, 3), 0)}}
	r.fault = fmt.Sprintf("a storm, which -run %s -rollout.seeds 1 -rollout.seed %d replays", strings.Split(t.Name(), "/")[0], seed)
	r.atOnce = 100 // The oracle knows better.

	sizes := pick(r, []int{3}, []int{4}, []int{5}, []int{6}, []int{2, 3}, []int{4, 2}, []int{3, 3})
	domains := pick(r, []string{""}, []string{""}, []string{"a", "b"}, []string{"a", "a", "b", "c"})
	for i, size := range sizes {
		pool := []string{demo, storage}[i]
		if pool == storage {
			r.addPool(storage, 0, oldVersion)
		}
		for range size {
			r.addWorker(pool, pick(r, domains...))
		}
	}
	r.runClusterAPI()

	r.drawPace()
	r.drawWindow()
	r.rules.unready = pick[amount](r, "", "0", "1", "20%")
	r.rules.manualControlPlane, r.rules.manualWorkers = r.oneIn(4), r.oneIn(3)
	if !r.oneIn(3) {
		r.drawHooks()
	}
	r.writePolicy()
	r.editPolicy(func(p *inplacev1.UpgradePolicySpec) {
		p.Workers.Declare = pick(r, "", "", inplacev1.DeclareBefore)
		p.Drain.Timeout = &metav1.Duration{Duration: time.Minute}
	})
	r.annotate(map[string]string{inplacev1.VersionAnnotation: newVersion})
	return r
}

// addWorker adds a Machine at the version that its pool declares.
func (r *rollout) addWorker(pool, domain string) string {
	set := named[*clusterv1.MachineSet](r.management, pool)
	machine := newMachine(fmt.Sprint("w", len(r.nodes)), set, set.Spec.Template.Spec.Version)
	machine.Spec.FailureDomain, machine.Finalizers = domain, []string{clusterv1.MachineFinalizer}
	r.join(machine)
	return machine.Name
}

func (r *rollout) drawPace() {
	r.rules.limit = pick[amount](r, "", "1", "2", "2", "3", "3", "10%", "50%", "70%", "100%")
	r.rules.storageLimit = pick[amount](r, "", "1", "2", "70%")
	r.rules.canaries, r.rules.soak = pick(r, 0, 0, 1, 2), pick(r, 0, 0, 10*time.Minute)
}

func (r *rollout) drawWindow() {
	r.rules.opens, r.rules.length = r.random.IntN(60), pick(r, 0, shortestWindow, 30*time.Minute)
}

func (r *rollout) drawHooks() {
	for _, at := range []inplacev1.HookPoint{
		inplacev1.BeforeUpgrade, inplacev1.BeforeHop, inplacev1.BeforeMachine, inplacev1.AfterMachine, inplacev1.AfterHop, inplacev1.AfterUpgrade,
	} {
		for i := range pick(r, 0, 1, 1, 2) {
			pool := pick(r, "", "", "", demo)
			if strings.HasSuffix(string(at), "Upgrade") {
				pool = ""
			}
			hook := script(strings.ToLower(fmt.Sprint(at, "-", i)), at, pool)
			hook.FailurePolicy = pick(r, inplacev1.FailurePolicyFail, "", inplacev1.FailurePolicyIgnore)
			r.rules.hooks = append(r.rules.hooks, hook)
		}
	}
}

func (r *rollout) writePolicy() {
	rules, approval := r.rules, map[bool]inplacev1.Approval{true: inplacev1.ApprovalManual}
	r.editPolicy(func(p *inplacev1.UpgradePolicySpec) {
		p.ControlPlane.Approval, p.Workers.Approval = approval[rules.manualControlPlane], approval[rules.manualWorkers]
		p.Workers.Pace = inplacev1.Pace{MaxUnavailable: rules.limit.field(), Canaries: int32(rules.canaries), Soak: &metav1.Duration{Duration: rules.soak}}
		p.MaxUnreadyPods, p.Hooks, p.Workers.Pools, p.Windows = rules.unready.field(), rules.hooks, nil, nil
		if rules.storageLimit != "" {
			p.Workers.Pools = []inplacev1.PoolPolicy{{
				Selector: metav1.LabelSelector{MatchLabels: map[string]string{"pool": storage}},
				Pace:     inplacev1.Pace{MaxUnavailable: rules.storageLimit.field()},
			}}
		}
		if rules.length > 0 {
			p.Windows = []inplacev1.Window{{Schedule: fmt.Sprint(rules.opens, " * * * *"), Duration: metav1.Duration{Duration: rules.length}}}
		}
	})
}
