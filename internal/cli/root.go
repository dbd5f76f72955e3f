// Package cli holds the commands of clusterctl-inplace.
package cli

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
)

// New returns the root command of a program that was started under the given path.
func New(program string) *cobra.Command {
	host := "clusterctl"
	if strings.HasPrefix(filepath.Base(program), "kubectl-") {
		host = "kubectl"
	}
	root := &cobra.Command{
		Use:          host + "-inplace",
		Short:        "Follow in-place upgrades of Cluster API's clusters",
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: host + " inplace"},
		Version:      build.Version(),
		SilenceUsage: true,
	}
	root.SetVersionTemplate(versionLine())
	root.AddCommand(newStatus(), newVersion())
	return root
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the plugin's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), versionLine())
			return err
		},
	}
}

func versionLine() string {
	return fmt.Sprintf("clusterctl-inplace %s %s/%s\n", build.Version(), runtime.GOOS, runtime.GOARCH)
}
