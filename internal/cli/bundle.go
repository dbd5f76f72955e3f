package cli

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/bundle"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

func (p *plugin) bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle CLUSTER",
		Short: "Save a Cluster's upgrades, objects, events and node journals without secrets, for support",
		Long: `Save a Cluster's upgrades, objects, events and node journals without secrets, for support.

It changes nothing. Objects keep only the fields that are known to be safe. Messages and logs are free
text, in which what looks like a secret is masked: read them before you pass the file on.
Where the policy has SSH access and you may read its Secret, the journals of up to 20 nodes are read too.
What cannot be read is noted, and is no error. plan -f takes the file as it is.`,
		Example: `  PLUGIN bundle prod
  PLUGIN bundle prod --machines prod-cp-x7k2 --file prod.tar.gz`,
		Args:              arguments(1, 1),
		ValidArgsFunction: p.completeArgument(clusterKind),
	}
	var (
		options bundle.Options
		flags   = cmd.Flags()
	)
	file := flags.String("file", "", "The `FILE` to write, which must not exist; by default CLUSTER-bundle-TIME.tar.gz")
	flags.StringSliceVar(&options.Machines, "machines", nil, "Read the nodes of these `MACHINES`; by default first those in trouble or in flight")
	flags.BoolVar(&options.NoNodes, "no-nodes", false, "Log in to no node, and read no Secret")
	flags.StringVar(&options.Policy, "policy", "", "The `NAME` of the UpgradePolicy whose SSH access to use, instead of the upgrade's")
	completeFlag(cmd, "machines", commaSeparated(p.completeNames(machineKind)))
	completeFlag(cmd, "policy", p.completeNames(policyKind))

	cmd.RunE = p.run(func(ctx context.Context, args []string) error {
		options.Cluster, options.Machines = args[0], distinct(options.Machines)
		if !flags.Changed("file") {
			*file = options.Cluster + "-bundle-" + p.now().UTC().Format("20060102-150405") + ".tar.gz"
		}
		if err := checkBundle(options, *file); err != nil {
			return err
		}
		m, err := p.connect()
		if err != nil {
			return err
		}
		options.Namespace = m.namespace
		gathered, err := interruptibly(ctx, func() (*bundle.Bundle, error) { return bundle.Gather(ctx, m, options, p.now()) })
		if errors.Is(err, bundle.ErrNoCluster) {
			return m.noCluster(options.Cluster)
		} else if err != nil {
			return err
		}
		if err := gathered.Save(*file); errors.Is(err, fs.ErrExist) {
			return fileExists(*file)
		} else if err != nil {
			return err
		}
		for _, gap := range gathered.Gaps {
			p.err.Say(console.Yellow, "Not saved: %s", gap)
		}
		p.out.Say(console.Green, "%s has %s and the journals of %s. Read its messages and logs before you pass it on.",
			*file, count(gathered.Objects, "object"), count(len(gathered.Nodes), "node"))
		return nil
	})
	return cmd
}

// checkBundle refuses at once what would otherwise fail after every node was read.
func checkBundle(options bundle.Options, file string) error {
	for _, name := range append([]string{options.Cluster}, options.Machines...) {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return badInputf("%q is not the name of a Cluster or Machine; give the name alone, and its namespace with -n", name)
		}
	}
	if options.NoNodes && (len(options.Machines) > 0 || options.Policy != "") {
		return badInputf("--no-nodes reads no node; leave out --machines and --policy")
	}
	if file == "" || file == "-" {
		return badInputf("--file takes the name of a file; leave it out for one in this directory")
	}
	if _, err := os.Lstat(file); err == nil {
		return fileExists(file)
	}
	if directory, err := os.Stat(filepath.Dir(file)); err != nil || !directory.IsDir() {
		return badInputf("there is no directory %s; create it, or give another --file", filepath.Dir(file))
	}
	return nil
}

func fileExists(file string) error {
	return badInputf("%s exists, and is not replaced; remove it, or give another --file", file)
}
