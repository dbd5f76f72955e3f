// Package render has a kubeadm binary say what "kubeadm upgrade" would write on this node. It uses kubeadm's dry
// runs, so it changes nothing that runs, and it removes what they leave behind.
package render

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// dryRunTimeout is longer than kubeadm waits for the API.
const dryRunTimeout = 2 * time.Minute

// Kubeadm is one kubeadm binary on a node. Only one may be at work at a time, and it needs the cluster's API.
type Kubeadm struct {
	Node    node.Node
	Program string
	// PatchesDirectory is empty if the node has no patches.
	PatchesDirectory string
	// Memory may be nil.
	Memory *Memory
}

// Memory keeps one kubeadm's answers, for checks that follow each other closely.
type Memory struct{ kubeletConfig []byte }

// object is a YAML mapping.
type object = map[string]any

// ClusterVersion returns the version in the cluster's configuration.
func (k Kubeadm) ClusterVersion(ctx context.Context) (version.Version, error) {
	cluster, err := k.Node.ClusterConfiguration(ctx)
	if err != nil {
		return version.Version{}, err
	}
	text, _ := cluster["kubernetesVersion"].(string)
	v, err := version.Parse(text)
	return v, errors.Wrap(err, "failed to read kubernetesVersion in ConfigMap kube-system/kubeadm-config")
}

// dryRun fails with the reason KubeadmFailed. It discards the standard output, which repeats whole files with
// whatever secrets they hold.
func (k Kubeadm) dryRun(ctx context.Context, command string, flags []string, env ...string) error {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()

	args := append(append(strings.Fields(command), "--dry-run"), flags...)
	var stderr bytes.Buffer
	if err := k.Node.Host.Run(ctx, host.Command{Path: k.Program, Args: args, Env: env, Stderr: &stderr}); err != nil {
		return failure.Errorf(job.KubeadmFailed, "a dry run of kubeadm %s failed (%v): %s", command, err, complaint(stderr.String()))
	}
	return nil
}

// complaint leaves out kubeadm's warnings, and its advice for someone at a terminal.
func complaint(stderr string) string {
	var lines []string
	for line := range strings.Lines(stderr) {
		isLog := len(line) > 5 && (line[0] == 'I' || line[0] == 'W') && strings.Trim(line[1:5], "0123456789") == ""
		if !isLog && !strings.HasPrefix(line, "To see the stack trace") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, " ")
}
