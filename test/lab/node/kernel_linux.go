package node

import (
	"os"
	"syscall"

	"github.com/pkg/errors"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node/boot"
)

const bridgeName = "nodes"

func createBridge() error {
	// A bridge otherwise takes the lowest address among its ports, and changes it as nodes come and go.
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: gatewaySlot.hardwareAddress()}}
	if err := netlink.LinkAdd(bridge); err != nil {
		return errors.Wrap(err, "adding a bridge")
	}
	address, err := netlink.ParseAddr(gatewaySlot.address().String())
	if err != nil {
		return errors.WithStack(err)
	}
	if err := netlink.AddrAdd(bridge, address); err != nil {
		return errors.Wrap(err, "addressing the bridge")
	}
	// The setting is this namespace's own, and exists only with br_netfilter. A switch does not filter.
	const filter = "/proc/sys/net/bridge/bridge-nf-call-iptables"
	if err := os.WriteFile(filter, []byte("0"), 0); err != nil && !errors.Is(err, os.ErrNotExist) {
		return errors.WithStack(err)
	}
	return errors.Wrap(netlink.LinkSetUp(bridge), "bringing the bridge up")
}

// plugIn connects the network namespace of a process to the bridge.
func plugIn(s slot, pid int) error {
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return errors.Wrap(err, "finding the bridge")
	}
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MasterIndex = s.cable(), bridge.Attrs().Index
	cable := netlink.NewVeth(attributes)
	cable.PeerName, cable.PeerNamespace = boot.Interface, netlink.NsPid(pid)
	cable.PeerHardwareAddr = s.hardwareAddress()
	if err := netlink.LinkAdd(cable); err != nil {
		return errors.Wrap(err, "adding a veth pair")
	}
	return errors.Wrap(netlink.LinkSetUp(cable), "bringing the veth pair up")
}

// unplug removes a node's cable. The kernel would do so with the node's network namespace, but only after the last
// connection in it has timed out.
func unplug(s slot) error {
	cable, err := netlink.LinkByName(s.cable())
	if err == nil {
		err = netlink.LinkDel(cable)
	}
	if errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return errors.Wrap(err, "removing a veth pair")
}

// ownNamespaces leaves out the cgroup namespace, which init creates once it has been moved to its cgroups.
func ownNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Setsid:     true,
	}
}
