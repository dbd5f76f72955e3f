package steps

import (
	"context"
	"fmt"
	"path"
	"strings"
	"syscall"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func (w *Work) checkIdentity(context.Context) error {
	err := w.node.CheckIdentity()
	w.survey.stranger = err != nil
	return err
}

// checkHost finds what would stop an upgrade half-way. It runs when staging, so that every node is checked
// before the first is changed, and again just before the change.
func (w *Work) checkHost(ctx context.Context) error {
	if err := w.checkIdentity(ctx); err != nil {
		return err
	}
	destinations := w.checkDestinations(ctx)
	access := w.checkAccess(ctx)
	w.survey.cutOff = access != nil
	found := []error{destinations, w.checkPatches(), access, w.checkCgroups()}
	if access == nil {
		for _, hop := range w.hops() {
			found = append(found, hop.checkSkippedAddons(ctx))
		}
	}
	if w.job.Kind == job.Stage {
		found = append(found, w.checkRuntimeSupport(ctx))
		w.foreseeSpace(ctx)
	}
	return failure.All(found...)
}

// firstMinorWithoutCgroupV1 has a kubelet whose failCgroupV1 is true by default. Setting that to false is not
// enough: kubeadm's check SystemVerification fails all the same, and we skip none of the host's.
const firstMinorWithoutCgroupV1 = 35

func (w *Work) checkCgroups() error {
	for _, hop := range w.hops() {
		if hop.target.Minor() < firstMinorWithoutCgroupV1 {
			continue
		}
		// Only the root of the unified hierarchy has this file. A hybrid host counts as v1, as it does for the kubelet.
		if unified, err := host.Exists(w.host, "/sys/fs/cgroup/cgroup.controllers"); unified || err != nil {
			return err
		}
		return failure.Finding(job.CgroupV1, fmt.Sprintf("the host uses cgroup v1, which kubeadm and the kubelet of %s refuse", hop.target),
			"Boot it with systemd.unified_cgroup_hierarchy=1, or replace it with a host that uses cgroup v2.")
	}
	return nil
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
