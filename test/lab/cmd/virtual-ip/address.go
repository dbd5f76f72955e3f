//go:build linux

package main

import (
	"encoding/binary"
	"net"
	"slices"

	"github.com/pkg/errors"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// address is an IPv4 address that an interface may hold beside its own.
type address struct {
	ip   net.IP
	link netlink.Link
}

func newAddress(ip, device string) (address, error) {
	parsed := net.ParseIP(ip).To4()
	if parsed == nil {
		return address{}, errors.Errorf("the variable address is %q, and must be an IPv4 address", ip)
	}
	link, err := netlink.LinkByName(device)
	return address{ip: parsed, link: link}, errors.Wrapf(err, "finding the interface %q, which the variable vip_interface names", device)
}

func (a address) add() error {
	return errors.Wrapf(netlink.AddrReplace(a.link, &netlink.Addr{IPNet: netlink.NewIPNet(a.ip)}), "adding %s", a.ip)
}

func (a address) remove() error {
	err := netlink.AddrDel(a.link, &netlink.Addr{IPNet: netlink.NewIPNet(a.ip)})
	if errors.Is(err, unix.EADDRNOTAVAIL) {
		return nil
	}
	return errors.Wrapf(err, "removing %s", a.ip)
}

// announce sends a gratuitous ARP request, which makes the neighbours forget the last holder.
func (a address) announce() error {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return errors.Wrap(err, "opening a packet socket")
	}
	defer unix.Close(socket)

	// Ethernet, IPv4, the lengths of their addresses, and the operation "request".
	header := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	packet := slices.Concat[[]byte](header, a.link.Attrs().HardwareAddr, a.ip, make([]byte, 6), a.ip)
	everyone := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP)),
		Ifindex:  a.link.Attrs().Index,
		Halen:    6,
		Addr:     [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}
	return errors.Wrapf(unix.Sendto(socket, packet, 0, everyone), "announcing %s", a.ip)
}
