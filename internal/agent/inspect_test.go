package agent_test

import (
	"os"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func TestInspectReportsWhatRunsRatherThanWhatIsOnDisk(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.FreezeStaticPods()
	r.remove("/usr/bin/kubelet")
	r.write("/usr/bin/kubelet", string(pretend.Binary("kubelet", newVersion)))
	r.write("/etc/kubernetes/manifests/kube-scheduler.yaml", "spec: {containers: [{name: kube-scheduler, image: 'kube-scheduler:v1.34.3'}]}")

	facts := r.succeeds(r.job(job.Inspect)).Facts
	facts.Certificates = nil
	r.Expect(facts).To(Equal(&job.Facts{Architecture: runtime.GOARCH, Versions: map[string]string{
		"kubeadm": oldVersion, "kubectl": oldVersion, "kubelet": oldVersion,
		"kube-apiserver": oldVersion, "kube-controller-manager": oldVersion, "kube-scheduler": oldVersion,
	}}))
}

func TestUnsuitableHostIsRefusedByName(t *testing.T) {
	for missing, message := range map[string]string{
		"/run/systemd":                 "does not run systemd",
		"/usr/bin/kubeadm":             "no kubeadm",
		"/etc/kubernetes/kubelet.conf": "kubeadm did not set it up",
	} {
		t.Run(message, func(t *testing.T) {
			r := newRig(t, job.Worker)
			r.remove(missing)
			r.failsHarmlessly(r.job(job.Inspect), job.UnsupportedHost, message)
		})
	}
}

func TestKubectlThatIsAnotherProgramIsLeftAlone(t *testing.T) {
	r := newRig(t, job.Worker)
	r.remove("/usr/bin/kubectl")
	r.write("/usr/bin/snap", "snap")
	r.Expect(os.Symlink("snap", r.Path("/usr/bin/kubectl"))).To(Succeed())

	r.Expect(r.succeeds(r.staged()).Facts.Versions).To(Equal(map[string]string{"kubeadm": newVersion, "kubelet": newVersion}))
	r.Expect(r.ReadFile("/usr/bin/kubectl")).To(BeEquivalentTo("snap"))
}

func TestJobForAnotherNodeIsRefused(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	j := r.job(job.Upgrade)
	j.NodeName = "node2"
	r.failsHarmlessly(j, job.InvalidJob, "this host is node node1")

	j = r.job(job.Upgrade)
	j.Role, j.Kubeadm.Apply = job.Worker, false
	r.failsHarmlessly(j, job.InvalidJob, "the job is for a worker")
}
