//go:build bench

package bench

import (
	"context"
	"log"
	"os/exec"
	"runtime"
	"time"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/report"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	retryInterval = 100 * time.Millisecond
	// retryPatience is far longer than a restart of the control plane, which is what makes commands fail.
	retryPatience = 3 * time.Minute
)

// byHand follows the procedure that kubeadm documents, as an operator who loses no time would. It leaves out all
// that is optional, and between nodes it waits for nothing.
type byHand struct{ *trial }

// prepare pauses the Cluster, or its KubeadmControlPlane would set kube-proxy back.
func (h *byHand) prepare(ctx context.Context) error {
	if err := h.setPaused(ctx, true); err != nil {
		return err
	}
	return theLab.Eventually(ctx, func(ctx context.Context) error {
		controlPlane := h.cluster.Created.ControlPlane.DeepCopy()
		if err := theLab.Client.Get(ctx, h.cluster.Key("-cp"), controlPlane); err != nil {
			return errors.Wrap(err, "reading the KubeadmControlPlane")
		}
		if !conditions.IsTrue(controlPlane, clusterv1.PausedCondition) {
			return errors.Errorf("KubeadmControlPlane %s is not paused", controlPlane.Name)
		}
		return nil
	})
}

func (h *byHand) upgrade(ctx context.Context) error {
	for i, node := range h.Shape.Nodes() {
		kubeadm := "kubeadm upgrade node"
		if i == 0 {
			kubeadm = "kubeadm upgrade apply --yes " + lab.NewVersion
		}
		for _, step := range []struct {
			name string
			do   command
		}{
			{report.DownloadKubeadm, h.install(node, "kubeadm")},
			{report.RunKubeadm, h.repeated(h.shell(node, kubeadm))},
			{report.Drain, h.repeated(h.kubectl("drain", node, "--ignore-daemonsets"))},
			{report.DownloadKubelet, h.install(node, "kubelet", "kubectl")},
			{report.RestartKubelet, h.shell(node, "systemctl daemon-reload; systemctl restart kubelet")},
			{report.Uncordon, h.repeated(h.kubectl("uncordon", node))},
		} {
			if err := h.step(ctx, node, step.name, step.do); err != nil {
				return err
			}
		}
	}
	return h.step(ctx, "", report.AwaitNodes, func(ctx context.Context) error { return retry(ctx, h.checkNodesReady) })
}

// confirm has nothing to add to the checks that every contender must pass.
func (h *byHand) confirm(context.Context) error { return nil }

type command func(context.Context) error

func (h *byHand) step(ctx context.Context, node, name string, do command) error {
	log.Printf("  %-4s %s", node, name)
	start := time.Now()
	err := do(ctx)
	h.Spans = append(h.Spans, report.Span{Node: node, Step: name, Interval: h.interval(start, time.Now())})
	return errors.Wrap(err, name)
}

// install stands for the package manager. It checks no signature and no checksum, in the baseline's favour.
func (h *byHand) install(node string, binaries ...string) command {
	const script = `url=$1; shift
		for name; do
			curl --fail --silent --show-error --output "/usr/bin/$name.new" "$url/$name"
			chmod 755 "/usr/bin/$name.new"
			mv "/usr/bin/$name.new" "/usr/bin/$name"
		done`
	url := theLab.Mirror.URL + "/" + lab.NewVersion + "/bin/linux/" + runtime.GOARCH
	return h.shell(node, script, append([]string{url}, binaries...)...)
}

// shell runs a script on a node, without the cost of a login.
func (t *trial) shell(node, script string, args ...string) command {
	return func(ctx context.Context) error {
		_, err := t.cluster.Exec(ctx, node, append([]string{"sh", "-ec", script, "sh"}, args...)...)
		return err
	}
}

// kubectl runs on the operator's machine.
func (h *byHand) kubectl(args ...string) command {
	flags := []string{"--kubeconfig=" + theLab.Dir.WorkloadKubeconfig(h.namespace, clusterName), "--cache-dir=" + h.scratch}
	return func(ctx context.Context) error {
		_, err := process.Output(exec.CommandContext(ctx, theLab.Dir.Binary("kubectl"), append(flags, args...)...))
		return err
	}
}

// repeated gives a command again until it works. One that needs the API fails while a new kubelet restarts it.
func (h *byHand) repeated(do command) command {
	return func(ctx context.Context) error {
		return retry(ctx, func(ctx context.Context) error {
			err := do(ctx)
			if err != nil {
				h.Repeats++
				log.Printf("       Failed: %v", err)
			}
			return err
		})
	}
}

// retry is quicker than Lab.Eventually, whose pauses would pad the baseline.
func retry(ctx context.Context, do command) error {
	err := do(ctx)
	for end := time.Now().Add(retryPatience); err != nil && ctx.Err() == nil && time.Now().Before(end); err = do(ctx) {
		time.Sleep(retryInterval)
	}
	return err
}
