package pod_test

import (
	"bytes"
	"context"
	"io"
	"path"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const agentOnNode = wire.AgentsDir + "/agent"

// kubelet runs each pod of one node as the agent's own "submit" on a pretend machine. How the agent gets from a
// container onto the node is left to the tests on real nodes.
type kubelet struct {
	machine *pretend.Machine
	// verdict may give a pod a status in place of running it.
	verdict func(*corev1.Pod) *corev1.PodStatus

	mu   sync.Mutex
	pods []*corev1.Pod
	logs map[string][]byte
}

func (k *kubelet) serve(ctx context.Context, pods watch.Interface) {
	var containers sync.WaitGroup
	defer containers.Wait()
	kill := map[string]context.CancelFunc{}
	for event := range pods.ResultChan() {
		switch pod, isPod := event.Object.(*corev1.Pod); {
		case isPod && event.Type == watch.Added:
			life, cancel := context.WithCancel(ctx)
			kill[pod.Name] = cancel
			k.mu.Lock()
			k.pods = append(k.pods, pod.DeepCopy())
			k.mu.Unlock()
			containers.Go(func() { k.run(life, pod) })
		case isPod && event.Type == watch.Deleted:
			kill[pod.Name]()
		}
	}
}

// run gives up without a word on a pod that has been deleted.
func (k *kubelet) run(ctx context.Context, pod *corev1.Pod) {
	report := func(status corev1.PodStatus) {
		status.QOSClass, pod.ResourceVersion = pod.Status.QOSClass, ""
		pod.Status = status
		_, _ = api.Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	if k.verdict != nil {
		if status := k.verdict(pod); status != nil {
			report(*status)
			return
		}
	}
	secret, err := api.Secrets(pod.Namespace).Get(ctx, pod.Spec.Volumes[0].Secret.SecretName, metav1.GetOptions{})
	if err != nil {
		return
	}
	report(*inState(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}))

	ended := &corev1.ContainerStateTerminated{}
	log := writerFunc(func(p []byte) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.logs[pod.Name] = append(k.logs[pod.Name], p...)
	})
	result := &wire.Decoder{Frame: func(payload []byte) error {
		ended.Message = string(payload)
		return nil
	}}
	input := bytes.NewReader(secret.Data[path.Base(wire.PodJobFile)])
	ended.ExitCode = int32(k.machine.Exec(ctx, []string{agentOnNode, wire.SubmitCommand}, input, io.MultiWriter(log, result), log))
	report(*inState(corev1.PodSucceeded, corev1.ContainerState{Terminated: ended}))
}

// seen returns every pod that the node was given.
func (k *kubelet) seen() []*corev1.Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pods[:len(k.pods):len(k.pods)]
}

func (k *kubelet) log(pod string) []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	return bytes.Clone(k.logs[pod])
}

// openLog serves a log from its top.
func (k *kubelet) openLog(ctx context.Context, pod string, follow bool) io.ReadCloser {
	if !follow {
		return io.NopCloser(bytes.NewReader(k.log(pod)))
	}
	reader, writer := io.Pipe()
	go func() {
		for sent := 0; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if news := k.log(pod)[sent:]; len(news) > 0 {
				count, _ := writer.Write(news)
				sent += count
			}
		}
		writer.CloseWithError(ctx.Err())
	}()
	return reader
}

func inState(phase corev1.PodPhase, state corev1.ContainerState) *corev1.PodStatus {
	return &corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "agent", State: state}}}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
