package agent_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// through returns a Stage job for the target and these later hops.
func (r *rig) through(later ...string) job.Job {
	j := r.job(job.Stage)
	for _, version := range later {
		j.Later = append(j.Later, job.Hop{Version: version})
	}
	return j
}

func dry(j job.Job) job.Job {
	j.DryRun = true
	return j
}

// disk returns the content of each file, but for the agent's records.
func (r *rig) disk() map[string]string {
	files := map[string]string{}
	r.Expect(filepath.WalkDir(r.Path("/"), func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == r.Path(wire.StateDir+"/jobs") {
			return filepath.SkipDir
		}
		if !strings.HasSuffix(name, ".lock") {
			content, _ := os.ReadFile(name) // A directory has none.
			files[name] = string(content)
		}
		return nil
	})).To(Succeed())
	return files
}

func TestWholePathIsStagedOnceAndForetold(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, "v1.33.4", "v1.34.3", "")
	facts := r.succeeds(r.through("v1.35.2", "v1.36.1", "v1.37.0")).Facts

	r.Expect(r.Staged()).To(ConsistOf("v1.34.3", "v1.35.2", "v1.36.1", "v1.37.0"))
	r.Expect(r.Pulled()).To(ContainElements("registry.k8s.io/kube-apiserver:v1.37.0", "registry.k8s.io/etcd:3.7.37-0"))
	r.Expect(facts.Forecast).To(HaveLen(4))
	r.Expect(facts.Forecast[:2]).To(Equal([]job.Forecast{
		{Version: "v1.34.3", Changes: []job.Change{{Name: "etcd", From: "3.5.33-0", To: "3.6.34-0", PointOfNoReturn: true}}},
		{Version: "v1.35.2", Changes: []job.Change{{Name: "etcd", From: "3.6.34-0", To: "3.6.35-0"}, {Name: "coredns", From: "v1.12.1", To: "v1.13.1"}}},
	}))
	r.Expect(facts.Warnings).To(ConsistOf(
		HaveField("Message", HavePrefix("etcd goes from 3.5 to 3.6 with v1.34.3")), HaveField("Message", HavePrefix("etcd goes from 3.6 to 3.7 with v1.37.0"))))

	for _, r.target = range []string{"v1.34.3", "v1.35.2", "v1.36.1", "v1.37.0"} {
		r.succeeds(r.staged())
		r.succeeds(r.job(job.CleanUp))
		r.isUpgraded()
	}
	r.Expect(r.mirror.count("kubelet")).To(Equal(4))
}

func TestWhatALaterHopLacksShowsBeforeTheFirst(t *testing.T) {
	r := newRig(t, job.Worker)
	r.succeeds(r.through())
	r.mirror.answer("kubeadm.sha256", 1, status(http.StatusNotFound))
	r.WithholdImages("v1.37.0")
	j := r.through("v1.35.2", "v1.37.0")
	j.Later[1].Images = []string{"registry.k8s.io/kube-proxy:v1.37.0"}
	r.finds(j, finding(job.VersionNotFound, "v1.35.2"), finding(job.ImagePullFailed, "kube-proxy:v1.37.0"))
}

func TestLaterHopIsHeldToItsOwnChecksums(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.through("v1.35.2")
	j.Later[0].Checksums = map[string]string{"riscv/kubelet": strings.Repeat("0", 64)}
	r.finds(j, finding(job.ChecksumMismatch, "checksums are pinned"))
	r.Expect(r.Staged()).To(ConsistOf(newVersion))
}

func TestWorkerIsStagedAheadOfItsClusterAndSkipsMinors(t *testing.T) {
	r := newRigAt(t, job.Worker, "v1.30.3", "v1.33.4", "")
	r.configure("v1.30.3", "")
	r.succeeds(r.through("v1.34.3"))
	r.configure("v1.33.4", "")
	r.succeeds(r.job(job.Upgrade))
	r.isUpgraded()
}

func TestDryRunLeavesTheNodeAsItWas(t *testing.T) {
	for role, kubeadms := range map[job.Role]int{job.ControlPlane: 2, job.Worker: 0} {
		t.Run(string(role), func(t *testing.T) {
			r := newRig(t, role)
			r.succeeds(r.job(job.Stage))
			r.write(stagedDir+newVersion+"/kubelet", "bit rot")
			before, pulled := r.disk(), r.Pulled()

			facts := r.succeeds(dry(r.through("v1.35.2"))).Facts
			r.Expect(facts.Forecast).To(HaveLen(kubeadms))
			r.Expect(r.disk()).To(Equal(before))
			r.Expect(r.Pulled()).To(Equal(pulled))
			r.Expect(r.Changed()).To(BeFalse())
			r.Expect([]int{r.mirror.count("kubeadm"), r.mirror.count("kubelet"), r.mirror.count("kubectl")}).To(Equal([]int{1 + kubeadms, 3, 1}))
		})
	}
}

func TestDryRunKeepsNothingHoweverItEnds(t *testing.T) {
	const scratch = wire.StateDir + "/scratch"
	t.Run("with a finding", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.Expect(r.SetKubeletFlags("--register-schedulable")).To(Succeed())
		before := r.disk()
		journal := r.finds(dry(r.through()), finding(job.KubeletSettings, "--register-schedulable"))
		r.Expect(journal.Facts.Forecast).To(HaveLen(1))
		r.Expect(r.disk()).To(Equal(before))
	})
	t.Run("killed half-way", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		before, killed := r.disk(), false
		r.Intercept(func(op pretend.Operation) error {
			if op.InUnit && op.Path == scratch+"/"+newVersion+"/kubelet" && op.Name == "rename" && !killed {
				killed = true
				return pretend.ErrCrash
			}
			return nil
		})
		r.Expect(r.succeeds(dry(r.through())).Resumed).To(Equal(1))
		r.Expect(r.disk()).To(Equal(before))
	})
}

func TestDryRunDoesNotMendTheNodeObject(t *testing.T) {
	r := newRig(t, job.Worker)
	r.succeeds(r.staged())
	r.SetAPIAway(true)
	r.succeeds(r.job(job.Rollback))
	r.SetAPIAway(false)

	// The second would find the annotation if the first had put it back.
	for range 2 {
		r.Expect(r.succeeds(dry(r.through())).Facts.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("the Node lacks the annotation"))))
	}
	r.Expect(r.succeeds(r.through()).Facts.Warnings).To(BeEmpty())
}
