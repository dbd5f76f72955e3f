package steps

import (
	"context"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// clusterRetries ride out a blink of the API, such as a balancer that has yet to drop a restarting server.
var clusterRetries = retries{attempts: 5, pause: 2 * time.Second}

// observe gathers the facts.
func (w *Work) observe(ctx context.Context) error {
	if err := w.node.CheckIdentity(); err != nil {
		return err
	}
	return w.gatherFacts(ctx)
}

// checkHost finds what would stop an upgrade half-way. It runs when staging, so that every node is checked
// before the first is changed, and again just before the change.
func (w *Work) checkHost(ctx context.Context) error {
	if err := w.node.CheckIdentity(); err != nil {
		return err
	}
	if err := w.checkDestinations(ctx); err != nil {
		return err
	}
	if err := w.checkPatches(); err != nil {
		return err
	}
	if err := w.retry(ctx, clusterRetries, func() error { return w.node.CheckObservable(ctx) }); err != nil {
		return failure.Classify(job.Unhealthy, err)
	}
	return w.checkSkippedAddons(ctx)
}

func (w *Work) checkDestinations(ctx context.Context) error {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	for _, binary := range binaries {
		destination, ok := installed[binary]
		if !ok {
			continue
		}
		probe := host.Beside(destination)
		if _, err := host.WriteStream(w.host, probe, 0o600, strings.NewReader("")); errors.Is(err, syscall.ENOSPC) {
			return err
		} else if err != nil {
			return failure.Errorf(job.UnsupportedHost, "%s cannot be replaced, because %s cannot be written to: %v", binary, path.Dir(destination), err)
		}
		if err := w.host.RemoveAll(probe); err != nil {
			return err
		}
	}
	return nil
}

func (w *Work) checkPatches() error {
	dir := w.job.Kubeadm.PatchesDirectory
	if dir == "" {
		return nil
	}
	_, err := w.host.ReadDir(dir)
	return failure.Classify(job.UnsupportedHost,
		errors.Wrapf(err, "the node was set up with kubeadm patches, which an upgrade would lose: restore %s", dir))
}
