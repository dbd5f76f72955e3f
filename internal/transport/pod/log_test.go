package pod_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// newRigWithLog has pods that print this and never end, so that no result can come from their status.
func newRigWithLog(t *testing.T, log string) (r *rig) {
	t.Helper()
	r = newRig(t, func(pod *corev1.Pod) *corev1.PodStatus {
		r.kubelet.mu.Lock()
		defer r.kubelet.mu.Unlock()
		r.kubelet.logs[pod.Name] = []byte(log)
		return inState(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	})
	return r
}

func TestResultIsFoundBehindAFlood(t *testing.T) {
	flood := strings.Repeat("x", 8*wire.MaxBytes) + strings.Repeat("\nnoise", wire.MaxBytes)
	r := newRigWithLog(t, flood+"\n"+wire.Marker+`{"format":1,"state":"Failed","failure":{"reason":"InvalidJob"}}`+"\n")
	r.Expect(r.inspect()).To(HaveField("Failure.Reason", job.InvalidJob))
	r.leavesNothing()
}

func TestOversizedAnswerIsGivenUp(t *testing.T) {
	r := newRigWithLog(t, wire.Marker+strings.Repeat("x", 8*wire.MaxBytes))
	r.patience = 3 * time.Second
	r.fails(transport.Unreachable, "longer than")
}
