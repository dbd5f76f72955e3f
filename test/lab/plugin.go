package lab

import (
	"context"
	"os/exec"
)

const pluginName = "clusterctl-inplace"

// Plugin returns a run of the plugin against the management cluster, as its administrator. It needs Options.Plugin.
func (d Dir) Plugin(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.Binary(pluginName), args...)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+d.Kubeconfig())
	return cmd
}
