package lab

import (
	"context"
	stderrors "errors"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// These methods ask the programs on a real node, and not the API, which only repeats what it was told.

// etcdVersions holds the etcd that each kubeadm installs.
var etcdVersions = map[string]string{
	"v1.30.3": "3.5.12",
	"v1.31.4": "3.5.15",
	"v1.32.3": "3.5.16",
	"v1.33.2": "3.5.21",
	"v1.33.4": "3.5.21",
	"v1.34.0": "3.6.4",
	"v1.34.3": "3.6.5",
}

// CheckRunning returns nil if the kubelet and any control-plane components of a node run version, and its etcd
// is the one that goes with it.
func (c *Cluster) CheckRunning(ctx context.Context, node, version string) error {
	return c.CheckRunningWithEtcdOf(ctx, node, version, version)
}

// CheckRunningWithEtcdOf is CheckRunning for a node whose etcd goes with another version of Kubernetes.
func (c *Cluster) CheckRunningWithEtcdOf(ctx context.Context, node, version, other string) error {
	problems := []error{c.CheckProcess(ctx, node, "kubelet", version)}
	if strings.HasPrefix(node, "cp") {
		for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			problems = append(problems, c.CheckProcess(ctx, node, component, version))
		}
		problems = append(problems, c.CheckProcess(ctx, node, "etcd", etcdVersions[other]))
	}
	return stderrors.Join(problems...)
}

// CheckProcess returns nil if the executable of a running process is of the given version.
func (c *Cluster) CheckProcess(ctx context.Context, node, name, version string) error {
	pid, err := c.Exec(ctx, node, "pidof", "-s", name)
	if err != nil {
		return errors.Wrapf(err, "%s does not run", name)
	}
	return errors.Wrap(c.checkOutput(ctx, node, version, "/proc/"+strings.TrimSpace(pid)+"/exe", "--version"), name)
}

// CheckInstalled returns nil if the binaries on a node's PATH are of the given version.
func (c *Cluster) CheckInstalled(ctx context.Context, node, version string) error {
	return stderrors.Join(
		c.checkOutput(ctx, node, version, "kubeadm", "version", "--output=short"),
		c.checkOutput(ctx, node, version, "kubelet", "--version"),
		c.checkOutput(ctx, node, version, "kubectl", "version", "--client"),
	)
}

func (c *Cluster) checkOutput(ctx context.Context, node, want string, command ...string) error {
	out, err := c.Exec(ctx, node, command...)
	if err == nil && !strings.Contains(out, want+"\n") {
		return errors.Errorf("on node %s, %s prints %q and not %s", node, strings.Join(command, " "), out, want)
	}
	return err
}

// ErrNoUpgradeJob is UpgradeJournal's answer for a node that has never been given an Upgrade job.
var ErrNoUpgradeJob = errors.New("the node has had no Upgrade job")

// UpgradeJournal returns the journal of the newest Upgrade job that the manager has given to a node.
func (c *Cluster) UpgradeJournal(ctx context.Context, node string) (job.Journal, error) {
	newestFirst, err := c.Exec(ctx, node, "sh", "-c", "ls -t "+wire.StateDir+"/jobs/upgrading-*/journal.json || true")
	if err != nil {
		return job.Journal{}, err
	}
	path, _, found := strings.Cut(newestFirst, "\n")
	if !found {
		return job.Journal{}, errors.Wrapf(ErrNoUpgradeJob, "on node %s", node)
	}
	content, err := c.ReadFile(ctx, node, path)
	if err != nil {
		return job.Journal{}, err
	}
	return job.ParseJournal([]byte(content))
}
