package agent_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const stagedDir = wire.StateDir + "/staged/"

func TestStagePullsTheClustersOwnImagesAndChangesNothing(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, oldVersion, newVersion,
		"imageRepository: mirror.example\ndns: {imageTag: v9}\netcd: {local: {imageRepository: etcd.example, imageTag: '3.6.9'}}")
	r.Expect(r.succeeds(r.job(job.Stage)).Changed).To(BeFalse())

	r.Expect(r.Staged()).To(ConsistOf(newVersion))
	r.Expect(r.Pulled()).To(ContainElements("mirror.example/kube-apiserver:v1.34.3", "mirror.example/coredns:v9"))
	r.Expect(r.Pulled()).NotTo(ContainElement(ContainSubstring("etcd")), "the pinned etcd is already there")
	r.Expect(r.Changed()).To(BeFalse())
}

func TestWorkerPullsOnlyTheJobsImages(t *testing.T) {
	r := newRig(t, job.Worker)
	j := r.job(job.Stage)
	j.Kubeadm.Images = []string{"registry.k8s.io/kube-proxy:v1.34.3"}
	r.succeeds(j)
	r.Expect(r.Pulled()).To(Equal(j.Kubeadm.Images))
}

func TestStageIgnoresWhatTheNewKubeadmWouldReject(t *testing.T) {
	t.Run("a removed feature gate", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, "v1.35.2", "v1.36.1", "featureGates: {ControlPlaneKubeletLocalMode: true}")
		r.failsHarmlessly(r.staged(), job.KubeadmFailed, "ControlPlaneKubeletLocalMode is not a valid feature name")
		r.configure("v1.35.2", "")
		r.succeeds(r.job(job.Upgrade))
	})
	t.Run("a removed API version", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, "v1.30.3", "v1.37.0", "")
		r.succeeds(r.job(job.Stage))
	})
}

func TestStagingAgainFetchesOnlyWhatIsDamaged(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.succeeds(r.job(job.Stage))
	r.write(stagedDir+newVersion+"/kubelet", "bit rot")
	r.WithholdImages("registry.k8s.io")

	r.succeeds(r.job(job.Stage))
	r.Expect(r.mirror.count("kubeadm")).To(Equal(1))
	r.Expect(r.mirror.count("kubelet")).To(Equal(2))
}

func TestStageRetriesWhatMayPass(t *testing.T) {
	cutShort := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "pretend")
	}
	for name, fault := range map[string]http.HandlerFunc{
		"429":       status(http.StatusTooManyRequests),
		"503":       status(http.StatusServiceUnavailable),
		"cut short": cutShort,
		"stall": func(w http.ResponseWriter, request *http.Request) {
			cutShort(w, request)
			_ = http.NewResponseController(w).Flush()
			<-request.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.Worker)
			r.mirror.answer("kubelet", 1, fault)
			r.succeeds(r.job(job.Stage))
			r.Expect(r.mirror.count("kubelet")).To(Equal(2))
		})
	}
}

func TestBadDownloadIsNeverKept(t *testing.T) {
	consistent := func(content string) map[string]http.HandlerFunc {
		return map[string]http.HandlerFunc{"kubelet": text(content), "kubelet.sha256": text(fmt.Sprintf("%x", sha256.Sum256([]byte(content))))}
	}
	kubelet := func(handler http.HandlerFunc) map[string]http.HandlerFunc {
		return map[string]http.HandlerFunc{"kubelet": handler}
	}
	for _, c := range []struct {
		message  string
		reason   job.Reason
		attempts int
		answers  map[string]http.HandlerFunc
	}{
		{"kubelet answered 404", job.VersionNotFound, 1, kubelet(status(http.StatusNotFound))},
		{"kubelet answered 403", job.DownloadFailed, 1, kubelet(status(http.StatusForbidden))},
		{"kubelet answered 503", job.DownloadFailed, 4, kubelet(status(http.StatusServiceUnavailable))},
		{"but its .sha256 says", job.ChecksumMismatch, 4, kubelet(text("something else"))},
		{"does not hold a SHA-256", job.ChecksumMismatch, 1, map[string]http.HandlerFunc{"kubelet.sha256": text("<html>Please log in")}},
		{"reports version v1.34.2", job.ChecksumMismatch, 1, consistent(string(pretend.Binary("kubelet", "v1.34.2")))},
		{"does not run on this host", job.ChecksumMismatch, 1, consistent("for another architecture")},
		{"limit of 1 GiB", job.DownloadFailed, 1, kubelet(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(1<<30+1))
		})},
	} {
		t.Run(c.message, func(t *testing.T) {
			r := newRig(t, job.Worker)
			for file, handler := range c.answers {
				r.mirror.answer(file, 10, handler)
			}
			r.failsHarmlessly(r.job(job.Stage), c.reason, c.message)
			r.Expect(r.mirror.count("kubelet.sha256")).To(Equal(c.attempts))
			r.Expect(r.list(stagedDir + newVersion)).NotTo(ContainElement(HavePrefix("kubelet")))
		})
	}
}

func TestStageFindsWhatWouldStopTheUpgrade(t *testing.T) {
	t.Run("an image", func(t *testing.T) {
		r := newRig(t, job.ControlPlane)
		r.WithholdImages("kube-scheduler")
		r.failsHarmlessly(r.job(job.Stage), job.ImagePullFailed, "registry.k8s.io/kube-scheduler:v1.34.3")
	})
	t.Run("a read-only /usr", func(t *testing.T) {
		r := newRig(t, job.Worker)
		r.Intercept(func(op pretend.Operation) error {
			if strings.HasPrefix(op.Path, "/usr/") {
				return syscall.EROFS
			}
			return nil
		})
		r.failsHarmlessly(r.job(job.Stage), job.UnsupportedHost, "/usr/bin cannot be written to")
	})
	t.Run("lost patches", func(t *testing.T) {
		r := newRig(t, job.Worker)
		j := r.job(job.Stage)
		j.Kubeadm.PatchesDirectory = "/run/kubeadm/patches"
		r.failsHarmlessly(j, job.UnsupportedHost, "restore /run/kubeadm/patches")
	})
	t.Run("an add-on that an old kubeadm cannot skip", func(t *testing.T) {
		r := newRigAt(t, job.ControlPlane, "v1.30.3", "v1.31.4", "")
		r.Expect(r.cluster.SetConfigMap(t.Context(), "coredns", map[string]string{"Corefile": ""})).To(Succeed())
		j := r.job(job.Stage)
		j.Kubeadm.SkipCoreDNS = true
		r.failsHarmlessly(j, job.InvalidJob, "cannot leave coredns alone")
	})
}

func TestStagedVersionsAreBounded(t *testing.T) {
	r := newRig(t, job.Worker)
	for patch := range 13 {
		r.target = fmt.Sprintf("v1.34.%d", patch)
		r.succeeds(r.job(job.Stage))
	}
	r.Expect(r.Staged()).To(And(HaveLen(11), ContainElement("v1.34.12")))

	r.target = "v1.34.99"
	r.mirror.answer("kubeadm.sha256", 1, status(http.StatusNotFound))
	r.fails(r.job(job.Stage), job.VersionNotFound, "v1.34.99")
	r.Expect(r.list(stagedDir)).To(And(HaveLen(11), Not(ContainElement("v1.34.99"))))

	r.target = "v1.34.11"
	r.succeeds(r.staged())
	r.Expect(r.Staged()).To(ConsistOf("v1.34.11", "v1.34.12"))
}
