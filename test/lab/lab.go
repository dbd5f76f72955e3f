// Package lab runs Cluster API's real controllers, and the manager under its shipped RBAC, over real or
// simulated nodes. A lab lives in a sandbox (see package sandbox) and ends with the process that started it.
//
// A test package starts one with Main, and a program with Run.
package lab

import (
	"context"
	"io"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/pkg/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/mirror"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sandbox"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/watchproxy"
)

// The versions that the demo and the routine tests upgrade between.
const (
	OldVersion = "v1.33.4"
	NewVersion = "v1.34.3"
)

// OlderClusterAPI is the version of Cluster API that is tested besides the one in go.mod.
const OlderClusterAPI = "v1.13.6"

// EtcdVersion is that of the management cluster's etcd.
const EtcdVersion = "v3.6.5"

const (
	startTimeout = 5 * time.Minute
	pollInterval = 500 * time.Millisecond
)

// Options say what kind of lab to start.
type Options struct {
	// Simulated swaps the real nodes, which need root, for simulated ones.
	Simulated bool
	// Versions are those that real nodes can boot or be upgraded to. The default is OldVersion and NewVersion.
	// Simulated nodes run any version.
	Versions []string
	// WithoutManager leaves the project's manager out, for tests of the lab or of Cluster API alone.
	WithoutManager bool
	// OnlyKinds installs the kinds of Cluster API and of the provider without their controllers and webhooks, and
	// runs no garbage collector. CreateCluster does not work then: the test brings stand-ins.
	OnlyKinds bool
	// ManagerFlags returns further flags for that manager.
	ManagerFlags func(Dir) []string
	// OlderClusterAPI runs that version of Cluster API.
	OlderClusterAPI bool
	// FeatureGates are enabled in Cluster API's managers, besides ClusterTopology.
	FeatureGates []string
	// VirtualIP builds what a cluster with ClusterSpec.VirtualIP needs.
	VirtualIP bool
	// Clusterctl builds the real one, as Dir.Binary("clusterctl").
	Clusterctl bool
	// Plugin builds ours, which Dir.Plugin runs.
	Plugin bool
	// Dir is where the lab keeps its state and its logs. The default is a temporary directory.
	Dir Dir
	// Progress is told what the lab is doing while it starts. The default is standard error.
	Progress io.Writer
}

func (o Options) log() *log.Logger {
	if o.Progress == nil {
		o.Progress = os.Stderr
	}
	return log.New(o.Progress, "", log.Ltime)
}

// Lab is a running lab. Its methods are safe to call concurrently.
type Lab struct {
	// Client and Config reach the management cluster as its administrator, without a cache.
	Client client.WithWatch
	Config *rest.Config
	// Mirror is the source in every cluster's policy. A test that needs a faulty one takes NewMirror.
	Mirror *mirror.Mirror
	Dir    Dir

	options    Options
	inventory  inventory
	management *management
	proxies    map[CAPIManager]*watchproxy.Proxy
	nodes      nodes
	sshKey     sshKey
	manager    *manager

	// first is nil, except in the Lab of a second management cluster.
	first *Lab

	// health is cancelled, with the cause, when a part of the lab fails.
	health context.Context
	fail   context.CancelCauseFunc
}

// Start starts the lab in a process that Launch has started, and returns once clusters can be created.
func Start(ctx context.Context, opts Options) (*Lab, error) {
	dir, inside := sandbox.Inside()
	if !inside {
		return nil, errors.New("a lab starts only in its sandbox; use lab.Main or lab.Run")
	}
	if err := sandbox.Enter(dir); err != nil {
		return nil, err
	}
	l := &Lab{Dir: Dir(dir), options: opts}
	l.health, l.fail = context.WithCancelCause(context.Background())
	if err := l.inventory.load(l.Dir); err != nil {
		return nil, err
	}
	if err := l.captureLibraryLogs(); err != nil {
		return nil, err
	}
	if err := l.start(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// start starts a management cluster and all that runs against it.
func (l *Lab) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	steps := []struct {
		what  string
		start func(context.Context) error
		skip  bool
	}{
		{what: "the management cluster", start: l.startManagement},
		{what: "Cluster API", start: l.startCAPI},
		{what: "the infrastructure provider", start: l.startProvider},
		{what: "the API of in-place upgrades", start: l.installAPI},
		{what: "the manager", start: l.startManager, skip: l.options.WithoutManager},
		// Last, because the garbage collector is slow to notice kinds that appear after it has started.
		{what: "the garbage collector", start: l.startControllerManager, skip: l.options.OnlyKinds},
	}
	for _, step := range steps {
		if step.skip {
			continue
		}
		l.options.log().Printf("Setting up %s", step.what)
		if err := step.start(ctx); err != nil {
			return errors.Wrapf(err, "setting up %s", step.what)
		}
	}
	return nil
}

// Failed is closed when a part of the lab fails.
func (l *Lab) Failed() <-chan struct{} { return l.health.Done() }

// Err returns nil while the lab is sound, and otherwise which of its parts has failed.
func (l *Lab) Err() error { return context.Cause(l.health) }

// Eventually calls check until it returns nil. It gives up, with check's last complaint, when ctx ends, when a
// part of the lab fails, or when check returns an error made by Final.
func (l *Lab) Eventually(ctx context.Context, check func(context.Context) error) error {
	var complaint error
	for {
		err := check(ctx)
		if err == nil || errors.As(err, &finalError{}) {
			return err
		}
		// An error that only echoes the deadline would hide what was being waited for.
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-ctx.Done():
			return errors.Wrapf(complaint, "gave up waiting (%v)", context.Cause(ctx))
		case <-l.Failed():
			return l.Err()
		case <-time.After(pollInterval):
		}
	}
}

// Consistently calls check throughout a period, and returns its first error.
func (l *Lab) Consistently(ctx context.Context, period time.Duration, check func(context.Context) error) error {
	end := time.Now().Add(period)
	return l.Eventually(ctx, func(ctx context.Context) error {
		if err := check(ctx); err != nil {
			return Final(err)
		}
		if left := time.Until(end); left > 0 {
			return errors.Errorf("%s of observation are left", left.Round(time.Second))
		}
		return nil
	})
}

// Final marks an error that waiting will not cure.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// run starts a program that must last as long as the lab.
func (l *Lab) run(name, binary string, args ...string) error {
	cmd := exec.Command(binary, args...)
	// A lab is short of CPU long before it is short of memory.
	cmd.Env = append(os.Environ(), "GOGC=400", "GOMEMLIMIT=2500MiB")
	p, err := process.Start(cmd, l.Dir.Log(name))
	if err != nil {
		return err
	}
	go func() {
		<-p.Exited()
		l.fail(p.Err())
	}()
	return nil
}
