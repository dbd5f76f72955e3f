//go:build e2e

package e2e

import (
	"context"
	stderrors "errors"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// These checks ask the programs on a node, and not the API, which only repeats what it was told.

// etcdVersions holds the etcd that each kubeadm installs.
var etcdVersions = map[string]string{lab.OldVersion: "3.5.21", lab.NewVersion: "3.6.5"}

// checkRunning returns nil if the kubelet and any control-plane components of a node run version.
func checkRunning(ctx context.Context, cluster *lab.Cluster, node, version string) error {
	problems := []error{checkProcess(ctx, cluster, node, "kubelet", version)}
	if strings.HasPrefix(node, "cp") {
		for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			problems = append(problems, checkProcess(ctx, cluster, node, component, version))
		}
		problems = append(problems, checkProcess(ctx, cluster, node, "etcd", etcdVersions[version]))
	}
	return stderrors.Join(problems...)
}

// checkProcess returns nil if the executable of a running process is of the given version.
func checkProcess(ctx context.Context, cluster *lab.Cluster, node, name, version string) error {
	pid, err := cluster.Exec(ctx, node, "pidof", "-s", name)
	if err != nil {
		return errors.Wrapf(err, "%s does not run", name)
	}
	return errors.Wrap(checkOutput(ctx, cluster, node, version, "/proc/"+strings.TrimSpace(pid)+"/exe", "--version"), name)
}

// checkInstalled returns nil if the binaries on a node's PATH are of the given version.
func checkInstalled(ctx context.Context, cluster *lab.Cluster, node, version string) error {
	return stderrors.Join(
		checkOutput(ctx, cluster, node, version, "kubeadm", "version", "--output=short"),
		checkOutput(ctx, cluster, node, version, "kubelet", "--version"),
		checkOutput(ctx, cluster, node, version, "kubectl", "version", "--client"),
	)
}

func checkOutput(ctx context.Context, cluster *lab.Cluster, node, want string, command ...string) error {
	out, err := cluster.Exec(ctx, node, command...)
	if err == nil && !strings.Contains(out, want+"\n") {
		return errors.Errorf("on node %s, %s prints %q and not %s", node, strings.Join(command, " "), out, want)
	}
	return err
}
