package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

func (p *plugin) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "List the upgrades of one Cluster, or of all in a namespace",
		Long: `List the upgrades of one Cluster, or of all in a namespace. Below them are the updates that each Cluster could
take by its catalog's rules, automatic or not.

With --watch and a Cluster, follow its upgrade machine by machine until it ends, and exit with 1 if it
was cancelled. With --watch and no Cluster, or with -A or -o, show each change until Ctrl-C.`,
		Example: `  PLUGIN status -A
  PLUGIN status prod --watch`,
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	everywhere, output := everywhereFlag(cmd), outputFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "Keep showing what changes")
	timeout := timeoutFlag(cmd, "How long to watch before giving up with an error")

	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		ctx, cancel := timeout.limit(ctx)
		defer cancel()
		l, err := p.list(ctx, optional(args), *everywhere)
		switch {
		case err != nil:
			return err
		case *watch && l.cluster != "" && !*everywhere && !output.forPrograms():
			return p.watchCluster(ctx, l)
		case *watch:
			return p.watchList(ctx, l, output)
		default:
			defer p.advise(l, output)
			l.updates = p.updates(ctx, l)
			return p.printList(l, output, "upgrades", p.statusRows)
		}
	})
	return cmd
}

// advise follows the table, on the other stream. Across namespaces, the commands would not reach their Clusters.
func (p *plugin) advise(l listing, output *output) {
	if output.forPrograms() || l.namespace == "" {
		return
	}
	for _, u := range where(l.upgrades, underWay) {
		if advice := p.advice(u); advice != "" && advice != stalledAdvice { // The row says that much.
			p.err.Say(console.Yellow, "%s: %s", u.Name, advice)
		}
		if ignored := where(failedHooks(u), func(f inplacev1.Finding) bool { return !blocks(f) }); len(ignored) > 0 {
			p.err.Say(console.Yellow, "%s: It goes on without %s. See %s.", u.Name, count(len(ignored), "failed hook"), p.command("logs", strings.ToLower(ignored[0].Object)))
		}
	}
}

func (p *plugin) statusRows(upgrades []*inplacev1.ClusterUpgrade) [][]string {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "UPGRADE", "VERSION", "PHASE", "MACHINES", "LEFT", "AGE", "MESSAGE"}}
	for _, u := range upgrades {
		message := u.Status.Message
		if u.Spec.DryRun {
			message = "(dry run) " + message
		}
		rows = append(rows, []string{
			u.Namespace, u.Spec.ClusterName, u.Name, u.Spec.Version, string(u.Status.Phase), u.Status.Progress,
			timeLeft(u.Status, p.now()), span(p.now().Sub(u.CreationTimestamp.Time)), message,
		})
	}
	return rows
}

const overdue = "overdue"

func timeLeft(status inplacev1.ClusterUpgradeStatus, now time.Time) string {
	switch left := status.ExpectedAt.Sub(now); {
	case status.ExpectedAt.IsZero():
		return ""
	case left < 0:
		return overdue
	default:
		return span(left)
	}
}
