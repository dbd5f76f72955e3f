package machineupgrade

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// recordReboot keeps in the status what no node can say while it is down.
func (s *scope) recordReboot(journal job.Journal) {
	switch status := &s.upgrade.Status; {
	case journal.State != job.Running || journal.Boot == nil || status.Step != job.RebootStep:
		status.RebootingSince = metav1.Time{}
	case status.RebootingSince.IsZero():
		status.RebootingSince = metav1.Now()
	}
}

// followChange follows the job that changes the node. That a node cannot be reached is no news while it reboots.
func (r *Reconciler) followChange(ctx context.Context, s *scope) (outcome.Outcome, error) {
	result, err := r.follow(ctx, s, s.changingKind(), inplacev1.MachineUpgradeVerifying)
	_, needsPerson := policy.AsFinding(err)
	if s.upgrade.Status.RebootingSince.IsZero() || needsPerson || apierrors.IsConflict(err) || result.Reason == string(transport.HostKeyMismatch) {
		return result, err
	}
	chosen, unreadable := r.Policies.Get(ctx, s.cluster, s.upgrade.Spec.Policy)
	if unreadable != nil {
		return result, unreadable
	}
	return s.rebooting(time.Since(s.upgrade.Status.RebootingSince.Time), chosen.MachineTimeout(), result.LookAgain), nil
}

func (s *scope) rebooting(waited, timeout, retryIn time.Duration) outcome.Outcome {
	result := outcome.Working("Rebooting", s.about("is rebooting."), outcome.Later)
	if waited > timeout {
		result = outcome.Stalled(machineupgrades.NodeNotReturned, s.about(fmt.Sprintf(
			"has not returned within %s of its reboot, or cannot be reached. Look at its console: its packages are not rolled back, so it may need its previous kernel. "+
				"Bring it back, and the upgrade goes on by itself.", timeout)))
		result.LookAgain = outcome.Later
	}
	if retryIn != outcome.NoTimer {
		result.LookAgain = min(result.LookAgain, retryIn)
	}
	return result
}
