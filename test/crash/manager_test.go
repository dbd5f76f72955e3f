package crash

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing/synctest"

	"github.com/go-logr/logr"
	"github.com/pkg/errors"
	gossh "golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/clusterupgrade"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/hookrun"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/machineupgrade"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/request"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// manager is the shipped reconcilers with all that they remember. They do nothing but when work is called, and
// all their requests are made on the caller's goroutine, so the same world always leads to the same writes.
type manager struct {
	ctx   context.Context
	stop  context.CancelFunc
	world *world
	wire  wire

	requests, clusterUpgrades, machineUpgrades, hookRuns reconcile.Reconciler

	// comesTo, if set, is asked before each object whether to reconcile it this time.
	comesTo func(client.Object) bool

	// dialled has the calls that the manager has just begun, and calls those that it is still in.
	dialled chan *call
	calls   []*call

	// setBack is true once a call has failed, which a manager remembers for a while.
	setBack bool
}

func startManager(ctx context.Context, w *world, over wire) *manager {
	m := &manager{world: w, wire: over, dialled: make(chan *call, 1)}
	m.ctx, m.stop = context.WithCancel(ctrl.LoggerInto(ctx, logr.Discard()))

	live := apiClient{store: w.management, wire: over, admit: w.guard}
	workloads := workload.NewConnector(live, connection{client: apiClient{store: w.workload, wire: over}})
	policies := &policy.Resolver{Client: live, Workloads: workloads, SSH: func(config ssh.Config) transport.Transport {
		return &call{manager: m, config: config}
	}}
	setUp := func(r interface {
		reconcile.Reconciler
		SetupWithManager(ctrl.Manager, controller.Options) error
	}) reconcile.Reconciler {
		must(r.SetupWithManager(idleManager{ctx: m.ctx, client: live}, controller.Options{
			NewQueue: func(string, workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
				return &controllertest.Queue{TypedInterface: workqueue.NewTyped[ctrl.Request]()}
			},
		}))
		return r
	}
	m.requests = setUp(&request.Reconciler{Client: live})
	m.clusterUpgrades = setUp(&clusterupgrade.Reconciler{Clock: w, Client: live, Workloads: workloads, Policies: policies})
	m.machineUpgrades = setUp(&machineupgrade.Reconciler{Client: live, Workloads: workloads, Policies: policies})
	m.hookRuns = setUp(&hookrun.Reconciler{Client: live, Workloads: workloads, Policies: policies})
	return m
}

// work hears from the nodes and reconciles every object. It returns the last error of a reconciler.
func (m *manager) work() (last error) {
	reconcileEach := func(kind string, r reconcile.Reconciler) {
		for _, object := range m.world.management.list(kind) {
			for again := m.comesTo == nil || m.comesTo(object); again; {
				result, err := r.Reconcile(m.ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(object)})
				if again = kind == "MachineUpgrade" && result.RequeueAfter == outcome.AtOnce; err != nil {
					last = err
				}
				if synctest.Wait(); len(m.dialled) > 0 {
					m.calls = append(m.calls, <-m.dialled)
				}
			}
		}
	}
	m.answerCalls()
	reconcileEach("Cluster", m.requests)
	reconcileEach("MachineUpgrade", m.machineUpgrades)
	reconcileEach("HookRun", m.hookRuns)
	m.answerCalls()
	reconcileEach("ClusterUpgrade", m.clusterUpgrades)
	return last
}

func (m *manager) answerCalls() {
	calls := m.calls
	m.calls = nil
	for _, c := range calls {
		if c.ctx.Err() != nil {
			continue
		}
		if c.journal, c.err = c.ask(); c.err == nil && c.journal.State == job.Running {
			c.progress(c.journal)
			m.calls = append(m.calls, c)
			continue
		}
		if c.err != nil {
			c.err, m.setBack = &transport.Error{Reason: transport.Unreachable, Err: c.err}, true
		}
		close(c.answered)
	}
	synctest.Wait()
}

// call stands in for the SSH transport, for one job.
type call struct {
	manager *manager
	config  ssh.Config

	ctx       context.Context
	job       job.Job
	progress  func(job.Journal)
	delivered bool

	answered chan struct{}
	journal  job.Journal
	err      error
}

var hostKey = value(gossh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)))

func (c *call) Run(ctx context.Context, j job.Job, progress func(job.Journal)) (job.Journal, error) {
	c.ctx, c.job, c.progress, c.answered = ctx, j, progress, make(chan struct{})
	c.manager.dialled <- c
	select {
	case <-c.answered:
		return c.journal, c.err
	case <-ctx.Done():
		return job.Journal{}, ctx.Err()
	}
}

func (c *call) ask() (job.Journal, error) {
	w := c.manager.world
	if w.nodes[c.job.NodeName].dead {
		return job.Journal{}, errors.New("no route to host")
	}
	if !c.delivered {
		if len(c.config.Host.HostKeys) == 0 {
			if err := c.config.Pin(c.ctx, hostKey); err != nil {
				return job.Journal{}, err
			}
		}
		what := fmt.Sprintf("deliver %s job %s to %s", c.job.Kind, c.job.ID, c.job.NodeName)
		if err := c.manager.wire(what, func() error { w.deliver(c.job); return nil }); err != nil {
			return job.Journal{}, err
		}
		c.delivered = true
	}
	journal, _ := w.journal(c.job)
	return journal, nil
}

// connection stands in for the ClusterCache.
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

// RoundTrip takes the requests that are made without the client. It answers the search for what the pod transport
// has left, and has no metrics. Watches never get under way.
func (connection) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.Contains(request.Header.Get("Accept"), "PartialObjectMetadataList") {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	if request.Method == http.MethodGet && request.URL.Path == "/metrics" {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}
	if request.Method != http.MethodGet || request.URL.Path != "/api/v1/namespaces" {
		panic(fmt.Sprintf("%s %s would pass unseen", request.Method, request.URL))
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(`{"apiVersion": "v1", "kind": "NamespaceList"}`)),
	}, nil
}

// idleManager stands in for controller-runtime's. It starts a controller's sources and never its workers.
type idleManager struct {
	ctrl.Manager
	ctx    context.Context
	client client.Client
}

func (m idleManager) Add(r ctrlmanager.Runnable) error {
	return r.(interface{ Warmup(context.Context) error }).Warmup(m.ctx)
}

func (idleManager) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: new(true), EnableWarmup: new(true)}
}

func (m idleManager) GetClient() client.Client                   { return m.client }
func (idleManager) GetCache() cache.Cache                        { return silentCache{} }
func (idleManager) GetScheme() *runtime.Scheme                   { return scheme }
func (idleManager) GetRESTMapper() meta.RESTMapper               { return mapper }
func (idleManager) GetLogger() logr.Logger                       { return logr.Discard() }
func (idleManager) GetEventRecorder(string) events.EventRecorder { return &events.FakeRecorder{} }

// silentCache has watches that never fire.
type silentCache struct{ cache.Cache }

func (silentCache) WaitForCacheSync(context.Context) bool { return true }

func (silentCache) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return controllertest.NewFakeInformer(controllertest.Synced), nil
}
