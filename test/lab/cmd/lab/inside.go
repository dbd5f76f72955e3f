package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sandbox"
)

// joinedVariable holds the lab's directory once this program has joined that lab's namespaces.
const joinedVariable = "INPLACE_LAB_JOINED"

// inLab makes a command run inside the lab, by running the program again there with the same arguments.
func inLab(run func(ctx context.Context, dir lab.Dir, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if dir := os.Getenv(joinedVariable); dir != "" {
			return run(cmd.Context(), lab.Dir(dir), args)
		}
		dir, err := labDir()
		if err != nil {
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return errors.WithStack(err)
		}
		again, err := sandbox.Join(string(dir), append([]string{self}, os.Args[1:]...)...)
		if err != nil {
			return err
		}
		again.Env = append(again.Env, joinedVariable+"="+string(dir))
		return become(again)
	}
}

func kubectlCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "kubectl [--workload] ARGS...",
		Short:              "Run kubectl against the management cluster, or the workload cluster",
		DisableFlagParsing: true,
		RunE: inLab(func(ctx context.Context, dir lab.Dir, args []string) error {
			kubeconfig := dir.Kubeconfig()
			if len(args) > 0 && args[0] == "--workload" {
				kubeconfig, args = dir.WorkloadKubeconfig(clusterNamespace, clusterName), args[1:]
			}
			// Without its kubeconfig, kubectl would try a default address.
			if _, err := os.Stat(kubeconfig); err != nil {
				return errors.New("that cluster is not up yet; wait for `lab up` to return")
			}
			kubectl := exec.CommandContext(ctx, dir.Binary("kubectl"), args...)
			// Every lab's API server has the same address, so labs must not share a discovery cache.
			kubectl.Env = append(kubectl.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Join(filepath.Dir(kubeconfig), "kubectl-cache"))
			return become(kubectl)
		}),
	}
}

func inplaceCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "inplace ARGS...",
		Short:              "Run clusterctl-inplace against the management cluster",
		DisableFlagParsing: true,
		RunE: inLab(func(ctx context.Context, dir lab.Dir, args []string) error {
			if _, err := os.Stat(dir.Kubeconfig()); err != nil {
				return errors.New("the management cluster is not up yet; wait for `lab up` to return")
			}
			return become(dir.Plugin(ctx, args...))
		}),
	}
}

func execCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "exec NODE -- COMMAND...",
		Short:   "Run a command as root on a node: cp1, cp2, w1 and so on",
		Example: "  lab exec cp1 -- journalctl --unit kubelet",
		Args:    cobra.MinimumNArgs(2),
		RunE: inLab(func(ctx context.Context, dir lab.Dir, args []string) error {
			if simulated, err := dir.Simulated(); err != nil {
				return err
			} else if simulated {
				code, err := dir.ExecSimulated(ctx, clusterNamespace, clusterName, args[0], args[1:])
				if err == nil {
					os.Exit(code)
				}
				return err
			}
			command, err := node.Command(ctx, dir.Nodes(), node.ID{Namespace: clusterNamespace, Cluster: clusterName, Name: args[0]}, args[1:]...)
			if err != nil {
				return err
			}
			return become(command)
		}),
	}
}

func killManagerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kill-manager",
		Short: "Kill the manager with SIGKILL; the lab starts it again",
		Args:  cobra.NoArgs,
		RunE:  inLab(func(_ context.Context, dir lab.Dir, _ []string) error { return dir.KillManager() }),
	}
}
