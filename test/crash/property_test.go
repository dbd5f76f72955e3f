package crash

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
)

// A seed draws a cluster and a policy (draw_test.go), and a storm of events (storm_test.go). An oracle judges
// every write (oracle_test.go). Then the obstacles go, and the upgrade has to end by itself.

const usualRollouts, manyRollouts = 40, 400

var (
	rollouts  = flag.Uint64("rollout.seeds", usualRollouts, "How many random rollouts to play.")
	firstSeed = flag.Uint64("rollout.seed", 0, "The seed of the first.")
)

// interesting is what so many seeds must reach between them, or they would prove little. Any change to the manager's
// writes deals every seed anew, so what the usual number could miss by chance is asked only of many.
var interesting = map[int][]string{
	usualRollouts: {
		"AwaitingApproval", "OutsideWindow", "Soaking", "Suspended", "Paused", "UnreadyPods", "NodeUnhealthy", "Succeeded",
		"workers at once", "a start beside a node that is down", "a start beside someone else's cordon", "a start after a soak",
		"a second failure domain", "a retry", "a restart", "a new machine's turn", "a machine deleted",
	},
	manyRollouts: {"DrainBlocked", "HookFailed", "Cancelled", "Abandoned", "a closed window inside the control plane's hop", "an ignored hook failure"},
}

func TestRolloutKeepsItsRules(t *testing.T) {
	t.Parallel()
	var (
		mutex   sync.Mutex
		reached = map[string]int{}
		played  int
	)
	t.Cleanup(func() {
		t.Logf("Of %d seeds, so many reached each state: %v", played, reached)
		for enough, states := range interesting {
			for _, state := range states {
				if played >= enough && reached[state] == 0 {
					t.Errorf("no seed has reached %q", state)
				}
			}
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*rollouts; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				r := draw(t, seed)
				r.playOut()
				mutex.Lock()
				defer mutex.Unlock()
				played++
				for state := range r.reached {
					reached[state]++
				}
			})
		})
	}
}

// rollout is a run with random events.
type rollout struct {
	*run
	random *rand.Rand
	rules  rules

	// events is how many the storm has left. obstacles each remove what one of them has put in the way.
	events    int
	obstacles []func()

	// What people have done, by Machine or pool.
	approved, skipped, cordoned, added map[string]bool
	cancelled, paused                  bool

	// upgradedAt is when each node was first seen at the version, and succeeded has the hooks whose success was recorded.
	upgradedAt map[string]time.Time
	succeeded  map[occasion]bool

	reached map[string]bool

	manager *manager
	dead    bool
}

func (r *rollout) oneIn(n int) bool { return r.random.IntN(n) == 0 }

func pick[T any](r *rollout, from ...T) T { return from[r.random.IntN(len(from))] }

// note puts an event among the writes that a failure shows.
func (r *rollout) note(format string, args ...any) {
	r.writes = append(r.writes, "* "+r.Now().Format("15:04:05 ")+fmt.Sprintf(format, args...))
}

func (r *rollout) finished() bool { return !r.upgrade().Status.FinishedAt.IsZero() }

func (r *rollout) playOut() {
	r.restart()
	for r.events > 0 && !r.finished() {
		if !r.round() {
			r.relent()
		}
	}

	r.calm()
	const patience = 12 * time.Hour // A window and a soak for each machine.
	for pause, deadline := tick, time.Now().Add(patience); ; {
		switch {
		case r.round() || r.retry():
			pause = tick
		case r.finished():
			r.expectCleanEnd()
			return
		case time.Now().After(deadline):
			r.fail("the upgrade is stuck, with nothing in its way")
		default:
			time.Sleep(pause)
			pause = min(2*pause, shortestWindow/2)
		}
	}
}

// round lets everyone work, in the storm at an uneven speed. It reports whether anyone may have had something to do.
func (r *rollout) round() (busy bool) {
	writes, revision := len(r.writes), r.management.revision
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		if r.nodes[name].running != nil {
			if busy = true; r.events == 0 || !r.oneIn(3) {
				r.changeNode(name, r.finishJob)
			}
		}
		if r.nodes[name].version == newVersion && r.upgradedAt[name].IsZero() {
			r.upgradedAt[name] = time.Now()
		}
	}
	if _ = r.manager.work(); r.dead { // An error leads to another reconcile, as every round does.
		r.reached["a restart"] = true
		r.manager.stop()
		r.restart()
	}
	if busy = busy || len(r.writes) > writes; !busy || r.oneIn(8) {
		r.runClusterAPI()
	}
	return busy || r.management.revision > revision
}

func (r *rollout) restart() {
	r.manager, r.dead = startManager(r.t.Context(), r.world, r.carry), false
	// Events come between reconciles, so that the oracle can hold a manager to all that was there to be seen.
	r.manager.comesTo = func(object client.Object) bool {
		if kindOf(object) == "ClusterUpgrade" {
			if r.events > 0 && r.oneIn(r.eventsOneIn()) {
				r.strike()
			}
			return true
		}
		if savedstatus.On(object) && object.GetDeletionTimestamp() == nil {
			return r.oneIn(20) // It has ended, and would take most of the time.
		}
		return r.events == 0 || !r.oneIn(8)
	}
}

// carry is the wire, on which writes fail for as long as the storm lasts.
func (r *rollout) carry(write string, send func() error) error {
	switch {
	case r.dead:
		return errors.New("the manager is dead")
	case write == "":
		return send()
	case r.events == 0 || !r.oneIn(60):
		return r.judged(write, send)
	}
	f := pick(r, killedBefore, killedAfter, replyLost, "refused")
	r.note("%s: %s", f, write)
	if r.dead = f == killedBefore || f == killedAfter; f == killedAfter || f == replyLost {
		_ = r.judged(write, send) // The manager never learns the answer.
	}
	return errors.New("the connection was lost")
}

func (r *rollout) expectCleanEnd() {
	for name := range r.cordoned {
		r.editNode(name, func(node *corev1.Node) { node.Spec.Unschedulable = false })
	}
	r.judge()
	r.forbid(len(r.replaced) > 0, "Cluster API replaces %q", r.replaced)
	r.forbid(len(r.marks()) > 0, "marks are left: %q", r.marks())
	succeeded := r.upgrade().Status.Phase == inplacev1.ClusterUpgradeSucceeded
	r.forbid(!succeeded && !r.cancelled, "it has not succeeded")
	for _, machine := range all[*clusterv1.Machine](r.management) {
		if name, runs := machine.Name, r.nodes[machine.Name].version; succeeded && !r.skipped[name] {
			r.forbid(runs != newVersion || machine.Spec.Version != runs, "%s runs %s and declares %s", name, runs, machine.Spec.Version)
			r.forbid(r.upgraded(name) && !r.passed(inplacev1.AfterMachine, poolOf(machine), name), "%s has not had its last hooks", name)
			r.forbid(r.upgraded(name) && !r.passed(inplacev1.AfterHop, poolOf(machine), ""), "the hop of %s has not had its last hooks", name)
		}
	}
	r.forbid(succeeded && !r.passed(inplacev1.AfterUpgrade, "", ""), "the upgrade has not had its last hooks")
	r.stopOnHarm()
}

func (r *rollout) stopOnHarm() {
	if len(r.harm) > 0 {
		policy := value(json.Marshal(named[*inplacev1.UpgradePolicy](r.management, demo).Spec))
		r.fail(fmt.Sprintf("%s\nThe policy: %s", strings.Join(r.harm, "\n"), policy))
	}
}
