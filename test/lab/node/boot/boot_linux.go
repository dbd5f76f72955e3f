package boot

import (
	"net"
	"os"
	"runtime"

	"github.com/pkg/errors"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// hostCapabilities act on the machine as a whole, whatever the namespace. A reboot ends only the node's PID
// namespace in any case; without CAP_SYS_BOOT the kernel refuses the call, and systemd exits instead.
var hostCapabilities = []uintptr{
	unix.CAP_SYS_TIME, unix.CAP_SYS_MODULE, unix.CAP_SYS_RAWIO, unix.CAP_SYSLOG, unix.CAP_AUDIT_CONTROL, unix.CAP_WAKE_ALARM,
	unix.CAP_SYS_BOOT,
}

// Boot ends by executing systemd, and returns only on failure.
func Boot(config Config) error {
	if os.Getpid() != 1 {
		return errors.New("a node boots only in the namespaces that the lab makes for it")
	}
	// The cgroup namespace and the capabilities are the thread's, so the same thread has to execute systemd.
	runtime.LockOSThread()
	unix.Umask(0o022)
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return errors.Wrap(err, "creating the cgroup namespace")
	}
	if err := unix.Sethostname([]byte(config.Hostname)); err != nil {
		return errors.Wrap(err, "setting the host's name")
	}
	if err := configureNetwork(config); err != nil {
		return errors.Wrap(err, "configuring the network")
	}
	if err := mountRoot(config); err != nil {
		return err
	}
	for _, capability := range hostCapabilities {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return errors.Wrapf(err, "dropping capability %d", capability)
		}
	}
	const systemd = "/lib/systemd/systemd"
	return errors.Wrap(unix.Exec(systemd, []string{systemd}, []string{"container=lab"}), "executing systemd")
}

func configureNetwork(config Config) error {
	if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
		return err
	}
	device, err := netlink.LinkByName(Interface)
	if err != nil {
		return err
	}
	address, err := netlink.ParseAddr(config.Address.String())
	if err != nil {
		return err
	}
	if err := netlink.AddrAdd(device, address); err != nil {
		return err
	}
	if err := netlink.LinkSetUp(device); err != nil {
		return err
	}
	for destination, via := range config.Routes {
		network := &net.IPNet{IP: destination.Addr().AsSlice(), Mask: net.CIDRMask(destination.Bits(), destination.Addr().BitLen())}
		if err := netlink.RouteAdd(&netlink.Route{Dst: network, Gw: via.AsSlice()}); err != nil {
			return errors.Wrapf(err, "adding the route to %s", destination)
		}
	}
	// This is the node's own setting: /proc/sys/net shows the network namespace of whoever opens it.
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)
}
