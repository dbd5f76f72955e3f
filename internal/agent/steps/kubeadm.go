package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/backup"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/render"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	firstMinorWithV1beta4 = 31
	// firstMinorWithPhases gave "upgrade apply" phases, and made the add-ons a phase of "upgrade node".
	firstMinorWithPhases = 32
)

// kubeadm does not say which failures may pass. Its health Job has only 15 seconds, and after an interruption
// it has been seen to need three attempts.
var (
	preflightRetries = retries{attempts: 5, pause: 5 * time.Second}
	upgradeRetries   = retries{attempts: 5, pause: 5 * time.Second}
)

// preflight has the staged kubeadm make its checks, while a failure still leaves the node as it was.
func (w *Work) preflight(ctx context.Context) error {
	if err := w.retry(ctx, clusterRetries, func() error { return w.checkClusterVersion(ctx) }); err != nil {
		return err
	}
	var args []string
	switch {
	case !w.job.Kubeadm.Apply:
		// This phase takes no --kubeconfig. Its default is the one that the upgrade is given.
		args = []string{"upgrade", "node", "phase", "preflight"}
	case w.target.Minor() >= firstMinorWithPhases:
		args = append([]string{"upgrade", "apply", "phase", "preflight", "--yes"}, w.applyArgs()...)
	default:
		args = append([]string{"upgrade", "plan"}, w.applyArgs()...)
	}
	return w.retry(ctx, preflightRetries, func() error { return w.kubeadm(ctx, w.stagedPath(node.Kubeadm), args) })
}

// checkClusterVersion covers what "upgrade node" does not check. It takes a control plane to the version in
// kubeadm-config, whatever that is, and lets a kubelet overtake the API servers.
func (w *Work) checkClusterVersion(ctx context.Context) error {
	if w.job.Kubeadm.Apply {
		return nil
	}
	config, err := w.node.ClusterConfiguration(ctx)
	if err != nil {
		return err
	}
	cluster, err := version.Parse(fmt.Sprint(config["kubernetesVersion"]))
	if err != nil {
		return errors.Wrap(err, "failed to read kubernetesVersion in ConfigMap kube-system/kubeadm-config")
	}
	if cluster.Minor() < w.target.Minor() || (w.job.Role == job.ControlPlane && !cluster.Satisfies(w.target)) {
		return failure.Errorf(job.InvalidJob, "ConfigMap kube-system/kubeadm-config has the cluster at %s: a first control-plane node must apply %s before this one", cluster, w.target)
	}
	return nil
}

func (w *Work) runKubeadm(ctx context.Context) error {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	args := []string{"upgrade", "node", "--kubeconfig=" + w.node.Kubeconfig()}
	if w.job.Kubeadm.Apply {
		// The health Job has passed in preflight. Run again, it could only strand a node that is half done.
		args = append([]string{"upgrade", "apply", "--yes"}, w.applyArgs("CreateJob")...)
	}
	args = append(args, w.patchesArgs()...)
	if w.method == job.OneRestart {
		args = append(args, "--certificate-renewal=false") // They are new, and what mounts them has been restarted.
	}
	if phases := w.skippedPhases(); len(phases) > 0 {
		args = append(args, "--skip-phases="+strings.Join(phases, ","))
	}

	b, err := w.backup()
	if err != nil {
		return err
	}
	whileItMayPass := upgradeRetries
	whileItMayPass.when = func(error) (time.Duration, bool) { return 0, w.suspect == nil || w.suspect.Restarts < crashLoop }
	err = w.retry(ctx, whileItMayPass, func() error {
		if err := w.prepareAttempt(ctx); err != nil {
			return err
		}
		// Left to itself, kubeadm 1.35.0 may empty the file, on which its next attempt would fail.
		if err := w.dropRetiredFlag(); err != nil {
			return err
		}
		return w.witness(ctx, b, func(ctx context.Context) error { return w.kubeadm(ctx, installed[node.Kubeadm], args) })
	})
	if err != nil {
		return failure.Classify(job.KubeadmFailed, err)
	}
	return w.withBackup(w.syncFiles)(ctx)
}

func (w *Work) skippedPhases() (phases []string) {
	if w.target.Minor() < firstMinorWithPhases {
		return nil
	}
	// It has passed before the switch. Its Job would now wait for a controller manager to take the Lease.
	if w.method == job.OneRestart && w.job.Kubeadm.Apply {
		phases = append(phases, "preflight")
	}
	for _, addon := range w.skippedAddons() {
		phases = append(phases, "addon/"+addon)
	}
	return phases
}

// prepareAttempt clears up after an earlier one, which may have been cut short.
func (w *Work) prepareAttempt(ctx context.Context) error {
	if err := cmp.Or(w.withBackup(w.mendFiles)(ctx), w.withBackup(w.mendKeyPairs)(ctx),
		w.pruneKubeadmBackups(false), w.withBackup(w.requireRoomForEtcd)(ctx)); err != nil {
		return err
	}
	// Attempts are too few to spend on an API that is away, as it is after a reboot or a failed attempt.
	if err := w.await(ctx, func() error { _, err := w.node.ClusterConfiguration(ctx); return err }); err != nil {
		return err
	}
	return cmp.Or(w.withBackup(w.mendNodeSettings)(ctx), w.withBackup(w.awaitQuorum)(ctx))
}

// mendNodeSettings lets kubeadm start over with moving them into a file, which a power cut may have lost while the
// cluster remembers their removal.
func (w *Work) mendNodeSettings(ctx context.Context, b *backup.Backup) error {
	if !slices.ContainsFunc(b.Files, func(file backup.File) bool { return standsInForNode(file) && !file.Changed(w.host) }) {
		return nil
	}
	if present, err := w.node.Read(ctx, b.NodeSettings); err != nil || len(present) == len(b.NodeSettings) {
		return err
	}
	for _, file := range b.Files {
		if file.Kind == backup.KubeletConfig && file.Changed(w.host) {
			if err := w.restore(ctx, file); err != nil {
				return err
			}
		}
	}
	return w.restoreSettings(ctx, "the Node", b.NodeSettings)
}

func (w *Work) patchesArgs() []string {
	if dir := w.job.Kubeadm.PatchesDirectory; dir != "" {
		return []string{"--patches=" + dir}
	}
	return nil
}

func (w *Work) stagedKubeadm() render.Kubeadm {
	return render.Kubeadm{Node: w.node, Program: w.stagedPath(node.Kubeadm), PatchesDirectory: w.job.Kubeadm.PatchesDirectory}
}

// applyArgs are common to "upgrade apply" and its preflight. The exact version keeps kubeadm off the internet.
func (w *Work) applyArgs(ignoredChecks ...string) []string {
	args := []string{w.job.Version, "--kubeconfig=" + w.node.Kubeconfig()}
	if release, _, _ := strings.Cut(w.job.Version, "+"); strings.Contains(release, "-") {
		// To kubeadm a vendor's suffix looks like a pre-release, and the job asks for it by name.
		args = append(args, "--allow-experimental-upgrades")
	}
	if w.job.Kubeadm.SkipCoreDNS {
		ignoredChecks = slices.Concat(ignoredChecks, []string{"CoreDNSUnsupportedPlugins", "CoreDNSMigration"})
	}
	if len(ignoredChecks) > 0 {
		args = append(args, "--ignore-preflight-errors="+strings.Join(ignoredChecks, ","))
	}
	return args
}

// skippedAddons returns names that are those of kubeadm's phases and of the add-ons' ConfigMaps alike.
func (w *Work) skippedAddons() []string {
	var addons []string
	if w.job.Role == job.ControlPlane && w.job.Kubeadm.SkipCoreDNS {
		addons = append(addons, "coredns")
	}
	if w.job.Role == job.ControlPlane && w.job.Kubeadm.SkipKubeProxy {
		addons = append(addons, "kube-proxy")
	}
	return addons
}

// checkSkippedAddons refuses to overwrite an add-on with an older kubeadm, which leaves one alone only if its
// ConfigMap is missing.
func (w *Work) checkSkippedAddons(ctx context.Context) error {
	if w.target.Minor() >= firstMinorWithPhases {
		return nil
	}
	for _, addon := range w.skippedAddons() {
		_, err := w.node.ConfigMap(ctx, addon)
		if err == nil {
			return failure.Errorf(job.InvalidJob, "kubeadm %s cannot leave %s alone while ConfigMap kube-system/%[2]s exists: have the add-on mount a copy and then remove that ConfigMap, or stop skipping the add-on", w.target, addon)
		}
		if !errors.Is(err, node.ErrNotFound) {
			return err
		}
	}
	return nil
}

// kubeadm runs one command, with its output in the log and its complaint in the error.
func (w *Work) kubeadm(ctx context.Context, program string, args []string) error {
	w.log.Printf("Running kubeadm %s", strings.Join(args, " "))
	output := &kubeadmOutput{log: w.log}
	err := w.host.Run(ctx, host.Command{Path: program, Args: args, Stdout: output, Stderr: output})
	output.endLine()
	if err != nil {
		return failure.Errorf(job.KubeadmFailed, "kubeadm %s %s failed (%v): %s", args[0], args[1], err, output.complaint())
	}
	return nil
}
