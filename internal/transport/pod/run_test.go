package pod_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/transporttest"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func TestSharedBehaviours(t *testing.T) {
	transporttest.Run(t, func(t *testing.T) transporttest.Node {
		t.Helper()
		r := newRig(t, nil)
		t.Cleanup(func() {
			r.Expect(api.Secrets("").List(context.Background(), metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
		})
		return transporttest.Node{
			Name: nodeName, Transport: r.transport(), SourceHost: "127.0.0.1",
			Disconnect: func() error {
				return api.Pods(pod.Namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
			},
			Visible: func() (string, error) {
				pods := r.kubelet.seen()
				specs, err := json.Marshal(pods)
				return string(specs) + string(r.kubelet.log(pods[0].Name)) + strings.Join(r.kubelet.machine.Commands(), "\n"), err
			},
		}
	})
}

func TestOutagesAreRiddenOut(t *testing.T) {
	for name, away := range map[string]func(*http.Request) bool{"API server": everything, "kubelet": logs} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			_, source, follower := r.hold(t.Context())
			r.link.cut(away)
			r.Eventually(r.link.failed).Should(BeNumerically(">", 5))
			r.link.cut(nil)
			source.Release()

			r.Expect(follower.Wait()).To(HaveField("Failure.Reason", job.VersionNotFound))
			r.Expect(r.kubelet.seen()).To(HaveLen(1))
			journals := follower.Journals()
			for i, journal := range journals {
				r.Expect(journals[:i]).NotTo(ContainElement(journal), "a journal was reported twice")
			}
			r.leavesNothing()
		})
	}
}

func TestJobStartsOnceTheAPIServerIsBack(t *testing.T) {
	r := newRig(t, nil)
	r.link.cut(everything)
	follower := transporttest.Follow(t.Context(), r.transport(), transporttest.Inspection(nodeName))
	r.Eventually(r.link.failed).Should(BeNumerically(">", 5))
	r.link.cut(nil)
	r.Expect(follower.Wait()).To(HaveField("State", job.Succeeded))
}

func TestResultSurvivesAPodThatEndsAndIsDeletedDuringAnOutage(t *testing.T) {
	r := newRig(t, nil)
	_, source, follower := r.hold(t.Context())
	r.link.cut(everything)
	source.Release()
	r.Eventually(r.kubelet.machine.Busy).Should(BeFalse())
	r.Expect(api.Pods(pod.Namespace).DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{})).To(Succeed())
	r.link.cut(nil)
	r.Expect(follower.Wait()).To(HaveField("Failure.Reason", job.VersionNotFound))
	r.Expect(r.kubelet.seen()).To(HaveLen(2))
	r.leavesNothing()
}

func TestResultNeedsNoLog(t *testing.T) {
	r := newRig(t, nil)
	r.link.cut(logs)
	r.succeeds()
}

func TestResultIsKeptThoughThePodCannotBeRemoved(t *testing.T) {
	r := newRig(t, nil)
	r.patience = 10 * time.Second
	r.link.cut(func(request *http.Request) bool {
		return request.Method == http.MethodDelete && len(r.kubelet.seen()) > 0
	})
	r.Expect(r.inspect()).To(HaveField("State", job.Succeeded))
	r.Expect(r.link.failed()).NotTo(BeZero())

	r.Expect(pod.CleanUp(t.Context(), cluster)).To(Succeed())
	r.leavesNothing()
}

func TestEndlessOutageIsUnreachable(t *testing.T) {
	r := newRig(t, nil)
	r.patience = time.Second
	r.link.cut(everything)
	r.fails(transport.Unreachable, "no route to host")
}

func TestPodOfADeadManagerIsReplaced(t *testing.T) {
	r := newRig(t, nil)
	ctx, die := context.WithCancel(t.Context())
	defer die()
	j, source, follower := r.hold(ctx)
	r.link.cut(everything)
	die()
	r.Expect(follower.Wait()).Error().To(MatchError(context.Canceled))
	r.Expect(api.Pods("").List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", HaveLen(1)))

	r.link.cut(nil)
	source.Release()
	r.Expect(r.transport().Run(t.Context(), j, nil)).To(HaveField("Failure.Reason", job.VersionNotFound))
	r.leavesNothing()
}

func TestOnlyANodeUnderPressureGetsACriticalPod(t *testing.T) {
	r := newRig(t, func(p *corev1.Pod) *corev1.PodStatus {
		if p.Spec.PriorityClassName == "system-node-critical" {
			return nil
		}
		return &corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "The node had condition: [DiskPressure]."}
	})
	r.succeeds()
	r.Expect(r.kubelet.seen()).To(HaveLen(2))
}

func TestPullSecretsReachTheKubelet(t *testing.T) {
	const login = `{"auths":{"registry.example":{"auth":"YTpi"}}}`
	var given atomic.Value
	r := newRig(t, func(p *corev1.Pod) *corev1.PodStatus {
		for _, reference := range p.Spec.ImagePullSecrets {
			if secret, err := api.Secrets(p.Namespace).Get(t.Context(), reference.Name, metav1.GetOptions{}); err == nil {
				given.Store(string(secret.Data[corev1.DockerConfigJsonKey]))
			}
		}
		return nil
	})
	r.config.PullSecrets = [][]byte{[]byte(login)}
	r.succeeds()
	r.Expect(given.Load()).To(Equal(login))
}

func TestPodThatCannotDoItsWorkIsExplainedAndRemoved(t *testing.T) {
	waiting := func(reason, message string) *corev1.PodStatus {
		return inState(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
	}
	exited := func(code int32, message string) *corev1.PodStatus {
		return inState(corev1.PodFailed, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}})
	}
	for name, test := range map[string]struct {
		status *corev1.PodStatus
		// waits means that the status alone is no cause to give up.
		waits   bool
		reason  transport.Reason
		message string
	}{
		"image":         {waiting("ErrImagePull", "401\nUnauthorized"), false, transport.ImageUnavailable, image + " cannot be pulled: 401 Unauthorized"},
		"full node":     {&corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods", Message: "no room"}, false, transport.PodRefused, "OutOfpods: no room"},
		"agent's error": {exited(1, "disk full\n\n"+wire.Marker+"{}\n"), false, transport.DeliveryFailed, "exit code 1: disk full"},
		"no result":     {exited(0, "nonsense"), false, transport.DeliveryFailed, "without a result"},
		"always killed": {exited(137, ""), false, transport.PodRefused, "5 pods in a row"},
		"no container":  {waiting("CreateContainerError", "no runc"), true, transport.PodRefused, "no runc"},
		"no kubelet":    {&corev1.PodStatus{Phase: corev1.PodPending}, true, transport.Unreachable, "has not taken it up"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(*corev1.Pod) *corev1.PodStatus { return test.status })
			if r.patience = time.Hour; test.waits {
				r.patience = 5 * time.Second
			}
			r.fails(test.reason, test.message)
		})
	}
}

func TestUnknownNodeIsUnreachable(t *testing.T) {
	r := newRig(t, nil)
	r.config.NodeName = "w2"
	r.fails(transport.Unreachable, "no such Node")
}

func TestAdmissionMayRefuseThePod(t *testing.T) {
	r := newRig(t, nil)
	// Without the labels that the transport would give it, the cluster's default applies.
	r.createNamespace(pod.Namespace, map[string]string{pod.Label: "true"})
	r.fails(transport.PodRefused, `violates PodSecurity "restricted`)
}

func TestNamespacesOfOthersAreNeitherUsedNorDeleted(t *testing.T) {
	r := newRig(t, nil)
	r.createNamespace(pod.Namespace, nil)
	r.createNamespace("copied-labels", map[string]string{pod.Label: "true"})
	r.succeeds()
	r.Expect(r.kubelet.seen()).To(ConsistOf(HaveField("Namespace", pod.Namespace+"-2")))

	for range 2 {
		r.Expect(pod.CleanUp(t.Context(), cluster)).To(Succeed())
	}
	terminating := slices.DeleteFunc(r.namespaces(), func(n corev1.Namespace) bool { return n.DeletionTimestamp == nil })
	r.Expect(terminating).To(ConsistOf(HaveField("Name", pod.Namespace+"-2")))
}

func TestNextUpgradeDoesNotWaitForATerminatingNamespace(t *testing.T) {
	r := newRig(t, nil)
	r.succeeds()
	r.Expect(pod.CleanUp(t.Context(), cluster)).To(Succeed())
	r.succeeds()
	r.Expect(r.kubelet.seen()).To(HaveExactElements(HaveField("Namespace", pod.Namespace), HaveField("Namespace", pod.Namespace+"-2")))
}

func TestCleanUpIsNotUndoneByAJobThatIsStillFollowed(t *testing.T) {
	r := newRig(t, nil)
	_, _, follower := r.hold(t.Context())
	r.Expect(pod.CleanUp(t.Context(), cluster)).To(Succeed())
	r.Expect(follower.Wait()).Error().To(MatchError(ContainSubstring("being terminated")))
	r.Expect(r.namespaces()).To(ConsistOf(HaveField("Status.Phase", corev1.NamespaceTerminating)))
	r.leavesNothing()
}

func (r *rig) createNamespace(name string, labels map[string]string) {
	r.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	r.Expect(api.Namespaces().Create(r.t.Context(), namespace, metav1.CreateOptions{})).NotTo(BeNil())
}
