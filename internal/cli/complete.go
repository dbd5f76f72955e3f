package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/clientcmd"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// completionPatience is how long a shell may hang at a tab.
const completionPatience = 3 * time.Second

var (
	clusterKind   = clusterv1.GroupVersion.WithKind("Cluster")
	machineKind   = clusterv1.GroupVersion.WithKind("Machine")
	policyKind    = inplacev1.GroupVersion.WithKind("UpgradePolicy")
	namespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
	poolKinds     = []schema.GroupVersionKind{
		controlplanev1.GroupVersion.WithKind("KubeadmControlPlane"), clusterv1.GroupVersion.WithKind("MachineDeployment"),
	}
)

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func (p *plugin) completeConnection(root *cobra.Command) {
	completeFlag(root, clientcmd.FlagNamespace, p.completeNames(namespaceKind))
	completeFlag(root, clientcmd.FlagContext, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, err := p.rules.Load()
		if err != nil {
			return offer(nil, typed)
		}
		return offer(slices.Collect(maps.Keys(config.Contexts)), typed)
	})
}

// completeArgument completes a command's only argument.
func (p *plugin) completeArgument(kinds ...schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return offer(nil, typed)
		}
		return p.completeNames(kinds...)(cmd, args, typed)
	}
}

// completeNames offers objects' names: after a Cluster's name, only of its own Machines and pools.
func (p *plugin) completeNames(kinds ...schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return p.complete(cmd, typed, func(ctx context.Context, m *management) (all []string, _ error) {
			for _, kind := range kinds {
				var cluster string
				if kind == machineKind || slices.Contains(poolKinds, kind) {
					cluster = optional(args)
				}
				names, err := m.names(ctx, kind, cluster)
				if err != nil {
					return all, err
				}
				all = append(all, names...)
			}
			return all, nil
		})
	}
}

// complete offers what the management cluster tells in time. A shell has no place for an error.
func (p *plugin) complete(cmd *cobra.Command, typed string, find func(context.Context, *management) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
	defer cancel()
	names, _ := interruptibly(ctx, func() ([]string, error) {
		m, err := p.connect()
		if err != nil {
			return nil, err
		}
		return find(ctx, m)
	})
	return offer(names, typed)
}

// names lists those of a Cluster's objects, or of all if its name is empty.
func (m *management) names(ctx context.Context, kind schema.GroupVersionKind, cluster string) (names []string, _ error) {
	options := []client.ListOption{client.InNamespace(m.namespace)}
	if cluster != "" {
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	err := m.List(ctx, list, options...)
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, err
}

func offer(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	names = where(names, func(name string) bool { return strings.HasPrefix(name, typed) && name == console.Printable(name) })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// commaSeparated completes the last entry of a list.
func commaSeparated(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		earlier := typed[:strings.LastIndex(typed, ",")+1]
		names, _ := complete(cmd, args, typed[len(earlier):])
		var lists []string
		for _, name := range names {
			if !slices.Contains(strings.Split(earlier, ","), name) {
				lists = append(lists, earlier+name)
			}
		}
		return offer(lists, typed)
	}
}
