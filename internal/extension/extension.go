// Package extension is a Runtime Extension for Cluster API's own in-place hooks. CanUpdateMachine and
// CanUpdateMachineSet say which changes we take on (canupdate.go). Each call of UpdateMachine takes a MachineUpgrade
// one goal further (update.go), and a controller clears up when the calls cease (sweeper.go).
//
// Anyone who reaches the port may send a request, so a request only says where to look. What is done follows from
// the live objects. Nothing is remembered between calls, and every replica may answer any of them.
package extension

import (
	"context"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimecatalog "sigs.k8s.io/cluster-api/api/runtime/catalog"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/exp/runtime/server"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/pod"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

const (
	// hookTimeout is the longest that Cluster API allows. workTimeout leaves time to say what took so long.
	hookTimeout = 30 * time.Second
	workTimeout = 25 * time.Second
)

// Extension answers the hooks.
type Extension struct {
	// Client must read from the API server and not from a cache.
	Client    client.Client
	Workloads *workload.Connector
	Policies  *policy.Resolver

	// Namespace and WatchFilter, if set, limit the Clusters that this manager is responsible for.
	Namespace, WatchFilter string

	events events.EventRecorder
}

// SetupWithManager adds the server, which runs on every replica, and the sweeper, which runs on the leader.
func (e *Extension) SetupWithManager(mgr ctrl.Manager, serving server.Options, options controller.Options) error {
	e.events = mgr.GetEventRecorder("inplace.cluster.x-k8s.io/extension")
	hooks, err := e.newServer(serving)
	if err != nil {
		return errors.Wrap(err, "setting up the Runtime Extension")
	}
	if err := mgr.Add(hooks); err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("extension", hooks.StartedChecker()); err != nil {
		return err
	}
	return (&sweeper{client: e.Client, watchFilter: e.WatchFilter, cleanWorkload: e.cleanWorkload}).setupWithManager(mgr, options)
}

func (e *Extension) cleanWorkload(ctx context.Context, cluster *clusterv1.Cluster) error {
	connection, err := e.Workloads.Connect(ctx, cluster)
	if err != nil {
		return err
	}
	return pod.CleanUp(ctx, connection.Config())
}

func (e *Extension) newServer(options server.Options) (*server.Server, error) {
	options.Catalog = runtimecatalog.New()
	if err := runtimehooksv1.AddToCatalog(options.Catalog); err != nil {
		return nil, err
	}
	hooks, err := server.New(options)
	if err != nil {
		return nil, err
	}
	for _, handler := range []server.ExtensionHandler{
		{Name: "can-update-machine", Hook: runtimehooksv1.CanUpdateMachine, HandlerFunc: serve(e.canUpdateMachine)},
		{Name: "can-update-machine-set", Hook: runtimehooksv1.CanUpdateMachineSet, HandlerFunc: serve(e.canUpdateMachineSet)},
		{Name: "update-machine", Hook: runtimehooksv1.UpdateMachine, HandlerFunc: serve(e.updateMachine)},
	} {
		// To ignore a failed call would be to replace a Machine, or to call one updated that is not.
		handler.FailurePolicy, handler.TimeoutSeconds = new(runtimehooksv1.FailurePolicyFail), new(int32(hookTimeout.Seconds()))
		if err := hooks.AddExtensionHandler(handler); err != nil {
			return nil, err
		}
	}
	return hooks, nil
}

// serve turns a hook's error into a failure, after which Cluster API changes nothing and asks again.
func serve[Request any, Response runtimehooksv1.ResponseObject](hook func(context.Context, Request, Response) error) func(context.Context, Request, Response) {
	return func(ctx context.Context, request Request, response Response) {
		ctx, cancel := context.WithTimeout(ctx, workTimeout)
		defer cancel()
		response.SetStatus(runtimehooksv1.ResponseStatusSuccess)
		if err := hook(ctx, request, response); err != nil {
			response.SetStatus(runtimehooksv1.ResponseStatusFailure)
			response.SetMessage(outcome.OneLine(err.Error()))
			ctrl.LoggerFrom(ctx).Info("Refusing a hook's request", "reason", response.GetMessage())
		}
	}
}

// lookUp reads the live object that a field of the request names.
func (e *Extension) lookUp(ctx context.Context, field string, named, live client.Object) error {
	key := client.ObjectKeyFromObject(named)
	if len(validation.IsDNS1123Label(key.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return malformed(field, errors.Errorf("%q is not an object's namespace and name", key))
	}
	return errors.Wrapf(e.Client.Get(ctx, key, live), "reading %s, which the request names", capi.ID(named))
}

func (e *Extension) readCluster(ctx context.Context, namespace, name string) (*clusterv1.Cluster, error) {
	cluster := &clusterv1.Cluster{}
	return cluster, errors.Wrapf(e.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, cluster), "reading Cluster/%s", name)
}

func (e *Extension) responsibleFor(cluster *clusterv1.Cluster) bool {
	return capi.Watched(cluster, e.WatchFilter) && (e.Namespace == "" || e.Namespace == cluster.Namespace)
}

func malformed(field string, cause error) error {
	return errors.Errorf("the request is malformed at %s: %v. Only Cluster API should call this hook", field, cause)
}
