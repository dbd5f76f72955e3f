package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// secondPorts is how far the second management cluster's ports lie above the first's.
const secondPorts = 10

// StartSecond starts a second management cluster, to and from which clusterctl can move clusters. It has its own
// API server, Cluster API, provider and manager, and shares the nodes. Its logs are in the directory "second" among
// the lab's. Call it once at most.
//
// Create clusters and their control-plane nodes in the first only: that is where the simulated nodes look for Secrets.
func (l *Lab) StartSecond(ctx context.Context) (*Lab, error) {
	second := &Lab{
		Mirror: l.Mirror, Dir: Dir(l.Dir.state("second")),
		options: l.options, inventory: l.inventory, nodes: l.nodes, sshKey: l.sshKey,
		first: l, health: l.health, fail: l.fail,
	}
	second.options.ManagerFlags = nil // They may name ports.

	logs := filepath.Join(l.Dir.Logs(), "second")
	for _, dir := range []string{logs, second.Dir.state()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, errors.WithStack(err)
		}
	}
	for link, target := range map[string]string{second.Dir.Logs(): logs, second.Dir.state("bin"): l.Dir.state("bin"), second.Dir.Nodes(): l.Dir.Nodes()} {
		if err := os.Symlink(target, link); err != nil {
			return nil, errors.WithStack(err)
		}
	}
	if err := second.start(ctx); err != nil {
		return nil, errors.Wrap(err, "in the second management cluster")
	}
	for _, management := range []*Lab{l, second} {
		if err := management.showKindsToClusterctl(ctx); err != nil {
			return nil, err
		}
	}
	return second, nil
}

// showKindsToClusterctl labels the CRDs as `clusterctl init` would have. It moves no other kinds.
func (l *Lab) showKindsToClusterctl(ctx context.Context) error {
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := l.Client.List(ctx, &crds); err != nil {
		return errors.Wrap(err, "listing CRDs")
	}
	label := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: ""}}}`, clusterctlv1.ClusterctlLabel))
	for i := range crds.Items {
		if crds.Items[i].Spec.Group == inplacev1.GroupVersion.Group {
			continue // They bring the label, since not every installation is by clusterctl.
		}
		if err := l.Client.Patch(ctx, &crds.Items[i], label); err != nil {
			return errors.Wrapf(err, "labelling %s", describe(&crds.Items[i]))
		}
	}
	return nil
}

// port returns this management cluster's counterpart to a port of the first.
func (l *Lab) port(ofFirst int) int {
	if l.first != nil {
		return ofFirst + secondPorts
	}
	return ofFirst
}

func (l *Lab) address(portOfFirst int) string {
	return fmt.Sprintf("127.0.0.1:%d", l.port(portOfFirst))
}
