package node

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// VirtualIP returns the nth of the addresses on the nodes' network that no node has as its own, counted from 1.
func VirtualIP(n int) (netip.Addr, error) {
	if n >= int(firstSlot-gatewaySlot) {
		return netip.Addr{}, errors.New("the lab has used up its virtual IPs; start a new one")
	}
	return (gatewaySlot + slot(n)).address().Addr(), nil
}

// Holds says whether an address is on an interface of a running node of the Backend whose Options.Dir is dir.
// It asks the kernel and starts no process, so it may be called many times a second.
func Holds(dir string, id ID, address netip.Addr) (bool, error) {
	pid, err := os.ReadFile(filepath.Join(dir, id.String(), pidFile))
	if err != nil {
		return false, errors.Wrapf(err, "finding node %s", id.Name)
	}
	// The trie has a leaf for each local address, and no other route of a node leads to a single one.
	routes, err := os.ReadFile(filepath.Join("/proc", string(pid), "net/fib_trie"))
	return slices.Contains(strings.Fields(string(routes)), address.String()), errors.Wrapf(err, "reading the addresses of node %s", id.Name)
}
