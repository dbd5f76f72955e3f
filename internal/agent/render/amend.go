package render

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
)

// Caveat says why Manifests has to amend what kubeadm writes for this node, or returns "" if it need not.
func (k Kubeadm) Caveat(ctx context.Context) (string, error) {
	cluster, err := k.Node.ClusterConfiguration(ctx)
	if err != nil {
		return "", err
	}
	if isRootless(cluster) {
		return "kubeadm writes the manifests of a rootless control plane only while it upgrades", nil
	}
	if external, err := k.hasExternalAuthority(certificatesDirOf(cluster)); !external || err != nil {
		return "", err
	}
	return "kubeadm writes the manifests for an external certificate authority only while it upgrades", nil
}

func isRootless(cluster object) bool {
	gates, _ := cluster["featureGates"].(object)
	return gates[rootlessGate] == true
}

func certificatesDirOf(cluster object) string {
	dir, _ := cluster["certificatesDir"].(string)
	return cmp.Or(dir, "/etc/kubernetes/pki")
}

// hasExternalAuthority is kubeadm's own test: the authority's certificate is on the node, and its key is not.
func (k Kubeadm) hasExternalAuthority(certificatesDir string) (bool, error) {
	certificate, err := host.Exists(k.Node.Host, path.Join(certificatesDir, "ca.crt"))
	if !certificate {
		return false, err
	}
	key, err := host.Exists(k.Node.Host, path.Join(certificatesDir, "ca.key"))
	return !key, err
}

// withExternalAuthority puts the real directory back, and switches signing off as kubeadm does without a key.
func withExternalAuthority(manifest []byte, certificatesDir string) []byte {
	return []byte(strings.NewReplacer(
		"--cluster-signing-cert-file="+absentCertificatesDir+"/ca.crt", "--cluster-signing-cert-file=",
		"--cluster-signing-key-file="+absentCertificatesDir+"/ca.key", "--cluster-signing-key-file=",
		absentCertificatesDir, path.Clean(certificatesDir),
	).Replace(string(manifest)))
}

// withInstalledUsers takes the security contexts of a rootless control plane from the manifest on the node. A dry
// run leaves them out, since it would have to create the users.
func (k Kubeadm) withInstalledUsers(component string, manifest []byte) ([]byte, error) {
	var installed, rendered object
	if err := k.Node.ReadYAML(path.Join(node.ManifestsDir, component+".yaml"), &installed); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(manifest, &rendered); err != nil {
		return nil, errors.Wrapf(err, "failed to read kubeadm's manifest for %s", component)
	}
	from := securityScopes(installed, component)
	for i, to := range securityScopes(rendered, component) {
		if security, ok := from[i]["securityContext"]; ok && to != nil {
			to["securityContext"] = security
		}
	}
	return yaml.Marshal(rendered)
}

// securityScopes returns a pod's spec and its component's container. Either is nil if the pod lacks it.
func securityScopes(pod object, component string) [2]object {
	spec, _ := pod["spec"].(object)
	containers, _ := spec["containers"].([]any)
	for _, entry := range containers {
		if container, _ := entry.(object); container["name"] == component {
			return [2]object{spec, container}
		}
	}
	return [2]object{spec, nil}
}
