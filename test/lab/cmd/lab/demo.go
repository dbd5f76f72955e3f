package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	upgradeTimeout = 20 * time.Minute
	// afterthought is how long Cluster API is given to change its mind and replace something after all.
	afterthought = time.Minute

	worker       = "w1"
	keepsakePath = "/var/lib/keepsake"
)

func demoCommand() *cobra.Command {
	var (
		simulated bool
		transport lab.Transport
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Upgrade a cluster in place, show that nothing was replaced, and clear up",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			// In its sandbox everyone is root, so the choice is made outside and passed on as the flag.
			rootless := runtime.GOOS == "linux" && os.Geteuid() != 0
			if err := checkTransport(transport, simulated || rootless); err != nil {
				return err
			}
			if !simulated && rootless {
				say("Real nodes need root, so the nodes of this demo are simulated. Everything else is real.")
				simulated, os.Args = true, append(os.Args, "--simulated")
			}
			opts := lab.Options{Simulated: simulated, Progress: os.Stdout, Plugin: true}
			if os.Getenv("LAB_DIR") != "" {
				if opts.Dir, err = labDir(); err != nil {
					return err
				}
			}
			os.Exit(lab.Run(opts, func(ctx context.Context, l *lab.Lab) error { return demo(ctx, l, transport) }))
			return nil
		},
	}
	cmd.Flags().BoolVar(&simulated, "simulated", false, "simulate the nodes even as root")
	addTransportFlag(cmd, &transport)
	return cmd
}

func demo(ctx context.Context, l *lab.Lab, transport lab.Transport) error {
	cluster, err := createCluster(ctx, l, lab.ClusterSpec{
		Namespace: clusterNamespace, Name: clusterName, Version: lab.OldVersion, ControlPlanes: 1, Workers: 1, Transport: transport,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()

	keepsake := rand.Text()
	say("Writing %s on the disk of %s", keepsakePath, worker)
	if err := cluster.WriteFile(ctx, worker, keepsakePath, keepsake); err != nil {
		return err
	}
	before, err := cluster.Snapshot(ctx)
	if err != nil {
		return err
	}

	if err := showPlugin(ctx, l, "plan", clusterName, "--to", lab.NewVersion); err != nil {
		return err
	}
	say("kubectl annotate labcluster %s %s=%s", clusterName, inplacev1.VersionAnnotation, lab.NewVersion)
	start := time.Now()
	if err := cluster.RequestUpgrade(ctx, lab.NewVersion); err != nil {
		return err
	}
	if err := showPlugin(ctx, l, "status", clusterName, "--watch"); err != nil {
		return err
	}
	took := time.Since(start)

	say("Watching for another minute, in case Cluster API replaces something after all")
	replaced := l.Consistently(ctx, afterthought, func(ctx context.Context) error { return cluster.CheckNothingReplaced(ctx, before) })
	after, err := cluster.Snapshot(ctx)
	if err != nil {
		return err
	}
	fmt.Println()
	if err := before.WriteComparison(os.Stdout, after); err != nil {
		return err
	}
	fmt.Println()
	if replaced != nil {
		return replaced
	}
	if err := cluster.CheckUpgraded(ctx, before, lab.NewVersion); err != nil {
		return err
	}
	if content, err := cluster.ReadFile(ctx, worker, keepsakePath); err != nil {
		return err
	} else if content != keepsake {
		return errors.Errorf("%s on %s has changed", keepsakePath, worker)
	}

	fmt.Printf("Nothing was replaced, and %s is still on the disk of %s.\n", keepsakePath, worker)
	fmt.Printf("The upgrade took %s. The manager's peak memory was %d MiB.\n", took.Round(time.Second), l.ManagerPeakMemory()>>20)
	return nil
}

func showPlugin(ctx context.Context, l *lab.Lab, args ...string) error {
	typed := "clusterctl inplace " + strings.Join(args, " ")
	say("%s", typed)
	fmt.Println()
	defer fmt.Println()
	cmd := l.Dir.Plugin(ctx, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return errors.Wrap(cmd.Run(), typed)
}
