// Command lab is a playground for the manager. docs/lab.md is its manual.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

// The one cluster of a lab that was started from the command line.
const (
	clusterNamespace = "default"
	clusterName      = "demo"
)

func main() {
	root := &cobra.Command{
		Use:               "lab",
		Short:             "Run Cluster API, the manager and a cluster to upgrade, all on this machine",
		Long:              "Run Cluster API, the manager and a cluster to upgrade, all on this machine.\n\nLAB_DIR chooses the lab's directory, so that several labs can run side by side.",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(upCommand(), kubectlCommand(), inplaceCommand(), execCommand(), killManagerCommand(), downCommand(), demoCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

// labDir returns LAB_DIR, or else a directory in the user's cache.
func labDir() (lab.Dir, error) {
	if dir := os.Getenv("LAB_DIR"); dir != "" {
		dir, err := filepath.Abs(dir)
		return lab.Dir(dir), errors.WithStack(err)
	}
	cache, err := artifacts.UserCache(log.New(io.Discard, "", 0))
	if err != nil {
		return "", err
	}
	return lab.Dir(filepath.Join(cache.Dir, "lab")), nil
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "End the lab, or clear up after one that crashed",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			dir, err := labDir()
			if err != nil {
				return err
			}
			return dir.Down()
		},
	}
}

// become replaces this process with cmd, which so gets its input, output, signals and exit code.
func become(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return errors.WithStack(cmd.Err)
	}
	return errors.Wrapf(syscall.Exec(cmd.Path, cmd.Args, cmd.Environ()), "running %s", cmd.Path)
}
