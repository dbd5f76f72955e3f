package hookrun

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/jobrunner"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// rig is one HookRun in a world with a pretend clock.
type rig struct {
	*WithT
	ctx                  context.Context
	management, workload client.Client
	node                 *node
	reconciler           *Reconciler
	events               *events.FakeRecorder
	stopManager          context.CancelFunc

	// statusErr fails writes of the HookRun's status, and workloadErr reads of the workload cluster.
	statusErr, workloadErr error
}

var request = ctrl.Request{NamespacedName: client.ObjectKey{Namespace: "ns", Name: "run"}}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }

func withRig(t *testing.T, hook inplacev1.Hook, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{WithT: NewWithT(t), ctx: ctrl.LoggerInto(t.Context(), logr.Discard()), node: &node{ended: map[string]job.Journal{}}, events: events.NewFakeRecorder(100)}
		scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(corev1.AddToScheme, batchv1.AddToScheme, clusterv1.AddToScheme, inplacev1.AddToScheme)
		r.must(kinds.AddToScheme(scheme))

		hook.Name, hook.Point = "quiesce", inplacev1.BeforeMachine
		secret := &corev1.Secret{ObjectMeta: named("login"), Data: map[string][]byte{"password": []byte("pretend")}}
		secret.Labels = map[string]string{inplacev1.CredentialsLabel: "true"}
		r.management = fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&inplacev1.HookRun{}).WithObjects(
			secret, &clusterv1.Cluster{ObjectMeta: named("prod")},
			&clusterv1.Machine{ObjectMeta: named("m1"), Spec: clusterv1.MachineSpec{ClusterName: "prod"}, Status: clusterv1.MachineStatus{
				NodeRef: clusterv1.MachineNodeReference{Name: "w1"}, Addresses: []clusterv1.MachineAddress{{Type: clusterv1.MachineInternalIP, Address: "192.0.2.1"}},
			}},
			&inplacev1.UpgradePolicy{ObjectMeta: named("policy"), Spec: inplacev1.UpgradePolicySpec{Access: inplacev1.Access{SSH: &inplacev1.SSHAccess{SecretName: "login"}}}},
			&inplacev1.PinnedPolicy{ObjectMeta: named("up"), Spec: inplacev1.PinnedPolicySpec{Policy: "ns/policy", Hooks: []inplacev1.Hook{hook}}},
		).WithInterceptorFuncs(interceptor.Funcs{
			SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
				if r.statusErr != nil {
					return r.statusErr
				}
				return c.Status().Update(ctx, object)
			},
		}).Build()
		r.workload = fake.NewClientBuilder().WithScheme(scheme).
			WithIndex(&corev1.Node{}, "spec.unschedulable", func(client.Object) []string { return []string{"false"} }).
			WithIndex(&corev1.Event{}, "involvedObject.uid", func(client.Object) []string { return []string{""} }).
			WithInterceptorFuncs(interceptor.Funcs{
				Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
					if r.workloadErr != nil {
						return r.workloadErr
					}
					return c.Get(ctx, key, object)
				},
			}).Build()
		r.createRun(nil)
		r.restartManager()
		test(r)
	})
}

func (r *rig) must(err error) { r.ExpectWithOffset(1, err).NotTo(HaveOccurred()) }

func (r *rig) createRun(annotations map[string]string) {
	run := &inplacev1.HookRun{ObjectMeta: named("run"), Spec: inplacev1.HookRunSpec{
		ClusterName: "prod", UpgradeName: "up", Hook: "quiesce", Point: inplacev1.BeforeMachine,
		Pool: "MachineDeployment/md", Role: "Worker", MachineName: "m1", RunsOn: "m1", From: "v1.33.4", To: "v1.34.3",
	}}
	run.UID, run.CreationTimestamp, run.Annotations = uuid.NewUUID(), metav1.Now(), annotations
	r.must(r.management.Create(r.ctx, run))
}

func (r *rig) restartManager() {
	if r.stopManager != nil {
		r.stopManager()
	}
	var ctx context.Context
	ctx, r.stopManager = context.WithCancel(r.ctx)
	workloads := workload.NewConnector(r.management, connection{client: r.workload})
	r.reconciler = &Reconciler{
		Client: r.management, Workloads: workloads, runner: jobrunner.New(), watcher: workloads.NewWatcher(), events: r.events,
		Policies: &policy.Resolver{Client: r.management, SSH: func(ssh.Config) transport.Transport { return r.node }},
	}
	queue := &controllertest.Queue{TypedInterface: workqueue.NewTyped[ctrl.Request]()}
	r.must(r.reconciler.runner.Start(ctx, queue))
	r.must(r.reconciler.watcher.Start(ctx, queue))
}

// work reconciles as often as a hook takes that nothing holds up, after some time has passed. It returns the last error.
func (r *rig) work(after time.Duration) (err error) {
	time.Sleep(after)
	for range 3 {
		_, err = r.reconciler.Reconcile(r.ctx, request)
		synctest.Wait()
	}
	return err
}

// run returns nil once the HookRun is gone.
func (r *rig) run() *inplacev1.HookRun {
	run, err := find[inplacev1.HookRun](r.ctx, r.management, "ns", "run")
	r.must(err)
	return run
}

// expect lets time pass and the manager work, and then checks the HookRun.
func (r *rig) expect(after time.Duration, phase inplacev1.HookRunPhase, reason string, texts ...string) outcome.Outcome {
	r.ExpectWithOffset(1, r.work(after)).To(Succeed())
	shown := outcome.Of(r.run())
	r.ExpectWithOffset(1, string(r.run().Status.Phase)+" "+shown.Reason).To(Equal(string(phase)+" "+reason), shown.Message)
	for _, text := range texts {
		r.ExpectWithOffset(1, shown.Message).To(ContainSubstring(text))
	}
	return shown
}

func edit[T client.Object](r *rig, object T, change func(T)) {
	r.must(r.management.Get(r.ctx, client.ObjectKeyFromObject(object), object))
	change(object)
	r.must(r.management.Update(r.ctx, object))
}

// node runs each ID once, as the agent does.
type node struct {
	mu     sync.Mutex
	answer answer
	ran    []job.Job
	ended  map[string]job.Journal
}

// answer is how a node deals with a job that it does not know. The zero value lets it succeed.
type answer struct {
	err              error
	refusal, failure *job.Failure
	log              []string
	hangs            bool
}

func (n *node) answers(a answer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.answer = a
}

func (n *node) Run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	journal, err := n.take(j)
	if journal.State != job.Running {
		return journal, err
	}
	progress(journal)
	<-ctx.Done()
	return job.Journal{}, ctx.Err()
}

func (n *node) take(j job.Job) (job.Journal, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	journal, known := n.ended[j.ID]
	switch a := n.answer; {
	case a.err != nil, known:
		return journal, a.err
	case a.refusal != nil:
		return job.Journal{State: job.Failed, Failure: a.refusal}, nil
	case a.hangs:
		return job.Journal{State: job.Running}, nil
	case a.failure != nil:
		journal = job.Journal{State: job.Failed, Failure: a.failure, Log: a.log, Steps: []job.Step{{Name: "RunScript"}}}
	default:
		journal = job.Journal{State: job.Succeeded, Log: a.log}
	}
	n.ran, n.ended[j.ID] = append(n.ran, j), journal
	return journal, j.Validate()
}

// connection stands in for the ClusterCache. Every pod has the same log, and watches never get under way.
type connection struct {
	clustercache.ClusterCache
	client client.Client
}

func (c connection) GetUncachedClient(context.Context, client.ObjectKey) (client.Client, error) {
	return c.client, nil
}

func (c connection) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	return &rest.Config{Host: "workload.invalid", Transport: c}, nil
}

func (connection) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, "/log") {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("first\nlast\a\n"))}, nil
	}
	<-request.Context().Done()
	return nil, request.Context().Err()
}
