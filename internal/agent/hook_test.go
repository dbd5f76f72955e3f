package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	countRun = "echo run >> /runs\n"
	awaitGo  = "until test -e /go; do sleep 1; done\n"
)

func (r *rig) hook(script string) job.Job {
	j := r.job(job.Hook)
	j.Script = &job.Script{Text: []byte(script)}
	return j
}

func (r *rig) hookRuns() int {
	runs, _ := r.ReadFile("/runs") // No file, no runs.
	return bytes.Count(runs, []byte("\n"))
}

// begin delivers a job, and hangs up once its script runs.
func (r *rig) begin(j job.Job) {
	ctx, hangUp := context.WithCancel(r.t.Context())
	input, _ := json.Marshal(j)
	ended := make(chan int, 1)
	go func() {
		ended <- r.Exec(ctx, []string{agentPath, wire.SubmitCommand}, bytes.NewReader(input), nil, nil)
	}()
	r.Eventually(r.hookRuns).Should(Equal(1))
	hangUp()
	<-ended
}

func TestAHookRunsOnceAndReportsOnlyItsOwnOutput(t *testing.T) {
	r := newRig(t, job.Worker)
	r.BreakVersion("kubelet", oldVersion)
	j := r.hook(countRun + "echo $INPLACE_POINT\ncat $INPLACE_CLUSTER_FILE")
	j.Script.Env, j.Script.Data = map[string]string{"INPLACE_POINT": "AfterHop"}, []byte("{\x1b}")
	for range 2 {
		r.Expect(r.succeeds(j).Log).To(HaveExactElements("AfterHop", "{ }"))
	}
	r.Expect(r.hookRuns()).To(Equal(1))
	r.Expect(r.list(wire.StateDir)).NotTo(ContainElement("scratch"))
}

func TestAHookThatFailsOrHangsIsNotRolledBack(t *testing.T) {
	r := newRig(t, job.Worker)
	r.failsHarmlessly(r.hook("exit 3"), job.HookFailed, "exit status 3")
	hanging := r.hook("echo waiting\n" + awaitGo)
	hanging.TimeoutSeconds = 2
	r.Expect(r.fails(hanging, job.HookTimedOut, "timeout of 2s").Log).To(HaveExactElements("waiting"))
}

func TestAHookDoesNotRunOnAnotherNode(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.hook(countRun)
	j.NodeName = "node2"
	r.fails(j, job.InvalidJob, "this host is node node1")
	r.Expect(r.hookRuns()).To(BeZero())
}

func TestAHookIsBounded(t *testing.T) {
	r := newRig(t, job.Worker)
	largest := r.hook(strings.Repeat("#<", job.MaxScriptBytes/2))
	largest.Script.Data = make([]byte, job.MaxDataBytes)
	r.succeeds(largest)
	r.fails(r.hook(strings.Repeat("#", job.MaxScriptBytes+1)), job.InvalidJob, "script.text has 65537 bytes")
	r.fails(r.job(job.Hook), job.InvalidJob, "required")
	preloading := r.hook("#")
	preloading.Script.Env = map[string]string{"LD_PRELOAD": "x"}
	r.fails(preloading, job.InvalidJob, "LD_PRELOAD")

	r.write("/flood", strings.Repeat(strings.Repeat("x", 399)+"\n", 10_000)+"end")
	flooding := r.hook("cat /flood")
	r.Expect(r.succeeds(flooding).Log).To(And(HaveLen(job.MaxLogLines), ContainElement("end")))
	r.Expect(os.Stat(r.Path(wire.StateDir + "/jobs/" + flooding.ID + "/log"))).To(HaveField("Size()", BeNumerically("<", 1<<20+1000)))
}

func TestAnInterruptedHookRunsAgain(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.hook(countRun + awaitGo)
	r.begin(j)
	r.fails(r.job(job.Inspect), job.NodeBusy, j.ID)
	r.KillAgent()
	r.Eventually(r.hookRuns).Should(Equal(2))
	r.write("/go", "")
	r.Expect(r.succeeds(j).Resumed).To(Equal(1))
}

func TestAHookThatMadeWayAfterARebootStillGetsItsRun(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.hook(countRun + awaitGo)
	r.begin(j)
	r.Expect(r.Reboot()).To(Succeed())

	r.write("/go", "")
	r.succeeds(r.job(job.Inspect))
	r.Expect(r.hookRuns()).To(Equal(1))
	r.succeeds(j)
	r.Expect(r.hookRuns()).To(Equal(2))
}

func TestAHookWhoseSuccessIsInTheJournalSurvivesACrash(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.hook(countRun + "echo done")
	var crashed atomic.Bool
	r.Intercept(func(op pretend.Operation) error {
		if journal, _ := r.journal(j.ID); op.InUnit && len(journal.Log) > 0 && journal.State == job.Running && !crashed.Swap(true) {
			return pretend.ErrCrash
		}
		return nil
	})
	r.Expect(r.succeeds(j)).To(And(HaveField("Resumed", 1), HaveField("Log", HaveExactElements("done"))))
	r.Expect(r.hookRuns()).To(Equal(1))
}

func TestHooksPushOutNoOtherJobNorTheBackup(t *testing.T) {
	r := newRig(t, job.Worker)
	r.succeeds(r.staged())
	backup := r.list(wire.StateDir + "/backup")
	for range 35 {
		r.succeeds(r.hook("#"))
	}
	r.Expect(r.list(wire.StateDir + "/jobs")).To(And(ContainElements("stage-1", "upgrade-2"), HaveLen(2+32+1)))
	r.Expect(r.list(wire.StateDir + "/backup")).To(And(Equal(backup), Not(BeEmpty())))
}
