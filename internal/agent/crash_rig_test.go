package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// trial is one run of a scenario, on a node of its own. It needs a synctest bubble, whose clock makes waiting
// free and every run alike.
type trial struct {
	*rig
	scenario scenario
	upgrade  job.Job

	// original are the node's files before the upgrade, and upgraded is what a successful one makes of them.
	original files
	upgraded changes

	acknowledged []string
	full         atomic.Bool
}

func newTrial(t *testing.T, s scenario, upgraded changes) *trial {
	r := &trial{
		rig:      &rig{WithT: NewWithT(t), t: t, role: s.role, target: newVersion, cluster: &pretend.MemoryCluster{}},
		scenario: s, upgraded: upgraded,
	}
	first := s.role == job.ControlPlane && s.peers != newVersion
	r.upgrade = job.Job{
		Format: job.Format, ID: "upgrade", Kind: job.Upgrade, NodeName: "node1", Role: s.role, Version: newVersion,
		TimeoutSeconds: 20, Method: s.method, Kubeadm: job.Kubeadm{Apply: first},
	}
	r.boot(first)
	t.Cleanup(func() {
		if t.Failed() {
			journal := r.lastJournal()
			t.Logf("Job %s is %s. The end of its log:\n%s", journal.JobID, journal.State, strings.Join(journal.Log, "\n"))
		}
	})
	if s.programs {
		r.stagePrograms()
	}
	r.original = r.files()

	if s.console {
		r.deliverAgent()
		r.succeeds(r.upgrade)
		r.awaitIdle()
	}
	r.Expect(r.SyncDisk()).To(Succeed())
	return r
}

// boot gives the trial a node on which the new version is staged.
func (r *trial) boot(first bool) {
	r.configure(map[bool]string{true: oldVersion, false: newVersion}[first], "")
	var err error
	r.Machine, err = pretend.Boot(pretend.Options{
		Dir: memoryDir(r.t), Name: "node1", ControlPlane: r.role == job.ControlPlane, Version: oldVersion, Cluster: r.cluster, Speed: 1,
		FewCertificates: true,
	})
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(r.Close)

	if peer := (pretend.EtcdPeer{Version: r.scenario.peers}); peer.Version != "" {
		r.SetEtcdPeers(peer, peer)
	}
	r.BreakVersion(r.scenario.broken, newVersion)
	for _, name := range binaryNames {
		file, content := wire.StateDir+"/staged/"+newVersion+"/"+name, pretend.Binary(name, newVersion)
		r.writeProgram(file, string(content))
		r.write(file+".sha256", sum(content))
	}
}

// stagePrograms makes them part of the job under test.
func (r *trial) stagePrograms() {
	if r.scenario.broken == "containerd" {
		r.BreakVersion("containerd", newPrograms[job.Containerd])
	}
	r.upgrade.Maintenance = r.offer(newPrograms)
	stage := r.upgrade
	stage.ID, stage.Kind, stage.Version, stage.KeepsVersion, stage.Source = "stage", job.Stage, oldVersion, true, offered
	r.deliverAgent()
	r.succeeds(stage)
	r.awaitIdle()
	r.remove(wire.StateDir + "/jobs/stage")
	if r.scenario.maintains {
		r.upgrade.Kind, r.upgrade.Version = job.Maintain, oldVersion
	}
}

// side is oldVersion for a node as it was, and newVersion for one as the job makes it, whether or not that changes
// its Kubernetes.
func (r *trial) side() string {
	if r.scenario.maintains && r.Programs()[job.Containerd] == newPrograms[job.Containerd] {
		return newVersion
	}
	return r.Running()["kubelet"]
}

func (r *trial) kubernetesOn(side string) string {
	if r.scenario.maintains {
		return oldVersion
	}
	return side
}

// memoryDir is like t.TempDir, but faster where there is a /dev/shm.
func memoryDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "inplace-agent-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (r *trial) writeProgram(name, content string) {
	r.write(name, content)
	r.Expect(os.Chmod(r.Path(name), 0o700)).To(Succeed())
}

// deliverAgent syncs nothing, like a transport.
func (r *trial) deliverAgent() { r.writeProgram(agentPath, "agent") }

// hangUp is a connection that is lost as soon as the agent has something to say.
type hangUp context.CancelFunc

func (h hangUp) Write([]byte) (int, error) {
	h()
	return 0, io.ErrClosedPipe
}

// startAndLeave asks for the job, and leaves the node to itself until it is idle.
func (r *trial) startAndLeave() {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.start(ctx, hangUp(cancel))
}

// startAndStay asks for the job, and follows it to its end.
func (r *trial) startAndStay() { r.start(r.t.Context(), io.Discard) }

func (r *trial) start(ctx context.Context, out io.Writer) {
	if r.scenario.console {
		r.Exec(ctx, []string{agentPath, "rollback"}, nil, out, nil)
	} else {
		r.deliverAgent()
		input, _ := json.Marshal(r.upgrade)
		r.Exec(ctx, []string{agentPath, wire.SubmitCommand}, bytes.NewReader(input), out, nil)
	}
	r.awaitIdle()
}

func (r *trial) awaitIdle() {
	r.t.Helper()
	for deadline := time.Now().Add(time.Hour); ; time.Sleep(time.Second) {
		if synctest.Wait(); !r.Busy() {
			return
		}
		r.Expect(time.Now().Before(deadline)).To(BeTrue(), "the agent is still at work after an hour")
	}
}

// startedAt returns the node's version before the job under test.
func (r *trial) startedAt() string {
	if r.scenario.console {
		return newVersion
	}
	return oldVersion
}

var rollbackID = regexp.MustCompile(`rollback-[a-z0-9]+`)

// lastJournal returns that of the job under test. If there is none yet, it returns one in which nothing has happened.
func (r *trial) lastJournal() job.Journal {
	r.t.Helper()
	for _, id := range r.list(wire.StateDir + "/jobs") {
		if rollbackID.MatchString(id) != r.scenario.console {
			continue
		}
		if journal, err := r.journal(id); !os.IsNotExist(err) {
			r.Expect(err).NotTo(HaveOccurred(), "the journal cannot be read")
			return journal
		}
	}
	return job.Journal{State: job.Running}
}
