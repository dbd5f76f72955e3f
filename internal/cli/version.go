package cli

import (
	"context"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/build"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

func (p *plugin) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the plugin's version", Args: arguments(0, 0)}
	output := outputFlag(cmd)
	cmd.RunE = p.run(func(context.Context, []string) error {
		if output.forPrograms() {
			return output.write(p.out, map[string]string{"version": build.Version(), "platform": platform})
		}
		p.out.Printf("%s", versionLine())
		return nil
	})
	return cmd
}

func versionLine() string { return fmt.Sprintf("clusterctl-inplace %s %s", build.Version(), platform) }
