package machineupgrade

import (
	"strings"
	"time"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

// Somebody waits for a dry run, so it tries a node only so often, and starts no attempt this late in a phase.
const (
	dryRunAttempts = 2
	dryRunPatience = time.Minute
)

func (s *scope) dryRunIsOverdue() bool {
	return time.Since(s.upgrade.Status.PhaseSince.Time) > dryRunPatience
}

// endDryRun fails a dry run with what a real one would stall on, which is its finding unless it has others.
func (s *scope) endDryRun(stall outcome.Outcome) outcome.Outcome {
	s.upgrade.Status.Phase = inplacev1.MachineUpgradeFailed
	if len(s.upgrade.Status.Findings) == 0 {
		s.add(stall.Reason, strings.TrimPrefix(stall.Message, s.about("")))
	}
	stall.Stalled, stall.LookAgain = true, outcome.AtOnce
	return stall
}
