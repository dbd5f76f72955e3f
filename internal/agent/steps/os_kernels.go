package steps

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/packages"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const kernelsFile = wire.StateDir + "/kernels.json"

// kernelsBefore is /boot as it was before packages were installed.
type kernelsBefore struct {
	// Found are the kernels that the job found.
	JobID string   `json:"jobID"`
	Found []string `json:"found,omitempty"`

	// Bare had no initramfs at all, and PassedOver had not been booted though they were there. These two are from
	// the first job in the boot, so that one which tries again does not take that job's damage for normal.
	BootID     string   `json:"bootID"`
	Bare       []string `json:"bare,omitempty"`
	PassedOver []string `json:"passedOver,omitempty"`
}

// kernels returns those in /boot, and what is noted of them or would be now.
func (w *Work) kernels() (kernels []packages.Kernel, before kernelsBefore, _ error) {
	id, err := w.node.BootID()
	if err != nil {
		return nil, before, err
	}
	if kernels, err = packages.Kernels(w.host); err != nil {
		return nil, before, err
	}
	if data, err := host.ReadFile(w.host, kernelsFile); err != nil || json.Unmarshal(data, &before) != nil {
		before = kernelsBefore{}
	}
	if before.JobID == w.job.ID {
		return kernels, before, nil // A power cut in the middle of the job changes nothing of what it found.
	}
	before.JobID, before.Found = w.job.ID, nil
	for _, k := range kernels {
		before.Found = append(before.Found, k.Release)
	}
	if before.BootID != id {
		before.BootID, before.Bare, before.PassedOver = id, nil, nil
		for _, k := range kernels {
			if k.Initramfs == nil {
				before.Bare = append(before.Bare, k.Release)
			} else if k.PassedOver {
				before.PassedOver = append(before.PassedOver, k.Release)
			}
		}
	}
	return kernels, before, nil
}

func (w *Work) noteKernels() error {
	_, before, err := w.kernels()
	if err != nil {
		return err
	}
	return w.store.WriteJSON(kernelsFile, before)
}

// newKernel returns the one that a reboot should bring, if any, and a newer one that the last boot has not brought.
// Of another flavour, only one that the job has installed counts.
func (w *Work) newKernel(running string) (expected, passedOver string, _ error) {
	kernels, before, err := w.kernels()
	var candidates, ignored []string
	for _, k := range kernels {
		switch {
		case !packages.SameFlavour(k.Release, running) && slices.Contains(before.Found, k.Release):
		case slices.Contains(before.PassedOver, k.Release):
			ignored = append(ignored, k.Release)
		default:
			candidates = append(candidates, k.Release)
		}
	}
	return packages.NewKernel(running, candidates), packages.NewKernel(running, ignored), err
}

// checkInitramfs looks at every kernel that the boot loader may choose, since packages also make the running one's
// initramfs anew. One that is not expected may do without, if it did before.
func (w *Work) checkInitramfs(expected string) error {
	running, err := packages.RunningKernel(w.host)
	if err != nil {
		return err
	}
	kernels, before, err := w.kernels()
	for _, k := range kernels {
		needsOne := k.Release == expected || (packages.CompareKernels(k.Release, running) >= 0 && !slices.Contains(before.Bare, k.Release))
		if needsOne && !k.HasInitramfs() {
			return failure.Finding(job.InitramfsMissing, fmt.Sprintf("kernel %s has no initramfs in /boot, so the node was not rebooted", k.Release),
				"Make one with update-initramfs or dracut before anything reboots the node. /boot may be full.")
		}
	}
	return err
}

// aboutPassedOverKernel keeps a kernel that has failed to boot from being forgotten.
func (w *Work) aboutPassedOverKernel() []job.Warning {
	running, err := packages.RunningKernel(w.host)
	if err != nil {
		return nil
	}
	_, kernel, err := w.newKernel(running)
	if w.despite(err); kernel == "" {
		return nil
	}
	return []job.Warning{{Check: string(job.WrongKernel), Message: fmt.Sprintf(
		"the node has booted kernel %s though it had %s, so it is not rebooted for that: unless this is meant, correct the boot loader and reboot it", running, kernel)}}
}
