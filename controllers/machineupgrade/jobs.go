package machineupgrade

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/cluster-api/util/container"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// maxRetries bounds the jobs that fail and are started anew. With the runner's pauses that is about half an hour.
const maxRetries = 20

// timeouts lacks that of an upgrade, which is the policy's.
var timeouts = map[job.Kind]time.Duration{
	job.Inspect: 2 * time.Minute,
	job.Stage:   2 * time.Hour, // Half a gigabyte over an edge site's link. A download that stalls fails much sooner.
	job.CleanUp: 2 * time.Minute,
}

// follow sees to it that the phase's job runs, and enters the next phase once it has succeeded.
func (r *Reconciler) follow(ctx context.Context, s *scope, kind job.Kind, next inplacev1.MachineUpgradePhase) (outcome.Outcome, error) {
	key, id := client.ObjectKeyFromObject(s.upgrade), jobID(s.upgrade)
	current := r.runner.Status(key)
	if current.JobID == id && current.Journal != nil {
		s.record(*current.Journal)
		if err := r.noteCertificates(ctx, s, current.Journal.Facts); err != nil {
			return outcome.Outcome{}, err
		}
	}
	switch {
	case current.JobID == id && current.Succeeded():
		s.upgrade.Status.Findings = nil
		return s.enter(next), nil
	case current.JobID == id && current.EndedAt.IsZero():
		return s.running(current), nil
	case current.JobID == id && current.Err == nil && !s.repeats(kind, current.Journal):
		s.upgrade.Status.Phase = inplacev1.MachineUpgradeFailed
		return s.failed(current.Journal), nil
	}

	chosen, err := r.Policies.Get(ctx, s.cluster, s.upgrade.Spec.Policy)
	if err != nil {
		return outcome.Outcome{}, err
	}
	access, err := chosen.Unlock(ctx)
	if err != nil {
		return outcome.Outcome{}, err
	}
	inputs := fmt.Sprint(access.Revision(s.machine), s.upgrade.Spec.IgnoreChecks, s.upgrade.Spec.Kubeadm.OverwriteLocalChanges)

	if current.JobID == id {
		stalled := s.setback(current, access)
		if s.upgrade.Spec.DryRun && current.Err != nil && (current.Setbacks+1 >= dryRunAttempts || s.dryRunIsOverdue()) {
			return s.endDryRun(stalled), nil
		}
		if wait := time.Until(current.RetryAt()); wait > 0 && current.Inputs == inputs {
			stalled.LookAgain = min(wait, outcome.Later)
			return stalled, nil
		}
		if current.Err == nil {
			// The node would answer this ID with the same failure. The next one is stored before it is used.
			s.upgrade.Status.Retries++
			stalled.LookAgain = outcome.AtOnce
			return stalled, nil
		}
	}

	if err := r.deliver(ctx, s, access, newJob(s.upgrade, kind, chosen, access.Source), inputs); err != nil {
		return outcome.Outcome{}, err
	}
	return s.running(r.runner.Status(key)), nil
}

func (r *Reconciler) deliver(ctx context.Context, s *scope, access policy.Access, j job.Job, inputs string) error {
	node, err := access.Transport(ctx, s.machine, s.upgrade.Spec.NodeName, s.upgrade.Spec.DryRun)
	if err == nil {
		r.runner.Follow(client.ObjectKeyFromObject(s.upgrade), node, j, inputs, s.upgrade.Spec.Goal == inplacev1.GoalStage)
	}
	return err
}

// jobID is the same for every manager, so that the next one follows a job instead of starting it again.
func jobID(upgrade *inplacev1.MachineUpgrade) string {
	return fmt.Sprintf("%s-%s-%d", strings.ToLower(string(upgrade.Status.Phase)), upgrade.UID, upgrade.Status.Retries)
}

func newJob(upgrade *inplacev1.MachineUpgrade, kind job.Kind, chosen *policy.Policy, source job.Source) job.Job {
	spec, role := upgrade.Spec, job.Worker
	if spec.ControlPlane {
		role = job.ControlPlane
	}
	var method job.Method
	if spec.ControlPlane && (kind == job.Stage || kind == job.Upgrade) {
		method = job.Method(chosen.Method())
	}
	source.ArtifactVersion, source.Checksums = string(spec.Artifacts.ArtifactVersion), checksumsOf(spec.Artifacts)
	if kind != job.Stage {
		source = job.Source{} // Credentials travel no more often than they must.
	}
	j := job.Job{
		Format: job.Format, ID: jobID(upgrade), Kind: kind,
		NodeName: spec.NodeName, Role: role, Version: spec.Version, ReportedVersion: string(spec.Artifacts.ReportedVersion),
		TimeoutSeconds: int64(cmp.Or(timeouts[kind], chosen.MachineTimeout()).Seconds()),
		Method:         method,
		Source:         source,
		Kubeadm: job.Kubeadm{
			Apply:            spec.Kubeadm.Apply,
			PatchesDirectory: spec.Kubeadm.PatchesDirectory,
			SkipCoreDNS:      spec.Kubeadm.SkipCoreDNS,
			SkipKubeProxy:    spec.Kubeadm.SkipKubeProxy,
			Images:           spec.Kubeadm.Images,

			OverwriteLocalChanges: spec.Kubeadm.OverwriteLocalChanges,
		},
	}
	if kind == job.Stage {
		j.Later, j.DryRun, j.KeepsVersion = laterHops(spec), spec.DryRun, spec.KeepsVersion
	}
	if kind == job.Stage || kind == job.Upgrade || kind == job.Maintain {
		j.Maintenance = maintenanceOf(spec.Maintenance)
		for _, check := range spec.IgnoreChecks {
			j.IgnoreChecks = append(j.IgnoreChecks, string(check))
		}
	}
	return j
}

func laterHops(spec inplacev1.MachineUpgradeSpec) (hops []job.Hop) {
	for _, stop := range spec.Later {
		hop := job.Hop{
			Version: stop.Version, ReportedVersion: string(stop.Artifacts.ReportedVersion),
			ArtifactVersion: string(stop.Artifacts.ArtifactVersion), Checksums: checksumsOf(stop.Artifacts),
			ContainerdVersion: strings.TrimPrefix(stop.ContainerdVersion, "v"),
		}
		// Only an image that is tagged with the version, as kube-proxy's is, is known to be needed at the next.
		for _, image := range spec.Kubeadm.Images {
			if repository, tagged := strings.CutSuffix(image, ":"+container.SemverToOCIImageTag(spec.Version)); tagged {
				hop.Images = append(hop.Images, repository+":"+container.SemverToOCIImageTag(stop.Version))
			}
		}
		hops = append(hops, hop)
	}
	return hops
}

func checksumsOf(artifacts inplacev1.Artifacts) map[string]string {
	checksums := map[string]string{}
	for binary, checksum := range artifacts.Checksums {
		checksums[binary] = strings.ToLower(string(checksum))
	}
	return checksums
}

// repeats reports whether a job that failed is started anew without a person asking for it.
// The agent has already retried what may pass in an upgrade. The other jobs change nothing, and so show when a
// person has corrected the cause.
func (s *scope) repeats(kind job.Kind, journal *job.Journal) bool {
	switch reason := failureOf(journal).Reason; {
	case s.upgrade.Status.Retries >= maxRetries:
		return false
	case s.upgrade.Spec.DryRun:
		return reason == job.NodeBusy && !s.dryRunIsOverdue()
	default:
		return reason == job.NodeBusy || (kind != s.changingKind() && reason != job.InvalidJob)
	}
}
