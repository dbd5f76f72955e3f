// Package boot turns the first process of a node's namespaces into that node's systemd. It does what a machine's
// firmware and initrd would, and walls off what the node must not change in the kernel that it shares.
package boot

import (
	"net/netip"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/cgroup"
)

// Interface is the name of the network device that the lab plugs into a node before it boots.
const Interface = "eth0"

// Config describes the node to boot.
type Config struct {
	Hostname string
	// Image lists the read-only directories that the root is made of, topmost first.
	Image []string
	Disk  Disk
	// Cgroup is the group that the process has been put in.
	Cgroup  cgroup.Group
	Address netip.Prefix
	// Routes holds the next hop by destination.
	Routes map[netip.Prefix]netip.Addr
}

// Disk is the directories on the host that hold what a node writes.
type Disk struct {
	// Upper and Work belong to the overlay that is mounted at MountPoint.
	Upper, Work, MountPoint string
	// Var becomes /var. It cannot be part of the overlay, since containerd puts overlays of its own there.
	Var string
}
