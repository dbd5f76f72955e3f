// The manager upgrades Cluster API's kubeadm clusters in place.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/klog/v2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/remote"
	"sigs.k8s.io/cluster-api/util/flags"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/clusterupgrade"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/machineupgrade"
	"github.com/cluster-api-inplace/cluster-api-inplace/controllers/request"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport/ssh"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// Our own kinds.
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=clusterupgrades;machineupgrades,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=clusterupgrades/status;machineupgrades/status,verbs=update
// +kubebuilder:rbac:groups=inplace.cluster.x-k8s.io,resources=upgradepolicies;releasecatalogs,verbs=list;watch
//
// The hold and the hand-back. The manager can neither create nor delete any of Cluster API's objects.
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines;machinesets;machinedeployments,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=kubeadmcontrolplanes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=kubeadmconfigs,verbs=list;patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinepools;machinedrainrules,verbs=list
//
// The annotation on any provider's cluster, and the machines and templates that KCP's up-to-date check reads.
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get
//
// Credentials, kubeconfigs and etcd CAs, each read by name and never cached.
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get
//
// Events, the diagnostics endpoint's authorisation, and leader election.
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=capi-inplace-system,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups="",namespace=capi-inplace-system,resources=events,verbs=create;patch

const name = "capi-inplace-manager"

type options struct {
	leaderElect                               bool
	leaderElectNamespace                      string
	leaseDuration, renewDeadline, retryPeriod time.Duration

	namespace, watchFilter string
	syncPeriod             time.Duration
	concurrency            int
	qps                    float32
	burst                  int

	healthAddr, profilerAddress string
	contentionProfiling         bool

	agentDir, agentImage               string
	policyNamespace                    string
	allowedSources, versionAnnotations []string

	version bool

	manager flags.ManagerOptions
	logs    *logs.Options
}

func parseFlags() *options {
	o, fs := &options{logs: logs.NewOptions()}, pflag.CommandLine
	o.logs.Verbosity = 2

	fs.BoolVar(&o.leaderElect, "leader-elect", false, "Elect a leader, so that only one manager is active.")
	fs.StringVar(&o.leaderElectNamespace, "leader-elect-namespace", "", "Namespace of the leader's Lease. The default is the pod's.")
	fs.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long a standby waits before it takes over.")
	fs.DurationVar(&o.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its Lease before it exits.")
	fs.DurationVar(&o.retryPeriod, "leader-elect-retry-period", 2*time.Second, "Time between attempts to take or renew the Lease.")
	fs.StringVar(&o.namespace, "namespace", "", "Work only in this namespace.")
	fs.StringVar(&o.watchFilter, "watch-filter", "", "Work only on Clusters whose label "+clusterv1.WatchLabel+" has this value.")
	fs.DurationVar(&o.syncPeriod, "sync-period", 10*time.Minute, "Interval at which the caches resync.")
	fs.IntVar(&o.concurrency, "concurrency", 10, "Number of objects that each controller reconciles at once.")
	fs.Float32Var(&o.qps, "kube-api-qps", 100, "Requests a second to the management cluster.")
	fs.IntVar(&o.burst, "kube-api-burst", 200, "Burst of requests to the management cluster.")
	fs.StringVar(&o.healthAddr, "health-addr", ":9440", "Address of /healthz and /readyz.")
	fs.StringVar(&o.profilerAddress, "profiler-address", "", "Address of an unauthenticated pprof endpoint, such as localhost:6060.")
	fs.BoolVar(&o.contentionProfiling, "contention-profiling", false, "Profile blocking.")
	fs.StringVar(&o.agentDir, "agent-dir", "", "Directory that holds inplace-agent. The default is the manager's own.")
	fs.StringVar(&o.agentImage, "agent-image", "", "Image of the pod that delivers the agent, unless a policy names another. The default is the manager's own.")
	fs.StringVar(&o.policyNamespace, "policy-namespace", os.Getenv("POD_NAMESPACE"), "Namespace whose UpgradePolicies and ReleaseCatalogs serve every Cluster.")
	fs.StringSliceVar(&o.allowedSources, "allowed-sources", []string{policy.OfficialSource, "https://cdn.dl.k8s.io/release"},
		"URL prefixes from which the manager itself may read version lists, redirects included. Nodes are not bound by it.")
	fs.StringSliceVar(&o.versionAnnotations, "version-annotations", nil, "Further annotations that request an upgrade, as "+inplacev1.VersionAnnotation+" does.")
	fs.BoolVar(&o.version, "version", false, "Print the version and exit.")
	flags.AddManagerOptions(fs, &o.manager)
	logsv1.AddFlags(o.logs, fs)

	fs.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	fs.AddGoFlagSet(flag.CommandLine)
	pflag.Parse()
	return o
}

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
		corev1.AddToScheme, appsv1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme,
		clusterv1.AddToScheme, controlplanev1.AddToScheme, bootstrapv1.AddToScheme, inplacev1.AddToScheme,
	)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, errors.Wrap(err, "finding the management cluster")
	}
	config.QPS, config.Burst, config.UserAgent = o.qps, o.burst, remote.DefaultClusterAPIUserAgent(name)

	_, metrics, err := flags.GetManagerOptions(o.manager)
	if err != nil {
		return nil, err
	}
	caches := cache.Options{SyncPeriod: &o.syncPeriod, DefaultTransform: cache.TransformStripManagedFields()}
	if o.namespace != "" {
		caches.DefaultNamespaces = map[string]cache.Config{o.namespace: {}}
	}

	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                  scheme,
		Cache:                   caches,
		Metrics:                 *metrics,
		HealthProbeBindAddress:  o.healthAddr,
		PprofBindAddress:        o.profilerAddress,
		LeaderElection:          o.leaderElect,
		LeaderElectionID:        name,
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
	} {
		if err := reconciler.SetupWithManager(mgr, each()); err != nil {
			return err
		}
	}
	return nil
}
