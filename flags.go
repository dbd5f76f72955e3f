package main

import (
	"flag"
	"os"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	logsv1 "k8s.io/component-base/logs/api/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/flags"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
)

type options struct {
	leaderElect                               bool
	leaderElectNamespace, leaseName           string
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

	maxAutomaticUpdates uint

	version bool

	extension extensionOptions

	manager flags.ManagerOptions
	logs    *logs.Options
}

func parseFlags() *options {
	o, fs := &options{logs: logs.NewOptions()}, pflag.CommandLine
	o.logs.Verbosity = 2

	fs.BoolVar(&o.leaderElect, "leader-elect", false, "Elect a leader, so that only one manager is active.")
	fs.StringVar(&o.leaderElectNamespace, "leader-elect-namespace", "", "Namespace of the leader's Lease. The default is the pod's.")
	fs.StringVar(&o.leaseName, "leader-elect-resource-name", name, "Name of the leader's Lease. Managers that work on different Clusters need different ones.")
	fs.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long a standby waits before it takes over.")
	fs.DurationVar(&o.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its Lease before it exits.")
	fs.DurationVar(&o.retryPeriod, "leader-elect-retry-period", 2*time.Second, "Time between attempts to take or renew the Lease.")
	fs.StringVar(&o.namespace, "namespace", "", "Work only in this namespace.")
	fs.StringVar(&o.watchFilter, "watch-filter", "", "Work only on Clusters whose label "+clusterv1.WatchLabel+" has this value.")
	fs.DurationVar(&o.syncPeriod, "sync-period", 10*time.Minute, "Interval at which the caches resync.")
	fs.IntVar(&o.concurrency, "concurrency", 10, "Number of objects that each controller reconciles at once, apart from those that wait for a workload cluster.")
	fs.Float32Var(&o.qps, "kube-api-qps", 200, "Requests a second to the management cluster.")
	fs.IntVar(&o.burst, "kube-api-burst", 400, "Burst of requests to the management cluster.")
	fs.StringVar(&o.healthAddr, "health-addr", ":9440", "Address of /healthz and /readyz.")
	fs.StringVar(&o.profilerAddress, "profiler-address", "", "Address of an unauthenticated pprof endpoint, such as localhost:6060.")
	fs.BoolVar(&o.contentionProfiling, "contention-profiling", false, "Profile blocking.")
	fs.StringVar(&o.agentDir, "agent-dir", "", "Directory that holds inplace-agent. The default is the manager's own.")
	fs.StringVar(&o.agentImage, "agent-image", "", "Image of the pod that delivers the agent, unless a policy names another. The default is the manager's own.")
	fs.StringVar(&o.policyNamespace, "policy-namespace", os.Getenv("POD_NAMESPACE"), "Namespace whose UpgradePolicies and ReleaseCatalogs serve every Cluster.")
	fs.StringSliceVar(&o.allowedSources, "allowed-sources", []string{policy.OfficialSource, "https://cdn.dl.k8s.io/release"},
		"URL prefixes from which the manager itself may read version lists, redirects included. Nodes are not bound by it.")
	fs.StringSliceVar(&o.versionAnnotations, "version-annotations", nil, "Further annotations that request an upgrade, as "+inplacev1.VersionAnnotation+" does.")
	fs.UintVar(&o.maxAutomaticUpdates, "max-automatic-updates", 5, "Number of Clusters that update rules may upgrade at once. With 0, they start none.")
	fs.BoolVar(&o.version, "version", false, "Print the version and exit.")
	o.extension.addFlags(fs)
	flags.AddManagerOptions(fs, &o.manager)
	logsv1.AddFlags(o.logs, fs)

	fs.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	fs.AddGoFlagSet(flag.CommandLine)
	pflag.Parse()
	return o
}
