package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/machineupgrades"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func (p *plugin) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs (MACHINE | hookrun/NAME)",
		Short: "Print the end of the agent's log of a Machine's latest hop, or of a hook's output",
		Long: `Print the end of the agent's log of a Machine's latest hop, and after a failure that of the component
which caused it. A Node's name will do as well. The whole log is on the node: inplace-agent logs.

Given a HookRun, or a Machine or Cluster with --hook, print the end of that hook's output instead.`,
		Example: `  PLUGIN logs prod-cp-x7k2 -f
  PLUGIN logs prod --hook quiesce`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(machineKind),
	}
	follow, output := cmd.Flags().BoolP("follow", "f", false, "Keep printing new lines until the hop or the hook ends"), outputFlag(cmd)
	hook := cmd.Flags().String("hook", "", "Print the output of the latest run of the hook with this `NAME`")
	completeFlag(cmd, "hook", cobra.NoFileCompletions)
	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		if *follow && output.forPrograms() {
			return badInputf("--follow prints lines, and cannot be combined with --output")
		}
		m, err := p.connect()
		if err != nil {
			return err
		}
		if _, isRun := withoutKind(args[0], "HookRun"); isRun || *hook != "" {
			return p.hookLogs(ctx, m, args[0], *hook, *follow, output)
		}
		all, err := m.machineUpgrades(ctx, "")
		if err != nil {
			return err
		}
		name, _ := withoutKind(args[0], "Machine")
		turn, err := latestTurn(all, name, m.namespace)
		switch {
		case err != nil:
			return err
		case output.forPrograms():
			return output.write(p.out, map[string]any{
				"machine": turn.Spec.MachineName, "machineUpgrade": turn.Name, "version": turn.Spec.Version, "phase": turn.Status.Phase,
				"log": orEmpty(turn.Status.Log), "componentLog": orEmpty(turn.Status.ComponentLog),
			})
		default:
			return p.printLogs(ctx, m, turn, *follow)
		}
	})
	return cmd
}

// latestTurn returns the newest MachineUpgrade of the Machine or, failing that, of the one Node with that name.
func latestTurn(all []*inplacev1.MachineUpgrade, name, namespace string) (*inplacev1.MachineUpgrade, error) {
	if turn := newestOfEach(all)[name]; turn != nil {
		return turn, nil
	}
	byNode := newestOfEach(where(all, func(m *inplacev1.MachineUpgrade) bool { return m.Spec.NodeName == name }))
	switch machines := slices.Sorted(maps.Keys(byNode)); len(machines) {
	case 0:
		return nil, badInputf("no Machine %s in namespace %s has a MachineUpgrade; check the name, or wait until its hop comes up", name, namespace)
	case 1:
		return byNode[machines[0]], nil
	default:
		return nil, badInputf("several Machines have a Node %s; name one of %s", name, some(machines, len(machines), namesShown))
	}
}

func (p *plugin) printLogs(ctx context.Context, m *management, turn *inplacev1.MachineUpgrade, follow bool) error {
	var agent, component tail
	show := func() {
		lines, gap := agent.news(turn.Status.Log)
		if gap && len(lines) >= job.MaxLogLines {
			p.err.Say(console.Yellow, "Lines may be missing here. `inplace-agent logs` on the node has them all.")
		}
		p.printLines(lines)
		if lines, _ = component.news(turn.Status.ComponentLog); len(lines) > 0 {
			p.out.Print(console.Bold.Linef("--- The log of the component that failed ---"))
			p.printLines(lines)
		}
	}
	show()
	if !follow || machineupgrades.Ended(turn) {
		if len(agent)+len(component) == 0 {
			p.err.Printf("MachineUpgrade %s has no log.", turn.Name)
		}
		return nil
	}

	err := followRecord(ctx, p, turn, m.watchMachineUpgrades, func(latest *inplacev1.MachineUpgrade) bool {
		turn = latest
		show()
		return machineupgrades.Ended(turn)
	})
	if errors.Is(err, errDeleted) {
		return errors.Errorf("MachineUpgrade %s was deleted", turn.Name)
	} else if err == nil {
		p.err.Printf("%s", machineLine(turn))
	}
	return err
}

var errDeleted = errors.New("the record was deleted")

// followRecord shows each new state of a record, until show says that it has ended.
func followRecord[T client.Object](ctx context.Context, p *plugin, record T, watch func(context.Context, ...client.ListOption) <-chan news[T], show func(T) (ended bool)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var watching contact
	for changes := watch(ctx, named(record.GetName())); p.out.Err() == nil; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case n := <-changes:
			if text := watching.note(n.trouble); text != "" {
				p.err.Printf("%s", text)
			}
			if record, _ = n.about(record); show(record) {
				return nil
			} else if n.gone(record) {
				return errDeleted
			}
		}
	}
	return p.out.Err()
}
