// The manager upgrades Cluster API's kubeadm clusters in place.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"time"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/klog/v2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/controllers/remote"
	"sigs.k8s.io/cluster-api/util/flags"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/autoupdate"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/clusterupgrade"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/credentials"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/hookrun"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/inspection"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/latejoiner"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/machineupgrade"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/releasecatalog"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/request"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/upgradepolicy"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/upkeep"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/index"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/metrics"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

const name = "capi-inplace-manager"

func main() {
	if err := run(ctrl.SetupSignalHandler(), parseFlags()); err != nil {
		klog.Background().Error(err, "The manager has stopped")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
}

func run(ctx context.Context, o *options) error {
	if o.version {
		_, err := fmt.Println(build.Version())
		return err
	}
	if err := logsv1.ValidateAndApply(o.logs, nil); err != nil {
		return errors.Wrap(err, "setting up logging")
	}
	ctrl.SetLogger(klog.Background())
	if o.contentionProfiling {
		goruntime.SetBlockProfileRate(1)
	}
	if o.agentDir == "" {
		self, err := os.Executable()
		if err != nil {
			return errors.Wrap(err, "finding the agent's directory; set --agent-dir")
		}
		o.agentDir = filepath.Dir(self)
	}

	mgr, err := newManager(o)
	if err != nil {
		return err
	}
	warnings, err := capi.CheckCompatibility(ctx, mgr.GetAPIReader())
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		mgr.GetLogger().Info("Warning: " + warning)
	}
	if o.agentImage == "" {
		if o.agentImage, err = ownImage(ctx, mgr.GetAPIReader()); err != nil {
			return err
		}
	}
	if err := addControllers(ctx, mgr, o); err != nil {
		return err
	}
	mgr.GetLogger().Info("Starting the manager", "version", build.Version(), "agentImage", o.agentImage)
	return mgr.Start(ctx)
}

func newManager(o *options) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		admissionv1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1.AddToScheme, controlplanev1.AddToScheme, bootstrapv1.AddToScheme, runtimev1.AddToScheme, clusterctlv1.AddToScheme, inplacev1.AddToScheme,
	)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, errors.Wrap(err, "finding the management cluster")
	}
	config.QPS, config.Burst, config.UserAgent = o.qps, o.burst, remote.DefaultClusterAPIUserAgent(name)
	config.DisableCompression = true // The API server is near, and would compress every list of a large cluster.

	_, diagnostics, err := flags.GetManagerOptions(o.manager)
	if err != nil {
		return nil, err
	}

	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                  scheme,
		Cache:                   cacheOptions(o),
		Metrics:                 *diagnostics,
		HealthProbeBindAddress:  o.healthAddr,
		PprofBindAddress:        o.profilerAddress,
		LeaderElection:          o.leaderElect,
		LeaderElectionID:        o.leaseName,
		LeaderElectionNamespace: o.leaderElectNamespace,
		LeaseDuration:           &o.leaseDuration,
		RenewDeadline:           &o.renewDeadline,
		RetryPeriod:             &o.retryPeriod,
	})
	if err != nil {
		return nil, errors.Wrap(err, "creating the manager")
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return nil, err
	}
	return mgr, mgr.AddReadyzCheck("ping", healthz.Ping)
}

func addControllers(ctx context.Context, mgr ctrl.Manager, o *options) error {
	live, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return errors.Wrap(err, "creating a client")
	}
	// The default back-off grows to a quarter of an hour, which a held Cluster should not have to sit out.
	each := func() controller.Options {
		return controller.Options{
			MaxConcurrentReconciles: o.concurrency,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 30*time.Second),
		}
	}

	if err := index.Setup(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	connections, err := workload.SetupCache(ctx, mgr, live, o.watchFilter, each())
	if err != nil {
		return err
	}
	workloads := workload.NewConnector(live, connections)
	lists, err := source.NewLists(o.allowedSources)
	if err != nil {
		return errors.Wrap(err, "--allowed-sources")
	}
	for _, annotation := range o.versionAnnotations {
		if problems := validation.IsQualifiedName(annotation); len(problems) > 0 {
			return errors.Errorf("--version-annotations: %q is not the name of an annotation: %s", annotation, problems[0])
		}
	}
	pool := ssh.NewPool()
	policies := &policy.Resolver{
		Client: live, Workloads: workloads, Lists: lists, Namespace: o.policyNamespace, AgentImage: o.agentImage,
		SSH: func(config ssh.Config) transport.Transport {
			config.Agents, config.Pool = transport.Agents(o.agentDir), pool
			return ssh.New(config)
		},
	}
	for _, reconciler := range []interface {
		SetupWithManager(ctrl.Manager, controller.Options) error
	}{
		&request.Reconciler{Client: live, WatchFilter: o.watchFilter, VersionAnnotations: o.versionAnnotations},
		&clusterupgrade.Reconciler{Client: live, Workloads: workloads, Policies: policies, WatchFilter: o.watchFilter, VersionAnnotations: o.versionAnnotations},
		&machineupgrade.Reconciler{Client: live, Workloads: workloads, Policies: policies, WatchFilter: o.watchFilter},
		&hookrun.Reconciler{Client: live, Workloads: workloads, Policies: policies, WatchFilter: o.watchFilter},
		&latejoiner.Reconciler{Client: live, WatchFilter: o.watchFilter},
		&inspection.Reconciler{Client: live, Workloads: workloads, Policies: policies, WatchFilter: o.watchFilter},
		&upkeep.Reconciler{Client: live, Policies: policies, WatchFilter: o.watchFilter},
		&credentials.Reconciler{Client: live, Policies: policies, WatchFilter: o.watchFilter},
		&upgradepolicy.Reconciler{Client: mgr.GetClient()},
		&releasecatalog.Reconciler{Client: mgr.GetClient(), Namespace: o.namespace},
		&autoupdate.Reconciler{
			Client: live, Policies: policies, Limit: o.maxAutomaticUpdates, Namespace: o.namespace, WatchFilter: o.watchFilter, VersionAnnotations: o.versionAnnotations,
		},
	} {
		if err := reconciler.SetupWithManager(mgr, each()); err != nil {
			return err
		}
	}
	if err := metrics.Setup(mgr, policies, o.watchFilter); err != nil {
		return err
	}
	return addExtension(mgr, o, each(), live, workloads, policies)
}
