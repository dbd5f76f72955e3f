package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const ctrlC = "\x03"

// The program has the real clock, so these show no time that moves within a test.

func slow() *inplacev1.ClusterUpgrade {
	u := running()
	u.Status.ExpectedAt = metav1.NewTime(time.Now().Add(10*time.Hour + 30*time.Minute))
	return u
}

func timeless(m *inplacev1.MachineUpgrade) *inplacev1.MachineUpgrade {
	m.Status.PhaseSince = metav1.Time{}
	return m
}

func TestUpgradeOnATerminal(t *testing.T) {
	r := newRig(t)
	r.plans(twoMinors())
	s := r.onTerminal(80, 24, "upgrade prod --to 1.34")
	s.await("[y/N]")
	s.press("y\n")
	s.await("Requested")

	r.put(slow(), machine("cp-a", "Succeeded"), timeless(machine("cp-b", "Upgrading")), machine("worker", "Staged"))
	r.Eventually(s.visible).Should(HaveSuffix(`
prod to v1.34.3: Upgrading, 1/3 machines, about 10h left
[################..................................]
Machine/cp-b: running Restart.

HOP   POOL                          FROM      TO        LEFT
1/2   KubeadmControlPlane/prod-cp   v1.33.4   v1.34.3   1 machine
2/2   MachineDeployment/prod-md     v1.33.4   v1.34.3   1 machine

MACHINE   NODE          TO        PHASE       TIME   STEP
cp-a      node-cp-a     v1.34.3   Succeeded   31s    -
cp-b      node-cp-b     v1.34.3   Upgrading   -      Restart
worker    node-worker   v1.34.3   Staged      -      -
Ctrl-C detaches; the upgrade goes on.
`))

	r.put(stalled(slow(), "Machine/cp-b: "+hostile), timeless(machine("cp-b", "Failed")))
	r.Eventually(s.visible).Should(And(ContainSubstring("Stalled"), ContainSubstring("Unhealthy, rolled back"), ContainSubstring("kubectl inplace logs cp-b")))

	r.put(machine("cp-b", "Succeeded"), machine("worker", "Succeeded"), ended(slow(), inplacev1.ClusterUpgradeSucceeded))
	s.end(0)
	r.Expect(s.coloured).To(BeTrue())
	// No trace of an earlier frame is left, in sight or above it.
	r.transcript.WriteString(s.all())
	r.golden()
}

func TestCtrlCDetaches(t *testing.T) {
	r := newRig(t)
	r.midHop(slow())
	s := r.onTerminal(200, 24, "upgrade prod --to v1.34.3", "NO_COLOR=1")
	s.await("node-worker")
	s.press(ctrlC)
	s.end(130)
	r.Expect(s.all()).To(And(
		ContainSubstring("node-worker"), Not(ContainSubstring("Ctrl-C")),
		HaveSuffix("Detached. The upgrade goes on: follow it with `kubectl inplace status prod --watch`, or stop it with `kubectl inplace cancel prod`.\n")))
	r.Expect(s.coloured).To(BeFalse())
	r.locked(func() { r.Expect(r.writes).To(BeEmpty()) })
}

func TestCtrlCBeforeTheStartLeavesNothing(t *testing.T) {
	r := newRig(t)
	for moment, dryRun := range map[string]inplacev1.ClusterUpgradeStatus{
		"Checking Machine/w1": {Phase: inplacev1.ClusterUpgradeStaging, Message: "Checking Machine/w1."},
		"[y/N]":               oneHop(),
	} {
		r.plans(dryRun)
		s := r.onTerminal(80, 24, "upgrade prod --to v1.34.3")
		s.await(moment)
		s.press(ctrlC)
		s.end(130)
		r.Expect(s.all()).To(MatchRegexp(`[Nn]othing was (started|changed)`))
		r.locked(func() { r.Expect(r.objects).NotTo(HaveKey(HavePrefix("clusterupgrades/"))) })
	}
}

func TestThousandsOfMachinesFitATerminalThatShrinks(t *testing.T) {
	r := newRig(t)
	for i := range 4999 {
		r.put(machine(fmt.Sprintf("w%04d", i), map[bool]inplacev1.MachineUpgradePhase{true: "Succeeded", false: "Staged"}[i < 3000]))
	}
	r.put(slow(), timeless(machine("w4999", "Draining")))
	s := r.onTerminal(100, 30, "status prod --watch")
	s.await("and 4982 more: 1982 Staged, 3000 Succeeded")
	r.Expect(s.all()).To(HavePrefix("prod to v1.34.3"))

	s.resize(48, 10)
	r.Eventually(s.visible).Should(Equal(`prod to v1.34.3: Upgrading, 1/3 machines, about
10h left
[###############..............................]
Machine/cp-b: running Restart.

MACHINE   TO        PHASE      TIME   STEP
w4999     v1.34.3   Draining   -      -
and 4999 more: 1999 Staged, 3000 Succeeded
Ctrl-C detaches; the upgrade goes on.
`))
	s.resize(8, 2)
	r.Eventually(s.visible).Should(Equal("prod to\n"))
	s.resize(100, 30)
	s.await("and 4982 more")
	r.Expect(strings.Count(s.visible(), "prod to")).To(Equal(1))
	s.press(ctrlC)
	s.end(130)
}

func TestWatchingAllClustersOnATerminal(t *testing.T) {
	r := newRig(t)
	for i := range 10 {
		u := ended(running(), inplacev1.ClusterUpgradeSucceeded)
		u.ObjectMeta = meta(fmt.Sprintf("past-%d", i))
		r.put(u)
	}
	r.put(slow())
	s := r.onTerminal(120, 6, "status -w")
	r.Eventually(s.all).Should(MatchRegexp(`^CLUSTER .*\nprod +prod-v1.34.3 .* Upgrading .*\n(.*past.*\n){2}and 8 more\n$`))
	r.remove(slow())
	r.Eventually(s.all).Should(MatchRegexp(`^CLUSTER .*\n(.*past.*\n){3}and 7 more\n$`))
	s.press(ctrlC)
	s.end(130)
}

func TestADumbTerminalGetsPlainLines(t *testing.T) {
	r := newRig(t)
	r.midHop(slow())
	s := r.onTerminal(120, 24, "status prod -w", "TERM=dumb")
	s.await("Machine/cp-b v1.34.3 Upgrading: Restart")
	r.put(ended(slow(), inplacev1.ClusterUpgradeSucceeded))
	s.end(0)
	r.Expect(s.coloured).To(BeFalse())
}

func TestMachinesInFlightAndHooksShareATerminal(t *testing.T) {
	r := newRig(t)
	r.put(slow(), hookRun("quiesce", "w-0", "Succeeded"), hookRun("notify", "w-0", "Failed"))
	for i := range 40 {
		r.put(machine(fmt.Sprintf("w-%d", i), "Staged"))
	}
	r.put(timeless(machine("w-7", "Draining")), timeless(machine("w-8", "Upgrading")), timeless(machine("w-9", "Verifying")), hookRun("quiesce", "w-6", "Running"))
	s := r.onTerminal(80, 24, "status prod --watch")
	r.Eventually(s.visible).Should(MatchRegexp(`(?s)^prod to v1.34.3.*\nw-7 .*Draining.*\nw-8 .*Upgrading.*\nw-9 .*Verifying.*more: \d+ Staged\n` +
		`\nHOOK .*\nquiesce +BeforeMachine +Running +\S+ +Machine/w-6\nnotify +BeforeMachine +Failed +60s +Machine/w-0\nCtrl-C`))
	s.press(ctrlC)
	s.end(130)
}
