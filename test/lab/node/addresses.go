package node

import (
	"fmt"
	"net"
	"net/netip"
)

const (
	// Gateway is the lab's own address on the nodes' network. The balancers, the mirrors and the registry listen
	// on it. It forwards nothing.
	Gateway = "10.77.0.1"
	// PodNetwork holds the pods of every node.
	PodNetwork = "10.244.0.0/16"
)

// slot is a node's place in the network: slot n has the address 10.77.0.n and the pods 10.244.n.0/24.
// So every node knows the routes to all others from the start, and no network add-on is needed.
type slot byte

const (
	gatewaySlot slot = 1
	firstSlot   slot = 11
	lastSlot    slot = 254
)

func (s slot) address() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 77, 0, byte(s)}), 24)
}

// hardwareAddress stays the same across reboots, as the neighbours' caches expect.
func (s slot) hardwareAddress() net.HardwareAddr {
	return net.HardwareAddr{0x02, 0, 10, 77, 0, byte(s)}
}

func (s slot) pods() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, byte(s), 0}), 24)
}

// cable names the lab's end of the node's veth pair.
func (s slot) cable() string { return fmt.Sprintf("node%d", s) }

// routes returns the next hop by destination.
func (s slot) routes() map[netip.Prefix]netip.Addr {
	// kubeadm takes the node's address from the default route.
	routes := map[netip.Prefix]netip.Addr{netip.PrefixFrom(netip.IPv4Unspecified(), 0): gatewaySlot.address().Addr()}
	for other := firstSlot; other <= lastSlot; other++ {
		if other != s {
			routes[other.pods()] = other.address().Addr()
		}
	}
	return routes
}
