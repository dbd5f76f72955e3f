package main

import (
	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// extensionOptions are those of the Runtime Extension, which is not built yet.
type extensionOptions struct{}

func (*extensionOptions) addFlags(*pflag.FlagSet) {}

func addExtension(ctrl.Manager, *options, controller.Options, client.Client, *workload.Connector, *policy.Resolver) error {
	return nil
}
