package steps

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/programs"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/systemd"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// runtimePatience lets containerd take up the containers of a full node, and ends the wait for one that never will.
const runtimePatience = 2 * time.Minute

// runningContainerd returns its version, and fails if the kubelet has another runtime.
func (w *Work) runningContainerd(ctx context.Context) (string, error) {
	runtime, endpoint, err := w.node.Runtime(ctx)
	if err != nil {
		return "", err
	}
	defer runtime.Close()
	name, version, err := runtime.Version(ctx)
	if err == nil && name != string(job.Containerd) {
		return "", failure.Errorf(job.UnsupportedHost, "the kubelet's runtime at %s is %s, and the agent keeps only containerd's programs", endpoint, name)
	}
	return strings.TrimPrefix(version, "v"), failure.Classify(job.RuntimeUnhealthy, err)
}

// checkRuntimeSupport holds each hop to the containerd that the node will have by then. Other runtimes are not judged.
func (w *Work) checkRuntimeSupport(ctx context.Context) (found error) {
	var containerd string
	if !w.keepsVersion() {
		containerd, _ = w.runningContainerd(ctx)
	}
	for _, p := range w.job.Maintenance.Programs {
		if p.Name == job.Containerd {
			containerd = p.Version
		}
	}
	var lastDoubt error
	for i, hop := range w.hops() {
		if i > 0 {
			next := cmp.Or(w.job.Later[i-1].ContainerdVersion, containerd)
			found, containerd = failure.All(found, w.checkCrossing(containerd, next)), next
		}
		refusal, doubt := programs.CheckSupport(containerd, hop.target)
		found, lastDoubt = failure.All(found, refusal), cmp.Or(doubt, lastDoubt)
	}
	if found == nil && lastDoubt != nil {
		w.warn(lastDoubt)
	}
	return found
}

func (w *Work) checkCrossing(from, to string) error {
	refusal, doubt := programs.CheckCrossing(from, to)
	if doubt != nil {
		w.warn(doubt)
	}
	return refusal
}

// checkContainerd has the staged containerd judge the node's configuration, in which it may fill the gaps with
// other defaults than the installed one does.
func (w *Work) checkContainerd(ctx context.Context, p job.Program) error {
	service, err := programs.FindContainerd(ctx, w.host)
	if err != nil {
		return err
	}
	if mode, err := systemd.KillMode(ctx, w.host, programs.ContainerdUnit); err != nil {
		return err
	} else if mode != "process" && mode != "none" {
		return failure.Finding(job.ContainerdSettings, fmt.Sprintf("%s has KillMode=%s, so that a restart would end every container", programs.ContainerdUnit, mode),
			"Set KillMode=process, as containerd's own unit does.")
	}
	next, err := service.Settings(ctx, path.Join(w.programDir(p), programs.Main(p.Name)))
	if err != nil {
		return failure.Finding(job.ContainerdSettings, fmt.Sprintf("containerd %s rejects the node's configuration: %v", p.Version, err),
			"Change the configuration so that both versions accept it.")
	}
	now, err := service.Settings(ctx, service.Program)
	if err != nil {
		return failure.Finding(job.ContainerdSettings, fmt.Sprintf("the installed containerd rejects the node's configuration, and so could not be rolled back to: %v", err),
			"Change the configuration so that both versions accept it.")
	}
	if !slices.Contains(next.CNIDirs, now.CNIDirs[0]) {
		return failure.Finding(job.ContainerdSettings,
			fmt.Sprintf("containerd %s would look for CNI plugins in %s, and not in %s", p.Version, strings.Join(next.CNIDirs, ", "), now.CNIDirs[0]),
			"Name the directory as bin_dir in containerd's configuration.")
	}
	if w.job.DryRun || next.SandboxImage == "" {
		return nil
	}
	return w.pull(ctx, next.SandboxImage)
}

// restartContainerd may end the pod through which the job has come. The job does not run in that.
func (w *Work) restartContainerd(ctx context.Context) error {
	w.log.Printf("Restarting containerd")
	return w.blameContainerd(ctx, systemd.Restart(ctx, w.host, programs.ContainerdUnit))
}

// awaitRuntime waits until containerd answers, with that version if there is one, and has run a container. Only
// that shows whether the shim and runc work, since those of the running containers are the old ones.
func (w *Work) awaitRuntime(ctx context.Context, version string) error {
	return w.blameContainerd(ctx, w.awaitFor(ctx, min(runtimePatience, w.deadline.Sub(w.host.Now())), func() error {
		running, err := w.runningContainerd(ctx)
		if err != nil {
			return err
		}
		if version != "" && !programs.Satisfies(running, version) {
			return errors.Errorf("the running containerd is %s, not %s", running, version)
		}
		return w.trySandbox(ctx)
	}))
}

func (w *Work) trySandbox(ctx context.Context) error {
	service, err := programs.FindContainerd(ctx, w.host)
	if err != nil {
		return err
	}
	settings, err := service.Settings(ctx, service.Program)
	if err != nil {
		return err
	}
	runtime, _, err := w.node.Runtime(ctx)
	if err != nil {
		return err
	}
	defer runtime.Close()
	return runtime.TrySandbox(ctx, host.Sandbox{SystemdCgroup: settings.SystemdCgroup})
}

// blameContainerd adds the last words of one that is not running.
func (w *Work) blameContainerd(ctx context.Context, cause error) error {
	if cause == nil {
		return nil
	}
	if service, err := systemd.Show(ctx, w.host, programs.ContainerdUnit); err == nil && service.PID == 0 {
		if said, _ := systemd.LastWords(ctx, w.host, programs.ContainerdUnit, 1); len(said) > 0 {
			return failure.Errorf(job.RuntimeUnhealthy, "containerd does not start, and last said \"%s\" (%v)", said[0], cause)
		}
	}
	return failure.Classify(job.RuntimeUnhealthy, cause)
}
