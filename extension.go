package main

import (
	"net"
	"strconv"

	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	"sigs.k8s.io/cluster-api/exp/runtime/server"
	"sigs.k8s.io/cluster-api/util/flags"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/extension"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

// extensionOptions are those of the Runtime Extension.
type extensionOptions struct {
	addr, certDir, clientCAName string
}

func (o *extensionOptions) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.addr, "extension-addr", "", "Address at which to serve Cluster API's in-place hooks, such as :9443. The default is not to serve them.")
	fs.StringVar(&o.certDir, "extension-cert-dir", "/etc/extension/tls", "Directory that holds tls.crt and tls.key for --extension-addr.")
	fs.StringVar(&o.clientCAName, "extension-client-ca-name", "",
		"File in --extension-cert-dir with the authority that must have signed a caller's certificate. The default is to ask for none.")
}

func (o *extensionOptions) serving() (server.Options, error) {
	host, text, splitErr := net.SplitHostPort(o.addr)
	port, err := strconv.ParseUint(text, 10, 16)
	if splitErr != nil || err != nil || port == 0 {
		return server.Options{}, errors.Errorf("--extension-addr: %q is not an address with a port, such as :9443", o.addr)
	}
	return server.Options{Host: host, Port: int(port), CertDir: o.certDir, ClientCAName: o.clientCAName}, nil
}

func addExtension(mgr ctrl.Manager, o *options, each controller.Options, live client.Client, workloads *workload.Connector, policies *policy.Resolver) error {
	if o.extension.addr == "" {
		return nil
	}
	serving, err := o.extension.serving()
	if err != nil {
		return err
	}
	if serving.TLSOpts, _, err = flags.GetManagerOptions(o.manager); err != nil {
		return err
	}
	hooks := &extension.Extension{Client: live, Workloads: workloads, Policies: policies, Namespace: o.namespace, WatchFilter: o.watchFilter}
	return hooks.SetupWithManager(mgr, serving, each)
}
