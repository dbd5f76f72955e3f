package pod_test

import (
	"context"
	"crypto/ed25519"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/transporttest"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	nodeName = "w1"
	image    = "registry.example/agent:v1"
)

// rig is a pretend worker in the cluster, which a test has to itself and leaves as it found it.
type rig struct {
	*WithT

	t        *testing.T
	kubelet  *kubelet
	link     *link
	config   pod.Config
	patience time.Duration
}

func newRig(t *testing.T, verdict func(*corev1.Pod) *corev1.PodStatus) *rig {
	t.Helper()
	r := &rig{WithT: NewWithT(t), t: t, patience: time.Minute}
	r.SetDefaultEventuallyTimeout(time.Minute)
	t.Cleanup(r.reset)

	public, _, err := ed25519.GenerateKey(nil)
	r.Expect(err).NotTo(HaveOccurred())
	key, err := ssh.NewPublicKey(public)
	r.Expect(err).NotTo(HaveOccurred())
	machine, err := pretend.Boot(pretend.Options{
		Dir: t.TempDir(), Name: nodeName, Version: "v1.33.4", AuthorizedKey: key, Speed: 10,
		Cluster: pretend.NewMemoryCluster("apiVersion: kubeadm.k8s.io/v1beta4\nkubernetesVersion: v1.34.3"),
	})
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(machine.Close)
	r.Expect(machine.WriteFile(agentOnNode, []byte("agent"))).To(Succeed())
	r.Expect(os.Chmod(machine.Path(agentOnNode), 0o700)).To(Succeed())
	r.Expect(api.Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}, metav1.CreateOptions{})).NotTo(BeNil())

	r.kubelet = &kubelet{machine: machine, verdict: verdict, logs: map[string][]byte{}}
	none, err := api.Pods("").List(t.Context(), metav1.ListOptions{})
	r.Expect(err).NotTo(HaveOccurred())
	pods, err := api.Pods("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: none.ResourceVersion})
	r.Expect(err).NotTo(HaveOccurred())
	var serving sync.WaitGroup
	serving.Go(func() { r.kubelet.serve(t.Context(), pods) })
	t.Cleanup(serving.Wait)

	r.link = &link{kubelet: r.kubelet}
	r.config = pod.Config{Cluster: rest.CopyConfig(cluster), NodeName: nodeName, Image: image}
	r.config.Cluster.Wrap(r.link.wrap)
	return r
}

// reset does the work of the controllers that the cluster lacks.
func (r *rig) reset() {
	ctx, now, all := context.Background(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}
	r.Expect(api.Nodes().DeleteCollection(ctx, now, all)).To(Succeed())
	for _, namespace := range r.namespaces() {
		r.Expect(api.Pods(namespace.Name).DeleteCollection(ctx, now, all)).To(Succeed())
		r.Expect(api.Secrets(namespace.Name).DeleteCollection(ctx, now, all)).To(Succeed())
		r.Expect(api.Namespaces().Delete(ctx, namespace.Name, now)).To(Succeed())
		terminating, err := api.Namespaces().Get(ctx, namespace.Name, metav1.GetOptions{})
		r.Expect(err).NotTo(HaveOccurred())
		terminating.Spec.Finalizers = nil
		r.Expect(api.Namespaces().Finalize(ctx, terminating, metav1.UpdateOptions{})).NotTo(BeNil())
	}
	r.Expect(r.namespaces()).To(BeEmpty())
}

// namespaces leaves out the API server's own.
func (r *rig) namespaces() []corev1.Namespace {
	list, err := api.Namespaces().List(context.Background(), metav1.ListOptions{})
	r.Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(list.Items, func(n corev1.Namespace) bool {
		return slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, n.Name)
	})
}

func (r *rig) transport() transport.Transport { return pod.NewImpatient(r.config, r.patience) }

func (r *rig) inspect() (job.Journal, error) {
	return transporttest.Follow(r.t.Context(), r.transport(), transporttest.Inspection(nodeName)).Wait()
}

// hold starts a job that runs until its source is released.
func (r *rig) hold(ctx context.Context) (job.Job, *transporttest.Source, *transporttest.Follower) {
	r.t.Helper()
	source := transporttest.NewSource(r.t, "127.0.0.1")
	j := source.Staging(nodeName)
	follower := transporttest.Follow(ctx, r.transport(), j)
	source.AwaitHeld(r.t, follower)
	return j, source, follower
}

func (r *rig) succeeds() {
	r.t.Helper()
	r.Expect(r.inspect()).To(HaveField("State", job.Succeeded))
	r.leavesNothing()
}

func (r *rig) fails(reason transport.Reason, messages ...string) {
	r.t.Helper()
	_, err := r.inspect()
	var failure *transport.Error
	r.Expect(errors.As(err, &failure)).To(BeTrue(), "got %v", err)
	r.Expect(failure.Reason).To(Equal(reason), failure.Error())
	for _, message := range append(messages, "Node "+r.config.NodeName) {
		r.Expect(failure.Error()).To(ContainSubstring(message))
	}
	r.leavesNothing()
}

func (r *rig) leavesNothing() {
	r.t.Helper()
	r.Expect(api.Pods("").List(r.t.Context(), metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
	r.Expect(api.Secrets("").List(r.t.Context(), metav1.ListOptions{})).To(HaveField("Items", BeEmpty()))
}

// link is the transport's way to the API server, and through that to the kubelet.
type link struct {
	kubelet *kubelet

	mu sync.Mutex
	// broken says which requests fail, and failures counts them.
	broken   func(*http.Request) bool
	failures int
	hangUps  []context.CancelFunc
}

func everything(*http.Request) bool   { return true }
func logs(request *http.Request) bool { return path.Base(request.URL.Path) == "log" }

// cut ends every open request, and fails those that match from now on. Nil mends the link.
func (l *link) cut(broken func(*http.Request) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, hangUp := range l.hangUps {
		hangUp()
	}
	l.broken, l.failures, l.hangUps = broken, 0, nil
}

func (l *link) failed() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failures
}

func (l *link) admit(request *http.Request) (*http.Request, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken != nil && l.broken(request) {
		l.failures++
		return nil, errors.New("no route to host")
	}
	ctx, hangUp := context.WithCancel(request.Context())
	l.hangUps = append(l.hangUps, hangUp)
	return request.WithContext(ctx), nil
}

func (l *link) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		request, err := l.admit(request)
		if err != nil {
			return nil, err
		}
		if !logs(request) {
			return next.RoundTrip(request)
		}
		// The path is /api/v1/namespaces/<namespace>/pods/<name>/log.
		elements := strings.Split(request.URL.Path, "/")
		namespace, name := elements[4], elements[6]
		if _, err := api.Pods(namespace).Get(request.Context(), name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
		log := l.kubelet.openLog(request.Context(), name, request.URL.Query().Has("follow"))
		return &http.Response{StatusCode: http.StatusOK, Body: log, Request: request}, nil
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
