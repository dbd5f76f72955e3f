package clusterupgrade

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/container"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/finalizer"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// machineUpgrades are a ClusterUpgrade's MachineUpgrades, by the name of their Machine.
type machineUpgrades map[string]*inplacev1.MachineUpgrade

var (
	// verified machines are upgraded and in service. Only the end of the ClusterUpgrade waits for them to clean up.
	verified   = phaseIs(inplacev1.MachineUpgradeCleaningUp, inplacev1.MachineUpgradeSucceeded)
	cleaningUp = phaseIs(inplacev1.MachineUpgradeCleaningUp)

	ended = phaseIs(inplacev1.MachineUpgradeSucceeded, inplacev1.MachineUpgradeFailed, inplacev1.MachineUpgradeCancelled)

	// committed machines have had their upgrade job started, and can no longer be stopped.
	committed = phaseIs(inplacev1.MachineUpgradeUpgrading, inplacev1.MachineUpgradeVerifying)
)

func phaseIs(phases ...inplacev1.MachineUpgradePhase) func(*inplacev1.MachineUpgrade) bool {
	return func(m *inplacev1.MachineUpgrade) bool { return slices.Contains(phases, m.Status.Phase) }
}

func inFlight(m *inplacev1.MachineUpgrade) bool {
	return committed(m) || ((m.Spec.Goal == inplacev1.GoalDrain || m.Spec.Goal == inplacev1.GoalUpgrade) && !ended(m) && !verified(m))
}

// told reports whether the MachineUpgrade has been told to stop.
func told(m *inplacev1.MachineUpgrade) bool {
	return m.Spec.Goal == inplacev1.GoalStop || m.Spec.Goal == inplacev1.GoalAbandon
}

// leftChanged reports whether the MachineUpgrade has changed its node, and has neither finished nor undone that.
func leftChanged(m *inplacev1.MachineUpgrade) bool {
	return m.Status.NodeChanged && !m.Status.RolledBack && !verified(m)
}

// atRest reports whether the MachineUpgrade will do nothing more and has no mark left.
func atRest(m *inplacev1.MachineUpgrade) bool { return ended(m) && !finalizer.On(m) }

// where returns the names of the Machines whose MachineUpgrade matches, sorted.
func (all machineUpgrades) where(matches func(*inplacev1.MachineUpgrade) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return !matches(all[name]) })
}

// findings reports what keeps the named Machines, which do not run the target, from being upgraded.
func (all machineUpgrades) findings(names []string) []plan.Finding {
	var findings []plan.Finding
	for _, name := range names {
		m, object := all[name], "Machine/"+name
		if m == nil || !m.DeletionTimestamp.IsZero() {
			continue
		}
		switch result := outcome.Of(m); {
		case result.Stalled:
			findings = append(findings, plan.Finding{
				Severity: plan.Error, Check: result.Reason, Object: object, Message: strings.TrimPrefix(result.Message, object+": "),
			})
		case result.Succeeded:
			findings = append(findings, plan.Finding{
				Severity: plan.Error, Check: "VersionReverted", Object: object,
				Message: fmt.Sprintf("was upgraded, and no longer runs %s, as after a rollback at its console. Find out why, and delete MachineUpgrade/%s to upgrade it again.", m.Spec.Version, m.Name),
			})
		}
	}
	return findings
}

// warnings are what the agents have found on their nodes.
func (all machineUpgrades) warnings() []plan.Finding {
	var findings []plan.Finding
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, found := range all[name].Status.Warnings {
			findings = append(findings, plan.Finding{Severity: plan.Warning, Check: found.Check, Object: found.Object, Message: found.Message})
		}
	}
	return findings
}

// vouched returns, by Node, the containers for which the agents' word still stands.
func (all machineUpgrades) vouched(now time.Time) map[string]workload.Vouched {
	vouched := map[string]workload.Vouched{}
	for _, m := range all {
		vouched[m.Spec.NodeName] = workload.VouchedBy(m, now)
	}
	return vouched
}

// lastProgress returns when a machine last entered a phase.
func (all machineUpgrades) lastProgress() (last time.Time) {
	for _, m := range all {
		if since := m.Status.PhaseSince.Time; since.After(last) {
			last = since
		}
	}
	return last
}

func (r *Reconciler) listMachineUpgrades(ctx context.Context, upgrade *inplacev1.ClusterUpgrade) (machineUpgrades, error) {
	var list inplacev1.MachineUpgradeList
	if err := r.Client.List(ctx, &list, client.InNamespace(upgrade.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: upgrade.Spec.ClusterName}); err != nil {
		return nil, errors.Wrap(err, "listing MachineUpgrades")
	}
	all := machineUpgrades{}
	for i := range list.Items {
		// A move keeps the owner but changes its UID. Deleting with --cascade=orphan does the opposite.
		if m := &list.Items[i]; metav1.IsControlledBy(m, upgrade) || m.Name == machineUpgradeName(upgrade, m.Spec.MachineName) {
			all[m.Spec.MachineName] = m
		}
	}
	return all, nil
}

// machineUpgradeName has a suffix that tells it from the same Machine's part in other ClusterUpgrades.
func machineUpgradeName(upgrade *inplacev1.ClusterUpgrade, machine string) string {
	suffix := sha256.Sum256([]byte(upgrade.UID))
	return fmt.Sprintf("%s-%x", strings.TrimRight(machine[:min(len(machine), 240)], ".-"), suffix[:3])
}

func (r *Reconciler) createMachineUpgrade(ctx context.Context, s *scope, machine *clusterv1.Machine) error {
	m := &inplacev1.MachineUpgrade{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: machine.Namespace,
			Name:      machineUpgradeName(s.upgrade, machine.Name),
			Labels:    map[string]string{clusterv1.ClusterNameLabel: s.cluster.Name},
		},
		Spec: s.machineSpec(machine, inplacev1.GoalStage),
	}
	if err := controllerutil.SetControllerReference(s.upgrade, m, r.Client.Scheme(), controllerutil.WithBlockOwnerDeletion(false)); err != nil {
		return err
	}
	return errors.Wrapf(r.Client.Create(ctx, m), "creating MachineUpgrade %s", m.Name)
}

// updateMachineUpgrade fails if the MachineUpgrade has moved on since the decision was taken.
func (r *Reconciler) updateMachineUpgrade(ctx context.Context, m *inplacev1.MachineUpgrade, spec inplacev1.MachineUpgradeSpec) error {
	patch := client.MergeFromWithOptions(m.DeepCopy(), client.MergeFromWithOptimisticLock{})
	m.Spec = spec
	return errors.Wrapf(r.Client.Patch(ctx, m, patch), "setting the goal of MachineUpgrade %s", m.Name)
}

// machineSpec says what to do to the Machine, given what the cluster runs now.
func (s *scope) machineSpec(machine *clusterv1.Machine, goal inplacev1.MachineUpgradeGoal) inplacev1.MachineUpgradeSpec {
	node, kcp := s.state.Nodes[machine.Status.NodeRef.Name], s.snapshot.ControlPlane
	spec := inplacev1.MachineUpgradeSpec{
		ClusterName: s.cluster.Name, MachineName: machine.Name, NodeName: node.Name, ControlPlane: util.IsControlPlaneMachine(machine),
		Version: s.target.String(), Artifacts: s.artifacts, Policy: s.policyRef, Goal: goal,
		Drain: slices.ContainsFunc(node.Running, func(v version.Version) bool { return !v.SameMinor(s.target) }),
		Kubeadm: inplacev1.KubeadmOptions{
			OverwriteLocalChanges: s.overwriteLocalChanges,

			PatchesDirectory: s.snapshot.PatchesDirectory(machine.Name),
			SkipCoreDNS:      s.state.CoreDNSImage == "" || metav1.HasAnnotation(kcp.ObjectMeta, controlplanev1.SkipCoreDNSAnnotation),
			SkipKubeProxy:    s.state.KubeProxyImage == "" || metav1.HasAnnotation(kcp.ObjectMeta, controlplanev1.SkipKubeProxyAnnotation),
		},
	}
	// "upgrade node" goes to the version in kubeadm's ConfigMap, which "upgrade apply" has to raise first.
	spec.Kubeadm.Apply = spec.ControlPlane && !s.state.ConfiguredVersion.Equal(s.target)

	if !spec.ControlPlane && !spec.Kubeadm.SkipKubeProxy {
		// An image that has no tag to change is not the one that kubeadm will install.
		if image, err := container.ModifyImageTag(s.state.KubeProxyImage, spec.Version); err == nil {
			spec.Kubeadm.Images = []string{image}
		}
	}
	return spec
}
