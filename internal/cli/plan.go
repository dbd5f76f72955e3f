package cli

import (
	"context"

	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func (p *plugin) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan (CLUSTER | -f FILE) --to VERSION",
		Short: "Show what an upgrade would do, what would block it and how long it would take",
		Long: `Show what an upgrade would do, what would block it and how long it would take.

By default the manager makes a dry run, which runs every check, on the nodes too, and changes nothing
that runs. Its record is deleted afterwards. With --objects-only or -f the plugin plans by itself,
from Cluster API's objects alone. With -f it uses no network and no kubeconfig.

The exit code is 0 if the upgrade can go ahead, 1 if a finding blocks it, and 2 if there is no plan.`,
		Example: `  PLUGIN plan prod --to v1.34.3
  PLUGIN plan prod --to v1.34.3 --via v1.32.3,v1.33.4 --pools prod-cp -o json
  PLUGIN plan prod --only certificates
  kubectl get cluster-api -o yaml | PLUGIN plan prod -f - --to v1.34.3`,
		Args:              arguments(0, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	request, files, output := p.requestFlags(cmd), filesFlag(cmd), outputFlag(cmd, "wide")
	objectsOnly := cmd.Flags().Bool("objects-only", false, "Plan from the Cluster's objects, without the manager and without a write")
	timeout := timeoutFlag(cmd, "How long to wait for the plan")

	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		if len(args) == 0 && len(*files) == 0 {
			return badInputf("name a Cluster, or give its saved objects with -f")
		}
		spec, err := request.spec(optional(args))
		if err != nil {
			return err
		}
		fromObjects := *objectsOnly || len(*files) > 0
		if fromObjects && len(spec.InfrastructureTemplates) > 0 {
			return badInputf("only a dry run can check --templates; leave it out with -f or --objects-only")
		}
		ctx, cancel := timeout.limit(ctx)
		defer cancel()

		var result forecast
		if fromObjects {
			result, err = p.planFromObjects(ctx, *files, spec)
		} else {
			result, err = p.planLive(ctx, spec)
		}
		if err == nil {
			err = result.write(p.out, output)
		}
		if err == nil && result.blocked() {
			return errSaid
		}
		return badInput(err) // Whatever the cause, since 1 means that a finding blocks.
	})
	return cmd
}

func (p *plugin) planLive(ctx context.Context, spec inplacev1.ClusterUpgradeSpec) (forecast, error) {
	m, err := p.connect()
	if err != nil {
		return forecast{}, err
	}
	if err := m.defaultVersion(ctx, &spec); err != nil {
		return forecast{}, err
	}
	return p.dryRun(ctx, m, spec)
}

// planFromObjects takes them from the files or, without any, from the management cluster.
func (p *plugin) planFromObjects(ctx context.Context, files []string, spec inplacev1.ClusterUpgradeSpec) (forecast, error) {
	return interruptibly(ctx, func() (forecast, error) {
		objects, namespace, err := p.objects(ctx, files, spec.ClusterName)
		if err != nil {
			return forecast{}, err
		}
		result, err := objects.Plan(namespace, spec, p.now())
		return forecast{namespace: result.Namespace, cluster: result.Cluster, only: spec.Only, ClusterUpgradeStatus: result.Status}, err
	})
}
