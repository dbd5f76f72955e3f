package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// leave submits a job and hangs up once a condition holds.
func (r *rig) leave(j job.Job, when func() bool) {
	r.t.Helper()
	input, _ := json.Marshal(j)
	ctx, hangUp := context.WithCancel(r.t.Context())
	var follower sync.WaitGroup
	defer follower.Wait()
	defer hangUp()
	follower.Go(func() {
		r.Exec(ctx, []string{agentPath, wire.SubmitCommand}, strings.NewReader(string(input)), nil, nil)
	})
	r.Eventually(when).Should(BeTrue())
}

// inMidUpgrade leaves an upgrade waiting in kubeadm, with nobody connected.
func (r *rig) inMidUpgrade() (job.Job, *pretend.Gate) {
	r.t.Helper()
	j, gate := r.staged(), r.HoldKubeadm()
	r.leave(j, gate.Waiting)
	return j, gate
}

func TestUpgradeFinishesUnattended(t *testing.T) {
	for name, c := range map[string]struct {
		interrupt func(*pretend.Machine) error
		resumed   int
	}{
		"when nobody follows it":    {func(*pretend.Machine) error { return nil }, 0},
		"after the agent is killed": {func(m *pretend.Machine) error { m.KillAgent(); return nil }, 1},
		"after a reboot":            {(*pretend.Machine).Reboot, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.ControlPlane)
			j, gate := r.inMidUpgrade()
			r.Expect(c.interrupt(r.Machine)).To(Succeed())
			gate.Release()

			r.Eventually(r.Busy).Should(BeFalse())
			r.Expect(r.journal(j.ID)).To(And(HaveField("State", job.Succeeded), HaveField("Resumed", c.resumed)))
			r.isUpgraded()
			r.Expect(r.KubeadmCalls()).To(HaveLen(4+c.resumed), "finished steps are not run again")
			r.Expect(r.list("/etc/systemd/system")).To(ConsistOf("multi-user.target.wants"))
			r.Expect(r.list("/etc/systemd/system/multi-user.target.wants")).To(ConsistOf(".keep"))
		})
	}
}

func TestDeliveringAgainResumesAJobThatSystemdGaveUp(t *testing.T) {
	r := newRig(t, job.Worker)
	j, gate := r.inMidUpgrade()
	r.StopAgent()
	gate.Release()
	r.Expect(r.succeeds(j).Resumed).To(Equal(1))
	r.isUpgraded()
}

func TestFinishedJobNeverRunsAgain(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.staged()
	first := r.succeeds(j)
	j.Version = "v1.35.0"
	r.Expect(r.succeeds(j)).To(Equal(first))
	r.Expect(r.KubeadmUpgrades()).To(HaveLen(1))
}

func TestSameJobDeliveredAtOnceRunsOnce(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.staged()
	journals := make([]job.Journal, 4)
	var followers sync.WaitGroup
	for i := range journals {
		followers.Go(func() { journals[i], _ = r.submit(j) })
	}
	followers.Wait()
	r.Expect(journals).To(HaveEach(HaveField("State", job.Succeeded)))
	r.Expect(r.KubeadmUpgrades()).To(HaveLen(1))
}

func TestSecondJobIsTurnedAwayAndMayComeBack(t *testing.T) {
	r := newRig(t, job.Worker)
	upgrade, gate := r.inMidUpgrade()
	second := r.job(job.Inspect)
	r.fails(second, job.NodeBusy, upgrade.ID)

	gate.Release()
	r.succeeds(upgrade)
	r.succeeds(second)
}

func TestNewJobResumesAnInterruptedUpgradeInstead(t *testing.T) {
	r := newRig(t, job.Worker)
	upgrade, gate := r.inMidUpgrade()
	r.StopAgent()
	r.fails(r.job(job.Inspect), job.NodeBusy, upgrade.ID)

	gate.Release()
	r.Eventually(r.Busy).Should(BeFalse())
	r.isUpgraded()
}

func TestNewJobReplacesAnInterruptedOneThatChangedNothing(t *testing.T) {
	r := newRig(t, job.Worker)
	r.mirror.answer("kubelet", 4, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	stage := r.job(job.Stage)
	r.leave(stage, func() bool { return r.mirror.count("kubelet") > 0 })
	r.StopAgent()

	r.succeeds(r.job(job.Inspect))
	r.fails(stage, job.StepFailed, "interrupted")
}

func TestJobThatKeepsKillingTheAgentEnds(t *testing.T) {
	r := newRig(t, job.Worker)
	r.Intercept(func(op pretend.Operation) error {
		if op.Name == "create" && strings.HasSuffix(op.Path, ".partial") {
			return pretend.ErrCrash
		}
		return nil
	})
	r.failsHarmlessly(r.job(job.Stage), job.StepFailed, "interrupted 6 times")
}

// operations returns what a job does to the disk, apart from logging.
func (r *rig) operations(j job.Job) []pretend.Operation {
	var (
		mu  sync.Mutex
		ops []pretend.Operation
	)
	r.Intercept(func(op pretend.Operation) error {
		mu.Lock()
		defer mu.Unlock()
		if path.Base(op.Path) != "log" {
			ops = append(ops, op)
		}
		return nil
	})
	r.succeeds(j)
	r.Eventually(r.Busy).Should(BeFalse())
	r.Intercept(nil)
	return ops
}

func TestEveryReplacedFileIsSyncedBeforeAndAfter(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.staged()
	r.Eventually(r.Busy).Should(BeFalse())
	ops := slices.DeleteFunc(r.operations(j), func(op pretend.Operation) bool { return !op.InUnit })
	r.Expect(ops).To(ContainElement(pretend.Operation{Name: "rename", Path: "/usr/bin/kubelet", InUnit: true}))
	for i, op := range ops {
		if op.Name == "rename" {
			r.Expect(ops[i-1]).To(And(HaveField("Name", "sync"), HaveField("Path", ContainSubstring(path.Base(op.Path)))))
			r.Expect(ops[i+1]).To(And(HaveField("Name", "sync"), HaveField("Path", path.Dir(op.Path))))
		}
	}
}

func TestJournalSaysChangedBeforeTheFirstChange(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.staged()
	var recorded atomic.Bool
	r.Intercept(func(op pretend.Operation) error {
		if op.Path == "/usr/bin/kubeadm" {
			journal, _ := r.journal(j.ID)
			recorded.Store(journal.Changed)
		}
		return nil
	})
	r.succeeds(j)
	r.Expect(recorded.Load()).To(BeTrue())
}

func TestJobInANewerFormatIsRefused(t *testing.T) {
	r := newRig(t, job.Worker)
	r.failsHarmlessly(map[string]any{"format": job.Format + 1, "id": "later"}, job.InvalidJob, "is newer than")
}

func TestDamagedJournalStopsWorkOnlyIfItIsAnUpgrades(t *testing.T) {
	r := newRig(t, job.Worker)
	upgrade := r.staged()
	r.succeeds(upgrade)
	r.write(wire.StateDir+"/jobs/stage-1/journal.json", "")
	r.succeeds(r.job(job.Inspect))

	dir := wire.StateDir + "/jobs/" + upgrade.ID
	r.write(dir+"/journal.json", `{"format": 1, "sta`)
	_, complaint := r.submit(r.job(job.Inspect))
	r.Expect(complaint).To(ContainSubstring("check the node, then remove " + dir))
	r.remove(dir)
	r.succeeds(r.job(job.Inspect))
}

func TestHistoryIsBoundedAndKeepsUpgrades(t *testing.T) {
	r := newRig(t, job.Worker)
	upgrade := r.staged()
	r.succeeds(upgrade)
	for i := range 25 {
		r.write(fmt.Sprint(wire.AgentsDir, "/old", i), "")
		r.succeeds(r.job(job.Inspect))
	}
	r.Expect(r.list(wire.StateDir + "/jobs")).To(And(HaveLen(22), ContainElements(upgrade.ID, "inspect-27"), Not(ContainElement("inspect-6"))))
	r.Expect(r.list(wire.AgentsDir)).To(And(HaveLen(3), ContainElement("current")))
}

func TestConsoleExplainsTheLastJob(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.FailKubeadm(pretend.AfterChange, pretend.Always)
	r.fails(r.staged(), job.KubeadmFailed, "")
	console := func(args ...string) string {
		var out strings.Builder
		r.Exec(t.Context(), append([]string{agentPath}, args...), nil, &out, &out)
		return out.String()
	}
	r.Expect(console("status")).To(MatchRegexp(`(?s)stage-1 .*upgrade-2 +Upgrade +v1.34.3 +Failed, rolled back +true.*RunKubeadm .* unfinished.*KubeadmFailed: `))
	r.Expect(console("logs")).To(ContainSubstring("[upgrade/control-plane]"))
	r.Expect(console("logs", "stage-1")).To(ContainSubstring("Downloading"))
	r.Expect(console("status", "nonsense")).To(ContainSubstring(`no job "nonsense"`))
}
