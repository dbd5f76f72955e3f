package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func (p *plugin) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "history [CLUSTER]",
		Short:             "List the upgrades that have ended, the latest last",
		Example:           "  PLUGIN history prod",
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	everywhere, output := everywhereFlag(cmd), outputFlag(cmd)
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		l, err := p.list(ctx, optional(args), *everywhere)
		if err != nil {
			return err
		}
		l.upgrades = where(l.upgrades, finished)
		slices.SortStableFunc(l.upgrades, byEnd)
		return p.printList(l, output, "finished upgrades", historyRows)
	})
	return cmd
}

func historyRows(upgrades []*inplacev1.ClusterUpgrade) [][]string {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "UPGRADE", "FROM", "TO", "MACHINES", "FINISHED", "TOOK", "RESULT"}}
	for _, u := range upgrades {
		to := target(u)
		if work := maintained(u.Spec.Only, u.Status.Hops); work != "" {
			to += " (" + work + ")"
		}
		rows = append(rows, []string{
			u.Namespace, u.Spec.ClusterName, u.Name, oldestVersion(u.Status.Hops), to, u.Status.Progress,
			u.Status.FinishedAt.UTC().Format(time.RFC3339), took(u), resultOf(u),
		})
	}
	return rows
}

// oldestVersion is the oldest that the hops set out from.
func oldestVersion(hops []inplacev1.Hop) string {
	var from []version.Version
	for _, hop := range hops {
		if parsed, err := version.Parse(hop.From); err == nil {
			from = append(from, parsed)
		}
	}
	if len(from) == 0 {
		return ""
	}
	return slices.MinFunc(from, version.Version.Compare).String()
}

func resultOf(u *inplacev1.ClusterUpgrade) string {
	switch result := string(u.Status.Phase); {
	case u.Spec.DryRun && slices.ContainsFunc(u.Status.Findings, blocks):
		return result + " (dry run, blocked)"
	case u.Spec.DryRun:
		return result + " (dry run)"
	case outcome.Of(u).Reason == "Abandoned":
		return "Abandoned"
	case len(failedHooks(u)) > 0:
		return result + " (" + count(len(failedHooks(u)), "failed hook") + ")"
	default:
		return result
	}
}
