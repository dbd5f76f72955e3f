package capi

import (
	"context"
	"maps"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	capiversion "sigs.k8s.io/cluster-api/util/version"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// HandBackTo is what a pool now runs.
type HandBackTo struct {
	Version version.Version

	// Except names the Machines that do not run the version. With any, the pool's templates stay as they are.
	Except []string

	// ReplaceExcepted has the templates written all the same, so that Cluster API replaces those Machines.
	ReplaceExcepted bool

	// Downgrade lets the version take the place of a later patch.
	Downgrade bool

	// CoreDNSTag is the image tag that CoreDNS runs, if known.
	CoreDNSTag string
}

// HandBack is the writes that make Cluster API's objects say what a pool runs. It is worked out from the
// objects as they are, so after a crash it holds exactly the writes that are still missing.
type HandBack struct {
	writes []write

	// result is the pool as it will be.
	result *Pool
}

type write struct{ before, after client.Object }

// NewHandBack works out the writes, in the order in which they are made: Machines, their KubeadmConfigs, and
// then templates from the bottom up. Template hashes and revisions stay, as do MachineSets of earlier revisions.
func NewHandBack(pool *Pool, to HandBackTo) *HandBack {
	h := &HandBack{result: &Pool{
		ID: pool.ID, controlPlane: pool.controlPlane, deployment: pool.deployment,
		configs: maps.Clone(pool.configs), sets: slices.Clone(pool.sets),
	}}

	for _, machine := range pool.Machines {
		if !slices.Contains(to.Except, machine.Name) {
			machine = edit(h, machine, func(m *clusterv1.Machine) { to.declare(&m.Spec.Version) })
		}
		h.result.Machines = append(h.result.Machines, machine)
	}

	switch {
	case len(to.Except) > 0 && !to.ReplaceExcepted && !halfWritten(pool, to):
	case pool.controlPlane != nil:
		h.controlPlane(pool, to)
	default:
		h.workers(pool, to)
	}
	return h
}

func (h *HandBack) controlPlane(pool *Pool, to HandBackTo) {
	// KCP adds feature gates of its own by version, and replaces a Machine whose KubeadmConfig lacks them.
	gates := FeatureGates(pool.controlPlane, to.Version)
	for _, machine := range pool.Machines {
		if config := pool.configs[machine.Name]; config != nil && maps.Equal(config.Spec.ClusterConfiguration.FeatureGates, currentFeatureGates(pool.controlPlane)) {
			h.result.configs[machine.Name] = edit(h, config, func(c *bootstrapv1.KubeadmConfig) {
				c.Spec.ClusterConfiguration.FeatureGates = gates
			})
		}
	}

	h.result.controlPlane = edit(h, pool.controlPlane, func(kcp *controlplanev1.KubeadmControlPlane) {
		to.declare(&kcp.Spec.Version)
		// KCP fails on every reconcile while its pinned tag is below the one that kubeadm installed.
		if dns := &kcp.Spec.KubeadmConfigSpec.ClusterConfiguration.DNS; olderTag(dns.ImageTag, to.CoreDNSTag) {
			dns.ImageTag = to.CoreDNSTag
		}
	})
}

func (h *HandBack) workers(pool *Pool, to HandBackTo) {
	if i := slices.Index(pool.sets, setToHandBack(pool, to)); i >= 0 {
		h.result.sets[i] = edit(h, pool.sets[i], func(set *clusterv1.MachineSet) { to.declare(&set.Spec.Template.Spec.Version) })
	}
	if pool.deployment != nil {
		h.result.deployment = edit(h, pool.deployment, func(d *clusterv1.MachineDeployment) { to.declare(&d.Spec.Template.Spec.Version) })
	}
}

// setToHandBack returns the MachineSet that is the pool's current revision, whether or not an earlier
// attempt has already written it. It returns nil if there is none.
func setToHandBack(pool *Pool, to HandBackTo) *clusterv1.MachineSet {
	if pool.deployment == nil {
		if len(pool.sets) == 0 {
			return nil
		}
		return pool.sets[0]
	}
	handedBack := pool.deployment.DeepCopy()
	to.declare(&handedBack.Spec.Template.Spec.Version)
	written, unwritten := currentSet(handedBack, pool.sets), currentSet(pool.deployment, pool.sets)

	// Either may be an empty earlier revision that happens to match.
	if unwritten == nil || (written != nil && ptr.Deref(written.Spec.Replicas, 0) > 0) {
		return written
	}
	return unwritten
}

// halfWritten reports whether the pool's MachineSet has the version and its MachineDeployment not yet. That must
// be finished come what may: a deployment that matches none of its sets replaces every Machine.
func halfWritten(pool *Pool, to HandBackTo) bool {
	if pool.deployment == nil {
		return false
	}
	set := setToHandBack(pool, to)
	return set != nil && set != currentSet(pool.deployment, pool.sets)
}

// Done reports whether there is nothing left to write.
func (h *HandBack) Done() bool { return len(h.writes) == 0 }

// Write makes the writes. The Cluster must be paused: a running owner would put its cached version back.
// They are merge patches, because a server-side apply would conflict with those owners.
func (h *HandBack) Write(ctx context.Context, c client.Client) error {
	for _, w := range h.writes {
		ctrl.LoggerFrom(ctx).Info("Recording the new version", "object", ID(w.after))
		if err := c.Patch(ctx, w.after, client.MergeFromWithOptions(w.before, client.MergeFromWithOptimisticLock{})); err != nil {
			return errors.Wrapf(err, "writing the new version to %s", ID(w.after))
		}
	}
	return nil
}

// Rehearse tries the last write, that of the pool's template, as a dry run. That shows whether a webhook
// would refuse it while there is still time to change nothing.
func (h *HandBack) Rehearse(ctx context.Context, c client.Client) error {
	if h.Done() {
		return nil
	}
	w := h.writes[len(h.writes)-1]
	return c.Patch(ctx, w.after.DeepCopyObject().(client.Object), client.MergeFrom(w.before), client.DryRunAll)
}

// edit returns an edited copy of the object, and notes the write if the edit changed anything.
func edit[T client.Object](h *HandBack, before T, change func(T)) T {
	after := before.DeepCopyObject().(T)
	change(after)
	if !equality.Semantic.DeepEqual(before, after) {
		h.writes = append(h.writes, write{before, after})
	}
	return after
}

// declare sets a declared version. It lowers one only in a Downgrade, and leaves an object that declares none without.
func (to HandBackTo) declare(declared *string) {
	if current, err := version.Parse(*declared); err == nil && (current.Compare(to.Version) <= 0 || (to.Downgrade && current.SameMinor(to.Version))) {
		*declared = to.Version.String()
	}
}

func olderTag(pinned, running string) bool {
	a, errA := capiversion.ParseTolerantImageTag(pinned)
	b, errB := capiversion.ParseTolerantImageTag(running)
	return errA == nil && errB == nil && capiversion.Compare(a, b, capiversion.WithoutPreReleases()) < 0
}

// FeatureGates returns kubeadm's feature gates as the KubeadmControlPlane wants them at a version.
func FeatureGates(kcp *controlplanev1.KubeadmControlPlane, v version.Version) map[string]bool {
	spec := kcp.Spec.KubeadmConfigSpec.DeepCopy()
	desiredstate.DefaultFeatureGates(spec, Semver(v))
	return spec.ClusterConfiguration.FeatureGates
}

// currentFeatureGates returns them at the version that it declares. A KubeadmConfig that has any others is
// either written already, or out of date for a reason that the hand-back must not hide.
func currentFeatureGates(kcp *controlplanev1.KubeadmControlPlane) map[string]bool {
	declared, _ := version.Parse(kcp.Spec.Version)
	return FeatureGates(kcp, declared)
}

// Semver converts a version for Cluster API's functions.
func Semver(v version.Version) semver.Version {
	converted, _ := semver.ParseTolerant(v.String()) // Only the zero Version fails, and gives the zero value.
	return converted
}
