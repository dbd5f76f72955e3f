package artifacts

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

// NodeUser is the ordinary user that exists on every node.
const NodeUser = "ops"

const (
	debianSuite   = "bookworm"
	debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
)

// nodePackages leave out crictl on purpose: kubeadm does not need it from v1.31 on, so real hosts may lack it.
var nodePackages = []string{
	"systemd", "systemd-sysv", "dbus", "openssh-server", "sudo",
	"containerd", "runc", "containernetworking-plugins",
	"iptables", "iproute2", "conntrack", "kmod", "mount", "procps", "ca-certificates", "curl", "busybox-static",
}

// rootFSSetup runs in the new root. What makes a node unique is removed, and made again at each node's first boot.
var rootFSSetup = []string{
	"useradd --create-home --shell /bin/bash --password '*' " + NodeUser,
	// kube-proxy's image has only this flavour, and the kubelet must use the same.
	"update-alternatives --set iptables /usr/sbin/iptables-legacy",
	"update-alternatives --set ip6tables /usr/sbin/ip6tables-legacy",
	"find /etc/ssh -name 'ssh_host_*' -delete",
	"rm -f /var/lib/dbus/machine-id",
}

func (c *Cache) rootFS(ctx context.Context) (string, error) {
	name := debianSuite + "-" + fingerprint(slices.Concat(nodePackages, rootFSSetup)...)
	return c.ensure(filepath.Join("rootfs", name), func(out, _ string) error {
		if err := c.installBootstrapper(ctx); err != nil {
			return err
		}
		c.Log.Printf("Building the nodes' root file system from Debian %s", debianSuite)
		// In a mount namespace, so that an interrupted run leaves nothing mounted inside the cache.
		args := []string{
			"--mount", "--pid", "--mount-proc", "--kill-child", "mmdebstrap", "--mode=root", "--variant=apt", "--keyring=" + debianKeyring,
			"--dpkgopt=force-unsafe-io", "--include=" + strings.Join(nodePackages, ","),
		}
		for _, command := range rootFSSetup {
			args = append(args, `--customize-hook=chroot "$1" `+command)
		}
		_, err := process.Output(exec.CommandContext(ctx, "unshare", append(args, debianSuite, out)...))
		return err
	})
}

func (c *Cache) installBootstrapper(ctx context.Context) error {
	_, noProgram := exec.LookPath("mmdebstrap")
	_, noKeyring := os.Stat(debianKeyring)
	if noProgram == nil && noKeyring == nil {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("real nodes are built with mmdebstrap; install it and " + debianKeyring + ", or use simulated nodes")
	}
	c.Log.Print("Installing mmdebstrap with apt-get")
	apt := func(args ...string) error {
		cmd := exec.CommandContext(ctx, "apt-get", args...)
		cmd.Env = append(cmd.Environ(), "DEBIAN_FRONTEND=noninteractive")
		_, err := process.Output(cmd)
		return err
	}
	// One unreachable third-party repository fails the update, and need not fail the install.
	if err := apt("update"); err != nil {
		c.Log.Printf("Going on after an error: %v", err)
	}
	return apt("install", "--yes", "--no-install-recommends", "mmdebstrap", "debian-archive-keyring")
}
