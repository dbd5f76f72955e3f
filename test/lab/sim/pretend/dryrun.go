package pretend

import (
	"context"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
)

// dryRun is kubeadm with --dry-run.
func (m *Machine) dryRun(_ context.Context, command host.Command) error {
	return errors.Errorf("the simulated kubeadm of %s has no dry run of %q", m.options.Name, command.Args)
}
