package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sandbox"
)

// Main is the body of a TestMain. It starts one lab, hands it to started, runs the tests in it and exits.
// The lab builds the manager where `go test` cannot see it, so run such tests with -count=1.
func Main(m interface{ Run() int }, opts Options, started func(*Lab)) {
	os.Exit(Run(opts, func(_ context.Context, l *Lab) error {
		started(l)
		if m.Run() != 0 {
			return errors.New("tests failed")
		}
		return nil
	}))
}

// Run calls body with a running lab, clears up whatever happens, and returns an exit code for the program.
//
// It runs the program again in the sandbox with the same arguments, and only that second process calls body.
// So call it before anything with side effects.
func Run(opts Options, body func(context.Context, *Lab) error) int {
	run := runOutside
	if _, inside := sandbox.Inside(); inside {
		run = func(opts Options) error { return runInside(opts, body) }
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return 0
}

func runInside(opts Options, body func(context.Context, *Lab) error) error {
	ctx := context.Background()
	l, err := Start(ctx, opts)
	if err != nil {
		return err
	}
	if err := body(ctx, l); err != nil {
		return err
	}
	return errors.Wrap(l.Err(), "a part of the lab failed")
}

func runOutside(opts Options) error {
	if err := opts.CheckHost(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	temporary := opts.Dir == ""
	if temporary {
		dir, err := os.MkdirTemp("", "inplace-lab-")
		if err != nil {
			return errors.WithStack(err)
		}
		opts.Dir = Dir(dir)
	}

	runtime.LockOSThread() // An attached sandbox ends with the thread that started it.
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Stdout, cmd.Stderr = os.Args, os.Stdout, os.Stderr
	if err := Launch(ctx, opts, cmd, sandbox.Attached); err != nil {
		if temporary {
			_ = os.RemoveAll(string(opts.Dir)) // Nothing has run, so there are no logs to keep.
		}
		return err
	}
	outcome := cmd.Wait()
	switch err := opts.Dir.Down(); {
	case err != nil:
		return errors.Wrapf(err, "clearing up (try again with `LAB_DIR=%s bin/lab down`)", opts.Dir)
	case ctx.Err() != nil:
		return errors.Errorf("interrupted; the logs are in %s", opts.Dir.Logs())
	case outcome != nil:
		return errors.Errorf("%v; the logs are in %s", outcome, opts.Dir.Logs())
	case temporary:
		return errors.WithStack(os.RemoveAll(string(opts.Dir)))
	default:
		return nil
	}
}

// CheckHost says whether this machine and user can run such a lab. Where systemd owns the cgroups, it may
// first start the program again from the top, in a scope of its own.
func (o Options) CheckHost() error {
	switch {
	case runtime.GOOS != "linux":
		return errors.New("the lab needs Linux, for its namespaces; run it in a Linux virtual machine")
	case o.Simulated:
		return nil
	case os.Geteuid() != 0:
		return errors.New("real nodes need root; use sudo, or simulated nodes")
	default:
		return cgroup.Delegate()
	}
}

// Launch prepares a lab in opts.Dir and starts cmd in its sandbox, where cmd must call Start.
// Call CheckHost before it, and Dir.Down in the end.
func Launch(ctx context.Context, opts Options, cmd *exec.Cmd, lifetime sandbox.Lifetime) (err error) {
	if err := opts.Dir.claim(); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = opts.Dir.Down() // The first error is the one that explains.
		}
	}()
	inventory, err := prepare(ctx, opts)
	if err != nil {
		return err
	}
	if !opts.Simulated {
		if inventory.Cgroup, err = cgroup.ForLab(); err != nil {
			return err
		}
	}
	// The cgroup is on record before it exists, so that Down finds it whenever the lab dies.
	if err := inventory.save(opts.Dir); err != nil {
		return err
	}
	if err := inventory.Cgroup.Create(); err != nil {
		return err
	}
	// All nodes together would otherwise get no more CPU than one thread of the management cluster.
	const busyProcesses = 8
	if err := inventory.Cgroup.WeighAs(busyProcesses); err != nil {
		return err
	}
	return sandbox.Start(cmd, string(opts.Dir), lifetime)
}
