package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "List the upgrades of one Cluster, or of all in a namespace",
		Args:  cobra.MaximumNArgs(1),
	}
	management := newConnection(cmd.Flags())
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "List the upgrades in every namespace")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		namespace, scope := "", "in any namespace"
		if !*everywhere {
			if namespace, err = management.namespace(); err != nil {
				return err
			}
			scope = "in namespace " + namespace
		}
		upgrades, err := management.clusterUpgrades(cmd.Context(), namespace)
		if err != nil {
			return err
		}
		if len(args) == 1 {
			// By the spec and not by a label, which one written by hand may not have yet.
			upgrades = slices.DeleteFunc(upgrades, func(u inplacev1.ClusterUpgrade) bool { return u.Spec.ClusterName != args[0] })
			scope = fmt.Sprintf("of Cluster %s %s", args[0], scope)
		}
		if len(upgrades) == 0 {
			cmd.PrintErrf("There are no upgrades %s.\n", scope)
			return nil
		}
		return writeStatus(cmd.OutOrStdout(), upgrades, *everywhere)
	}
	return cmd
}

// writeStatus keeps the upgrades of each Cluster together, the newest last.
func writeStatus(w io.Writer, upgrades []inplacev1.ClusterUpgrade, withNamespace bool) error {
	slices.SortStableFunc(upgrades, func(a, b inplacev1.ClusterUpgrade) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Spec.ClusterName, b.Spec.ClusterName),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	rows := [][]string{{"NAMESPACE", "CLUSTER", "UPGRADE", "VERSION", "PHASE", "MACHINES", "LEFT", "AGE", "MESSAGE"}}
	for _, u := range upgrades {
		age := duration.HumanDuration(time.Since(u.CreationTimestamp.Time))
		rows = append(rows, []string{u.Namespace, u.Spec.ClusterName, u.Name, u.Spec.Version, string(u.Status.Phase), u.Status.Progress, timeLeft(u.Status), age, u.Status.Message})
	}
	if !withNamespace {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return writeTable(w, rows)
}

func timeLeft(status inplacev1.ClusterUpgradeStatus) string {
	switch left := time.Until(status.ExpectedAt.Time); {
	case status.ExpectedAt.IsZero():
		return ""
	case left < 0:
		return "overdue"
	default:
		return duration.HumanDuration(left)
	}
}
