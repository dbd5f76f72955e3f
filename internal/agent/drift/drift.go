// Package drift finds the settings that somebody has made on a node by hand, in files that an upgrade rewrites.
// It compares those files with what the kubeadm that wrote them would write today.
package drift

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/render"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// ErrCannotCompare means that the installed kubeadm is no measure for one of the node's files. Trying again does
// not help.
var ErrCannotCompare = errors.New("cannot look for local changes")

// Find returns one line for each setting on the node that an upgrade would silently lose, naming file, setting and
// value. It fails with ErrCannotCompare only if the files that it could compare have no such setting.
func Find(ctx context.Context, installed render.Kubeadm) ([]string, error) {
	kubeadmVersion, err := installed.Node.Version(ctx, node.Kubeadm, installed.Program)
	if err != nil {
		return nil, err
	}
	s := &search{kubeadm: installed, version: kubeadmVersion}
	if installed.Node.Role == job.ControlPlane {
		if err := s.manifests(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.kubeletConfig(ctx); err != nil {
		return nil, err
	}
	if len(s.lines) > 0 {
		return s.lines, nil
	}
	return nil, s.skipped
}

type search struct {
	kubeadm render.Kubeadm
	version version.Version

	lines []string
	// skipped says why the first file that was left out could not be compared.
	skipped error
}

func (s *search) manifests(ctx context.Context) error {
	facts, err := s.kubeadm.Node.Facts(ctx)
	if err != nil {
		return err
	}
	running, err := version.Parse(facts.Versions["kube-apiserver"])
	if err != nil {
		return errors.Wrap(err, "failed to read the version of kube-apiserver")
	}
	// Each minor of kubeadm has flags and probes of its own, which would pass for somebody's changes.
	if !running.SameMinor(s.version) {
		s.skip("in %s: kubeadm is %s, and the node's API server %s", node.ManifestsDir, s.version, running)
		return nil
	}
	rendered, err := s.kubeadm.Manifests(ctx, running.String())
	if err != nil {
		return s.skipIfUnreadable(ctx, node.ManifestsDir, err)
	}

	for _, component := range slices.Sorted(maps.Keys(rendered)) {
		file := path.Join(node.ManifestsDir, component+".yaml")
		have, want, err := s.read(file, rendered[component])
		if err != nil {
			return err
		}
		if had, wanted := imageVersion(component, have), imageVersion(component, want); fromAnotherKubeadm(component, had, wanted) {
			s.skip("in %s: it is for %s %s, and kubeadm %s writes one for %s", file, component, had, s.version, wanted)
			continue
		}
		s.add(file, compareManifests(component, have, want))
	}
	return nil
}

// fromAnotherKubeadm is true after an upgrade that stopped half-way, and after a rollback that kept the new etcd.
// kubeadm also leaves an etcd alone that is newer than its own, so that its manifest is an earlier minor's.
func fromAnotherKubeadm(component string, had, wanted version.Version) bool {
	if had.IsZero() || wanted.IsZero() {
		return false
	}
	return !had.SameMinor(wanted) || (component == "etcd" && had.Compare(wanted) > 0)
}

func (s *search) kubeletConfig(ctx context.Context) error {
	rendered, err := s.kubeadm.KubeletConfig(ctx)
	if err != nil {
		return s.skipIfUnreadable(ctx, node.KubeletConfigFile, err)
	}
	have, want, err := s.read(node.KubeletConfigFile, rendered)
	if err != nil {
		return err
	}
	s.add(node.KubeletConfigFile, compareKubeletConfigs(have, want))
	return nil
}

// read takes a missing file for an empty one: it has nothing to lose.
func (s *search) read(file string, rendered []byte) (have, want object, err error) {
	data, err := host.ReadFile(s.kubeadm.Node.Host, file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	if err := yaml.Unmarshal(data, &have); err != nil {
		return nil, nil, errors.Wrapf(err, "failed to read %s", file)
	}
	return have, want, errors.Wrapf(yaml.Unmarshal(rendered, &want), "failed to read what kubeadm would write to %s", file)
}

func (s *search) add(file string, losses []loss) {
	for _, l := range losses {
		s.lines = append(s.lines, file+": "+l.String())
	}
}

func (s *search) skip(format string, args ...any) {
	if s.skipped == nil {
		s.skipped = fmt.Errorf("%w %s", ErrCannotCompare, fmt.Sprintf(format, args...))
	}
}

// skipIfUnreadable excuses a kubeadm that fails on the configuration of another minor. On its own, the upgrade
// would fail in the same way.
func (s *search) skipIfUnreadable(ctx context.Context, file string, cause error) error {
	if failure.Of(cause).Reason != job.KubeadmFailed {
		return cause
	}
	cluster, err := s.kubeadm.ClusterVersion(ctx)
	if err != nil {
		return err
	}
	if cluster.SameMinor(s.version) {
		return cause
	}
	s.skip("in %s: kubeadm is %s, and the cluster's configuration is for %s: %v", file, s.version, cluster, cause)
	return nil
}
