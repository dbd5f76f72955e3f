package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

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
		hop, err := latestHop(all, name, m.namespace)
		switch {
		case err != nil:
			return err
		case output.forPrograms():
			return output.write(p.out, map[string]any{
				"machine": hop.Spec.MachineName, "machineUpgrade": hop.Name, "version": hop.Spec.Version, "phase": hop.Status.Phase,
				"log": orEmpty(hop.Status.Log), "componentLog": orEmpty(hop.Status.ComponentLog),
			})
		default:
			return p.printLogs(ctx, m, hop, *follow)
		}
	})
	return cmd
}

// withoutKind lets a name be given as messages have it, as Kind/name.
func withoutKind(text, kind string) (name string, hadKind bool) {
	if prefix, name, found := strings.Cut(text, "/"); found && name != "" && strings.EqualFold(prefix, kind) {
		return name, true
	}
	return text, false
}

// latestHop returns the newest MachineUpgrade of the Machine or, failing that, of the one Node with that name.
func latestHop(all []*inplacev1.MachineUpgrade, name, namespace string) (*inplacev1.MachineUpgrade, error) {
	if hop := newestOfEach(all)[name]; hop != nil {
		return hop, nil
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

func (p *plugin) printLogs(ctx context.Context, m *management, hop *inplacev1.MachineUpgrade, follow bool) error {
	var agent, component tail
	show := func() {
		lines, gap := agent.news(hop.Status.Log)
		if gap && len(lines) >= job.MaxLogLines {
			p.err.Say(console.Yellow, "Lines may be missing here. `inplace-agent logs` on the node has them all.")
		}
		p.printLines(lines)
		if lines, _ = component.news(hop.Status.ComponentLog); len(lines) > 0 {
			p.out.Print(console.Bold.Linef("--- The log of the component that failed ---"))
			p.printLines(lines)
		}
	}
	show()
	if !follow || machineupgrades.Ended(hop) {
		if len(agent)+len(component) == 0 {
			p.err.Printf("MachineUpgrade %s has no log.", hop.Name)
		}
		return nil
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var watching contact
	for changes := m.watchMachineUpgrades(ctx, named(hop.Name)); p.out.Err() == nil; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case n := <-changes:
			if text := watching.note(n.trouble); text != "" {
				p.err.Printf("%s", text)
			}
			hop, _ = n.about(hop)
			if show(); machineupgrades.Ended(hop) {
				p.err.Printf("%s", machineLine(hop))
				return nil
			} else if n.gone(hop) {
				return errors.Errorf("MachineUpgrade %s was deleted", hop.Name)
			}
		}
	}
	return p.out.Err()
}

func (p *plugin) printLines(lines []string) {
	for _, line := range lines {
		p.out.Printf("%s", line)
	}
}

// tail is the end of what was printed of a log that is seen only through a sliding window.
type tail []string

// news returns the window's lines that were not printed yet, and whether it has left the last of those behind. Lines
// have neither numbers nor times, so the longest overlap is taken for the true one.
func (t *tail) news(window []string) (lines []string, gap bool) {
	printed := *t
	overlap := min(len(window), len(printed))
	for overlap > 0 && !slices.Equal(window[:overlap], printed[len(printed)-overlap:]) {
		overlap--
	}
	if overlap == 0 && len(printed) > 0 {
		// A window may also go back, as when a manager that has restarted follows the job anew, or begin earlier.
		if indexOf(window, printed) >= 0 {
			return nil, false
		} else if start := indexOf(printed, window); start >= 0 {
			overlap = start + len(printed)
		}
	}
	*t = slices.Concat(printed[max(len(printed)-4*job.MaxLogLines, 0):], window[overlap:])
	return window[overlap:], overlap == 0 && len(printed) > 0
}

func indexOf(part, whole []string) int {
	for start := 0; start+len(part) <= len(whole); start++ {
		if slices.Equal(part, whole[start:start+len(part)]) {
			return start
		}
	}
	return -1
}
