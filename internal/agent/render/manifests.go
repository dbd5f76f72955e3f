package render

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"path"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	scratchDir = wire.StateDir + "/render"
	configFile = scratchDir + "/kubeadm.yaml"
	outputDir  = scratchDir + "/manifests"
	// absentCertificatesDir stands in for the real one where the authority is external. It is never created.
	absentCertificatesDir = scratchDir + "/pki"

	rootlessGate = "RootlessControlPlane"
	ecdsaGate    = "PublicKeysECDSA"
)

// Manifests returns the static pod manifests by component name (etcd only if it is local), for the cluster's
// configuration at a Kubernetes version.
//
// It asks the phases of "kubeadm init", which write with the same code as an upgrade. A dry run of the upgrade
// itself skips etcd, and refuses a version that the cluster is not ready for.
func (k Kubeadm) Manifests(ctx context.Context, kubernetesVersion string) (map[string][]byte, error) {
	// kubeadm takes anything but an exact version for a label, which it looks up on the internet.
	exact, err := version.Parse(kubernetesVersion)
	if err != nil {
		return nil, err
	}
	cluster, err := k.Node.ClusterConfiguration(ctx)
	if err != nil {
		return nil, err
	}
	cluster["kubernetesVersion"] = exact.String()

	// No other gate shows in a manifest, and "init" rejects those that it does not know.
	rootless := isRootless(cluster)
	delete(cluster, "featureGates")
	// "init" sizes the startup probes by this field of v1beta3, and an upgrade does not.
	if apiServer, ok := cluster["apiServer"].(object); ok {
		delete(apiServer, "timeoutForControlPlane")
	}
	// With an external authority "init" insists on a super-admin.conf, which a joined node lacks.
	certificatesDir := certificatesDirOf(cluster)
	externalAuthority, err := k.hasExternalAuthority(certificatesDir)
	if err != nil {
		return nil, err
	}
	if externalAuthority {
		cluster["certificatesDir"] = absentCertificatesDir
	}

	manifests, err := k.initManifests(ctx, cluster)
	if err != nil {
		return nil, err
	}
	for component, manifest := range manifests {
		if externalAuthority {
			manifest = withExternalAuthority(manifest, certificatesDir)
		}
		if rootless {
			if manifest, err = k.withInstalledUsers(component, manifest); err != nil {
				return nil, err
			}
		}
		manifests[component] = manifest
	}
	return manifests, nil
}

func (k Kubeadm) initManifests(ctx context.Context, cluster object) (_ map[string][]byte, err error) {
	config, err := k.initConfiguration(cluster)
	if err != nil {
		return nil, err
	}
	h := k.Node.Host
	// An agent that was killed here has left its own.
	if err := h.RemoveAll(scratchDir); err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, h.RemoveAll(scratchDir)) }()
	if err := h.MkdirAll(outputDir); err != nil {
		return nil, err
	}
	if _, err := host.WriteStream(h, configFile, 0o600, bytes.NewReader(config)); err != nil {
		return nil, err
	}

	components := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	phases := []string{"control-plane all"}
	if etcd, _ := cluster["etcd"].(object); etcd["external"] == nil {
		components, phases = append(components, "etcd"), append(phases, "etcd local")
	}
	for _, phase := range phases {
		if err := k.dryRun(ctx, "init phase "+phase, []string{"--config=" + configFile}, "KUBEADM_INIT_DRYRUN_DIR="+outputDir); err != nil {
			return nil, err
		}
	}

	written := map[string][]byte{}
	if err := k.collect(outputDir, written); err != nil {
		return nil, err
	}
	for _, component := range components {
		if len(written[component]) == 0 {
			return nil, errors.Errorf("a dry run of %s wrote no manifest for %s", k.Program, component)
		}
	}
	return written, nil
}

// Configuration returns a file for the --config of "kubeadm certs". Of the cluster's feature gates it has the one that
// shows in a certificate: kubeadm rejects a removed gate in a file, though an upgrade only warns of it.
func (k Kubeadm) Configuration(ctx context.Context) ([]byte, error) {
	// kubeadm would look anything but an exact version up on the internet.
	if _, err := k.ClusterVersion(ctx); err != nil {
		return nil, err
	}
	cluster, err := k.Node.ClusterConfiguration(ctx)
	if err != nil {
		return nil, err
	}
	gates, _ := cluster["featureGates"].(object)
	maps.DeleteFunc(gates, func(gate string, enabled any) bool { return gate != ecdsaGate || enabled != true })
	return k.initConfiguration(cluster)
}

// initConfiguration adds to the cluster's configuration what an upgrade knows of the node.
func (k Kubeadm) initConfiguration(cluster object) ([]byte, error) {
	endpoint, err := k.Node.APIEndpoint()
	if err != nil {
		return nil, err
	}
	local := object{
		"apiVersion": cluster["apiVersion"],
		"kind":       "InitConfiguration",
		// The socket shows in no manifest, and nothing connects to it. Naming one keeps kubeadm from searching.
		"nodeRegistration": object{"name": k.Node.Name, "criSocket": "unix://" + scratchDir + "/unused.sock"},
		"localAPIEndpoint": object{"advertiseAddress": endpoint.Addr().String(), "bindPort": endpoint.Port()},
	}
	if k.PatchesDirectory != "" {
		// "init" does not take --patches together with --config.
		local["patches"] = object{"directory": k.PatchesDirectory}
	}
	clusterYAML, err := yaml.Marshal(cluster)
	if err != nil {
		return nil, err
	}
	localYAML, err := yaml.Marshal(local)
	return bytes.Join([][]byte{clusterYAML, localYAML}, []byte("---\n")), err
}

// collect descends, because an older kubeadm makes a directory with a random name below the one that it is given.
func (k Kubeadm) collect(dir string, manifests map[string][]byte) error {
	entries, err := host.List(k.Node.Host, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			err = k.collect(name, manifests)
		} else if component, ok := strings.CutSuffix(entry.Name(), ".yaml"); ok {
			manifests[component], err = host.ReadFile(k.Node.Host, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
