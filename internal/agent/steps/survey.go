package steps

import (
	"context"
	"slices"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// ignorable are the checks that a job may turn into warnings.
var ignorable = []job.Reason{job.KubeletSettings, job.KubeadmSettings, job.DiskSpace}

// survey is what a job's checks have found so far. A Stage job that is resumed starts over, and so has all of it.
type survey struct {
	// stranger means that the host is not the job's node, and cutOff that it cannot use its cluster's API.
	stranger, cutOff bool
	// short means that the disk seems to lack room for the upgrade, cramped that this blocks it, and full that there
	// is none even for the binaries that judge.
	short, cramped, full bool

	warnings []job.Warning
}

// staging returns the steps of a Stage job. One that fails runs the rest itself, as far as they can do without it,
// so that all findings come at once.
func (w *Work) staging() []Step {
	parts := []Step{
		{Name: "CheckHost", Run: w.checkHost},
		{Name: "Download", Run: w.downloadAll},
		{Name: "CheckSettings", Run: w.checkSettings},
		{Name: "PullImages", Run: w.pullAllImages},
	}
	if w.keepsVersion() {
		parts = []Step{{Name: "CheckHost", Run: w.checkIdentity}}
	}
	parts = slices.Concat(parts, w.ifMaintained(Step{Name: "StageChores", Run: w.stageChores}), []Step{{Name: "Observe", Run: w.observe}})
	if w.job.DryRun {
		parts = slices.DeleteFunc(parts, func(part Step) bool { return part.Name == "PullImages" })
	}
	steps := slices.Clone(parts)
	for i := range steps {
		steps[i].Run = func(ctx context.Context) error {
			found := failure.All(parts[i].Run(ctx))
			for _, rest := range parts[i+1:] {
				if found == nil || w.survey.stranger || ctx.Err() != nil {
					break
				}
				w.log.Printf("Going on with %s, to find what else blocks the upgrade", rest.Name)
				found = failure.All(found, rest.Run(ctx))
			}
			return found
		}
	}
	return steps
}

// downloadAll also has the last word on a shortage of space, since the kubeadms that it fetches name their images.
func (w *Work) downloadAll(ctx context.Context) error {
	heldBack := w.survey.cramped
	found := w.downloadHops(ctx)
	if !w.survey.short {
		return found
	}
	_, shortage := w.measureSpace(ctx, w.evictionReserves(ctx))
	if found = failure.All(w.unlessIgnored(shortage), found); found != nil || !heldBack {
		return found
	}
	w.survey.cramped, w.survey.full = false, false
	return w.downloadHops(ctx)
}

func (w *Work) downloadHops(ctx context.Context) (found error) {
	if w.survey.full {
		return nil
	}
	for _, hop := range w.hops() {
		err := hop.download(ctx, w.job.DryRun || w.survey.cramped)
		if err == nil {
			continue
		}
		found = failure.All(found, err)
		// Any other failure is the source's or the disk's, and the next hop would only take as long to meet it.
		if reason := failure.Of(err).Reason; reason != job.VersionNotFound && reason != job.ChecksumMismatch {
			w.survey.cramped = w.survey.cramped || reason == job.DiskFull
			break
		}
	}
	return found
}

func (w *Work) pullAllImages(ctx context.Context) (found error) {
	for _, hop := range w.hops() {
		if !w.survey.cramped && hop.has(node.Kubelet) && (w.job.Role != job.ControlPlane || hop.canAskKubeadm()) {
			found = failure.All(found, hop.pullImages(ctx))
		}
	}
	return found
}

// canAskKubeadm reports whether the new kubeadm can speak of the node's control plane.
func (w *Work) canAskKubeadm() bool {
	return w.job.Role == job.ControlPlane && !w.survey.cutOff && w.has(node.Kubeadm)
}

func (w *Work) ignores(check job.Reason) bool {
	return slices.Contains(ignorable, check) && slices.Contains(w.job.IgnoreChecks, string(check))
}

// unlessIgnored returns the findings that block, and keeps the others as warnings.
func (w *Work) unlessIgnored(findings ...error) (blocking error) {
	for _, err := range failure.Each(failure.All(findings...)) {
		if w.ignores(failure.Of(err).Reason) {
			w.warn(err)
		} else {
			blocking = failure.All(blocking, err)
		}
	}
	return blocking
}

func (w *Work) warn(err error) {
	found := failure.Describe(err)
	w.log.Printf("Going on, though %s", found.Message)
	w.survey.warnings = append(w.survey.warnings, job.Warning{Check: string(found.Reason), Message: found.Message})
}

// orIgnore ends the remedy of an ignorable check.
func orIgnore(check job.Reason) string {
	return " To go ahead all the same, add " + string(check) + " to spec.ignoreChecks of a ClusterUpgrade."
}
