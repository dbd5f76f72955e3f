// Package cli holds the commands of clusterctl-inplace.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// Main runs the program with those arguments, its own path first, and returns the exit code.
func Main(args []string) int {
	// The libraries would log into the middle of the display, and servers' words as they come.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())

	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // Asking for it would undo nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait for the clearing up.

	program, args := args[0], args[1:]
	if strings.HasPrefix(filepath.Base(program), "kubectl_complete-") { // The name by which kubectl asks a plugin.
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := New(program)
	root.SetArgs(args)
	return execute(ctx, root)
}

// plugin is what the commands share.
type plugin struct {
	// name is what the user has typed, such as "kubectl inplace".
	name string
	*connection

	now func() time.Time
	// managerPatience is how long a dry run may go unnoticed.
	managerPatience time.Duration

	in       io.Reader
	out, err *console.Console
}

// New returns the root command of a program that was started under the given path.
func New(program string) *cobra.Command {
	return (&plugin{now: time.Now, managerPatience: 20 * time.Second}).root(program)
}

func (p *plugin) root(program string) *cobra.Command {
	host := "clusterctl"
	if strings.HasPrefix(filepath.Base(program), "kubectl") {
		host = "kubectl"
	}
	p.name = host + " inplace"
	root := &cobra.Command{
		Use:                        host + "-inplace",
		Short:                      "Plan, run and follow in-place upgrades of Cluster API's clusters",
		Annotations:                map[string]string{cobra.CommandDisplayNameAnnotation: p.name},
		Version:                    build.Version(),
		SilenceUsage:               true,
		SilenceErrors:              true,
		SuggestionsMinimumDistance: 2,
		Args:                       unknownCommand,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.SetVersionTemplate(versionLine() + "\n")
	root.SetFlagErrorFunc(usageError)
	p.connection = newConnection(root.PersistentFlags())
	p.completeConnection(root)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Upgrading:", []*cobra.Command{p.planCommand(), p.upgradeCommand(), p.mirrorCommand()}},
		{"Following:", []*cobra.Command{p.statusCommand(), p.logsCommand(), p.historyCommand(), p.certificatesCommand()}},
		{"Steering:", []*cobra.Command{p.approveCommand(), p.suspendCommand(), p.resumeCommand(), p.ignoreWindowsCommand()}},
		{"Stepping in:", []*cobra.Command{p.retryCommand(), p.cancelCommand(), p.abandonCommand(), p.bundleCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			cmd.Example = strings.ReplaceAll(cmd.Example, "PLUGIN", p.name)
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(p.versionCommand(), optionsCommand())

	// As in kubectl, the two dozen connection flags stay out of each command's help.
	root.SetUsageTemplate(strings.NewReplacer(
		"Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}",
		fmt.Sprintf(`Use "%s options" for kubectl's flags, such as --kubeconfig, --context and --namespace.`, p.name),
		".LocalFlags.", ".LocalNonPersistentFlags.",
	).Replace(root.UsageTemplate()))
	return root
}

// run gives a command its streams.
func (p *plugin) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p.in, p.out, p.err = cmd.InOrStdin(), console.New(cmd.OutOrStdout()), console.New(cmd.ErrOrStderr())
		if err := body(cmd.Context(), args); err != nil {
			return err
		}
		return p.out.Err()
	}
}

// command returns a command line to suggest, which reaches the same cluster and namespace as this one.
func (p *plugin) command(args ...string) string {
	return "`" + strings.Join(append(append([]string{p.name}, args...), p.whereFlags()...), " ") + "`"
}

func optionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "options",
		Short: "List kubectl's flags, which every command takes",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), cmd.InheritedFlags().FlagUsages())
			return err
		},
	}
}
