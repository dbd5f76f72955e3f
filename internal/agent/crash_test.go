package agent_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

var (
	crashPoints = flag.String("crash.points", "sample", `where faults strike: at "all" file operations, at those with "distinct" effects, or at a "sample" of these`)
	crashSeed   = flag.Uint64("crash.seed", 1, "picks the sample")
)

// sampleSize is how many points each fault gets in each scenario, to fit the time of a routine test.
const sampleSize = 5

// scenario is a node, and what it goes through if no fault strikes.
type scenario struct {
	name string
	role job.Role
	// method is that of a control-plane node, if it is not Stock.
	method job.Method
	// peers is the Kubernetes version of etcd's two other members, if it has any.
	peers string
	// broken is the component whose new version does not start, if any.
	broken string
	// console makes the job under test a rollback from the console, after an upgrade that has succeeded.
	console bool
	// keepsEtcd is true if etcd reaches its point of no return.
	keepsEtcd bool
	// programs has the job replace containerd and the others too, and maintains has it do only that.
	programs, maintains bool
}

// The upgrade takes etcd to another minor.
var scenarios = []scenario{
	{name: "worker upgrades", role: job.Worker},
	{name: "worker with a bad kubelet", role: job.Worker, broken: "kubelet"},
	{name: "worker from the console", role: job.Worker, console: true},

	{name: "sole member upgrades", role: job.ControlPlane, keepsEtcd: true},
	{name: "sole member with a bad etcd", role: job.ControlPlane, broken: "etcd"},
	{name: "sole member with a bad API server", role: job.ControlPlane, broken: "kube-apiserver", keepsEtcd: true},
	{name: "sole member from the console", role: job.ControlPlane, console: true, keepsEtcd: true},

	{name: "first of three upgrades", role: job.ControlPlane, peers: oldVersion},
	{name: "first of three with a bad kubelet", role: job.ControlPlane, peers: oldVersion, broken: "kubelet"},
	{name: "last of three with a bad scheduler", role: job.ControlPlane, peers: newVersion, broken: "kube-scheduler", keepsEtcd: true},
	{name: "first of three from the console", role: job.ControlPlane, peers: oldVersion, console: true},

	{name: "sole member restarts once", role: job.ControlPlane, method: job.OneRestart, keepsEtcd: true},
	{name: "sole member restarts once with a bad kubelet", role: job.ControlPlane, method: job.OneRestart, broken: "kubelet"},
	{name: "sole member restarts once with a bad etcd", role: job.ControlPlane, method: job.OneRestart, broken: "etcd"},
	{name: "first of three restarts once", role: job.ControlPlane, method: job.OneRestart, peers: oldVersion},
	{name: "last of three restarts once with a bad API server", role: job.ControlPlane, method: job.OneRestart, peers: newVersion, broken: "kube-apiserver", keepsEtcd: true},

	{name: "worker gets programs", role: job.Worker, programs: true, maintains: true},
	{name: "worker gets a bad containerd", role: job.Worker, programs: true, maintains: true, broken: "containerd"},
	{name: "worker loses programs from the console", role: job.Worker, programs: true, maintains: true, console: true},
	{name: "worker gets programs and a bad kubelet", role: job.Worker, programs: true, broken: "kubelet"},
}

type faultKind int

const (
	kill faultKind = iota + 1
	powerCut
	fullDisk
)

var faultErrors = map[faultKind]error{kill: pretend.ErrCrash, powerCut: pretend.ErrPowerCut, fullDisk: syscall.ENOSPC}

// fault is what strikes just before one of the agent's file operations. Since the journal is written before and
// after each step, and the log for each line of kubeadm's, those include the moments between and within steps.
type fault struct {
	name string
	kind faultKind
	loss pretend.Loss
	// lasts keeps the disk full until the agent removes something.
	lasts bool
}

var faults = []fault{
	{name: "kill", kind: kill, loss: pretend.LoseNothing},
	{name: "power cut that loses", kind: powerCut, loss: pretend.LoseUnsynced},
	{name: "power cut that empties", kind: powerCut, loss: pretend.EmptyUnsynced},
	{name: "power cut that tears", kind: powerCut, loss: pretend.TearUnsynced},
	{name: "disk full once", kind: fullDisk, loss: pretend.LoseNothing},
	{name: "disk stays full", kind: fullDisk, loss: pretend.LoseNothing, lasts: true},
}

func TestNodeEndsWhollyOldOrWhollyNewWhereverAFaultStrikes(t *testing.T) {
	t.Parallel()
	NewWithT(t).Expect(*crashPoints).To(BeElementOf("all", "distinct", "sample"), "-crash.points")
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			survey := surveyOf(t, s)
			for _, f := range faults {
				t.Run(f.name, func(t *testing.T) {
					for _, p := range choose(t, survey.points[f], s.role == job.Worker && f.kind == kill && !s.programs) {
						t.Run(fmt.Sprint(p.index, " ", p.Name, " ", strings.ReplaceAll(p.Path, "/", "|")), func(t *testing.T) {
							synctest.Test(t, func(t *testing.T) { newTrial(t, s, survey.upgraded).suffers(f, p) })
						})
					}
				})
			}
		})
	}
}

// choose takes every distinct point of a sweep that is cheap, even for a sample.
func choose(t *testing.T, all []point, cheap bool) (chosen []point) {
	for _, p := range all {
		if p.distinct || *crashPoints == "all" {
			chosen = append(chosen, p)
		}
	}
	if *crashPoints == "sample" && !cheap && len(chosen) > sampleSize {
		// One from each stretch of the job, so that no seed leaves out a whole phase.
		random, sample := rand.New(rand.NewPCG(*crashSeed, uint64(len(t.Name())))), make([]point, sampleSize)
		for i := range sample {
			stretch := chosen[i*len(chosen)/sampleSize : (i+1)*len(chosen)/sampleSize]
			sample[i] = stretch[random.IntN(len(stretch))]
		}
		chosen = sample
	}
	t.Logf("Trying %d of %d points", len(chosen), len(all))
	return chosen
}

// suffers runs the job with nobody connected, and has a fault strike at one point of it.
func (r *trial) suffers(f fault, p point) {
	struck := r.arm(f, p)
	r.startAndLeave()
	r.Expect(struck()).To(Equal(p.key()), "the job has not gone as it did in the survey")
	if f.kind == powerCut {
		r.Expect(r.PowerCut(f.loss)).To(Succeed())
		r.awaitIdle()
	}

	journal := r.lastJournal()
	switch {
	case journal.State != job.Running:
	case !journal.Changed && !r.isFull():
		// Until a job changes the node it may wait for whoever has asked for it.
		r.works(r.startedAt(), journal)
		r.startAndStay()
	default:
		r.Expect(r.isFull()).To(BeTrue(), "the job was left unfinished")
		// There is no room for the journal to tell more, but the node is not left to wait for that.
		r.works(r.side(), journal)
		r.Intercept(nil)
		r.startAndStay()
	}
	r.endsAsItsJournalSays(f)
	if f.kind != powerCut {
		r.staysSoAfterAPowerCut()
	}
}
