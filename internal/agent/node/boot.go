package node

import (
	"context"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// BootID differs with each boot.
func (n Node) BootID() (string, error) {
	id, err := host.ReadFile(n.Host, "/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), errors.Wrap(err, "failed to read the boot ID")
}

// CheckBootReported fails until the kubelet has reported in this boot. Before that, a Node that is Ready may only
// not have been missed yet.
func (n Node) CheckBootReported(ctx context.Context) error {
	id, err := n.BootID()
	if err != nil {
		return err
	}
	status, err := n.nodeStatus(ctx)
	if err == nil && status.NodeInfo.BootID != id {
		return errors.Errorf("the kubelet has not reported to Node %s since the reboot", n.Name)
	}
	return err
}
