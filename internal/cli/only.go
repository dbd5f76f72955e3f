package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// scopes are the values of --only.
var scopes = map[string]inplacev1.Scope{"certificates": inplacev1.ScopeCertificates, "software": inplacev1.ScopeSoftware}

// scope checks --only against the other flags.
func (r *request) scope() (inplacev1.Scope, error) {
	only, known := scopes[strings.ToLower(r.only)]
	switch {
	case r.only == "":
		return "", nil
	case !known:
		return "", badInputf("--only takes certificates or software, and not %q", r.only)
	case len(r.via)+len(r.templates) > 0 || r.allowDowngrade:
		return "", badInputf("--only changes no version; leave out --via, --templates and --allow-downgrade")
	case only == inplacev1.ScopeCertificates && r.pools != nil:
		return "", badInputf("certificates are those of the control plane; leave out --pools")
	default:
		return only, nil
	}
}

// defaultVersion checks that the Cluster exists, and gives a request without a version that of the control plane.
func (m *management) defaultVersion(ctx context.Context, spec *inplacev1.ClusterUpgradeSpec) error {
	cluster, err := m.cluster(ctx, spec.ClusterName)
	if err != nil || spec.Version != "" {
		return err
	}
	spec.Version, err = m.controlPlaneVersion(ctx, cluster)
	return err
}

// controlPlaneVersion lists, which is the right that planning from objects needs anyway.
func (m *management) controlPlaneVersion(ctx context.Context, cluster *clusterv1.Cluster) (string, error) {
	var all controlplanev1.KubeadmControlPlaneList
	if err := m.List(ctx, &all, client.InNamespace(cluster.Namespace)); err != nil {
		return "", errors.Wrap(err, "listing KubeadmControlPlanes to find the version, which --to can give instead")
	}
	for i := range all.Items {
		if all.Items[i].Name == cluster.Spec.ControlPlaneRef.Name {
			return all.Items[i].Spec.Version, nil
		}
	}
	return "", badInputf("Cluster %s has no KubeadmControlPlane, and so no certificates that can be renewed", cluster.Name)
}

// maintained names the work of a request that changes no version, and is "" for an upgrade.
func maintained(only inplacev1.Scope, hops []inplacev1.Hop) string {
	if only == "" && len(hops) > 0 && !slices.ContainsFunc(hops, func(hop inplacev1.Hop) bool { return hop.From != hop.To }) {
		return "maintenance"
	}
	return strings.ToLower(string(only))
}

// aim follows a Cluster's name, as in "prod to v1.34.3" and "prod at v1.33.4 (certificates)".
func aim(only inplacev1.Scope, hops []inplacev1.Hop, version string) string {
	if work := maintained(only, hops); work != "" {
		return fmt.Sprintf("at %s (%s)", version, work)
	}
	return "to " + version
}

func aimOf(u *inplacev1.ClusterUpgrade) string { return aim(u.Spec.Only, u.Status.Hops, target(u)) }
