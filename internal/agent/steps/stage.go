package steps

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/download"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	stagedDir = wire.StateDir + "/staged"
	// scratchDir holds what no job leaves behind, such as the binaries of a dry run.
	scratchDir = wire.StateDir + "/scratch"
	// keptStagedVersions is the most hops that one request may have.
	keptStagedVersions = 10
	// artifactSuffix names the file that says which of a vendor's artifacts a staged binary is.
	artifactSuffix = ".artifact"
)

var (
	binaries        = []node.Binary{node.Kubeadm, node.Kubelet, node.Kubectl}
	downloadRetries = retries{attempts: 4, pause: 2 * time.Second, when: web.MayPass}
)

func (w *Work) versionDir() string {
	if w.job.DryRun {
		return path.Join(scratchDir, w.job.Version)
	}
	return path.Join(stagedDir, w.job.Version)
}

func (w *Work) stagedPath(name node.Binary) string { return path.Join(w.versionDir(), string(name)) }

// judges reports whether a binary has a say in the node's checks.
func (w *Work) judges(binary node.Binary) bool {
	return binary == node.Kubelet || (binary == node.Kubeadm && w.job.Role == job.ControlPlane)
}

// download stages the binaries that the node has, or those of them that judge, unless they are staged already.
func (w *Work) download(ctx context.Context, onlyJudges bool) error {
	installed, err := w.node.Binaries(ctx)
	if err != nil {
		return err
	}
	if err := host.MakeDir(w.host, w.versionDir()); err != nil {
		return err
	}
	for _, binary := range binaries {
		switch {
		case installed[binary] == "", onlyJudges && !w.judges(binary):
		case w.isStaged(ctx, binary):
			w.log.Printf("%s %s is already staged", binary, w.target)
		default:
			if err := w.stage(ctx, binary); err != nil {
				return err
			}
		}
	}
	return nil
}

// isStaged holds what an earlier job has staged to all that this one asks for.
func (w *Work) isStaged(ctx context.Context, binary node.Binary) bool {
	if w.verifyStaged(binary) != nil {
		return false
	}
	artifact, _ := host.ReadFile(w.host, w.stagedPath(binary)+artifactSuffix) // There is none for an upstream build.
	return cmp.Or(string(artifact), w.job.Version) == cmp.Or(w.job.Source.ArtifactVersion, w.job.Version) &&
		w.checkReported(ctx, binary, w.stagedPath(binary), w.stagedPath(binary)) == nil
}

// stage gives a binary its name only after it has passed every check, so that the name is the proof.
func (w *Work) stage(ctx context.Context, binary node.Binary) error {
	staged := w.stagedPath(binary)
	delete(w.verified, staged)
	for _, outdated := range []string{staged, staged + artifactSuffix} {
		if err := w.host.RemoveAll(outdated); err != nil {
			return err
		}
	}
	release, err := w.release()
	if err != nil {
		return failure.Classify(job.DownloadFailed, err)
	}

	origin, partial := release.Describe(string(binary)), staged+".partial"
	w.log.Printf("Downloading %s", origin)
	var checksum string
	err = w.retry(ctx, downloadRetries, func() (err error) {
		checksum, err = release.Fetch(ctx, string(binary), partial)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = w.host.RemoveAll(partial) }()

	if err := w.checkReported(ctx, binary, partial, origin); err != nil {
		return err
	}
	if artifact := w.job.Source.ArtifactVersion; artifact != "" {
		if err := host.WriteFile(w.host, staged+artifactSuffix, 0o600, []byte(artifact)); err != nil {
			return err
		}
	}
	if err := host.WriteFile(w.host, staged+".sha256", 0o600, []byte(checksum+"\n")); err != nil {
		return err
	}
	err = host.Commit(w.host, partial, staged)
	w.verified[staged] = err == nil
	return err
}

func (w *Work) release() (_ *download.Release, err error) {
	source := w.job.Source
	if source.Credentials, err = w.store.Credentials(w.job.ID); err != nil {
		return nil, err
	}
	return download.Open(w.host, source, w.job.Version)
}

func (w *Work) checkReported(ctx context.Context, binary node.Binary, file, origin string) error {
	reported, err := w.node.Version(ctx, binary, file)
	if err != nil {
		return failure.Errorf(job.ChecksumMismatch, "%s does not run on this host: %v", origin, err)
	}
	if !reported.Satisfies(w.reported) {
		return failure.Errorf(job.ChecksumMismatch, "%s reports version %s, not %s", origin, reported, w.reported)
	}
	return nil
}

// stagedChecksum returns the checksum that a binary had when it was downloaded, provided that any pin agrees.
func (w *Work) stagedChecksum(binary node.Binary) (string, error) {
	data, err := host.ReadFile(w.host, w.stagedPath(binary)+".sha256")
	if err != nil {
		return "", errors.Wrapf(err, "%s %s is not staged", binary, w.target)
	}
	checksum := strings.TrimSpace(string(data))
	pin, err := download.Pin(w.job.Source, w.host.Architecture(), string(binary))
	if pin != "" && pin != checksum {
		return "", failure.Errorf(job.ChecksumMismatch, "%s was staged with the checksum %s, but its pin says %s", w.stagedPath(binary), checksum, pin)
	}
	return checksum, err
}

// verifyStaged removes a staged binary that has changed since its download.
func (w *Work) verifyStaged(binary node.Binary) (err error) {
	defer func() { w.verified[w.stagedPath(binary)] = err == nil }()
	want, err := w.stagedChecksum(binary)
	if err != nil {
		return err
	}
	staged := w.stagedPath(binary)
	got, err := host.Checksum(w.host, staged)
	if err != nil {
		return errors.Wrapf(err, "%s %s is not staged", binary, w.target)
	}
	if got != want {
		if err := w.host.RemoveAll(staged); err != nil {
			return err
		}
		return failure.Errorf(job.ChecksumMismatch, "%s had the checksum %s when it was staged, and now has %s", staged, want, got)
	}
	return nil
}

// has reports whether a staged binary may be run. An earlier job may have left one that this job's pin rules out.
func (w *Work) has(binary node.Binary) bool {
	return w.verified[w.stagedPath(binary)] || w.verifyStaged(binary) == nil
}

func (w *Work) isOnDisk(binary node.Binary) bool {
	staged, _ := host.Exists(w.host, w.stagedPath(binary))
	return staged
}

func (w *Work) pruneAfterStage() error {
	// A version that the source lacks must not push out one that is needed.
	for _, hop := range w.hops() {
		if !hop.isOnDisk(node.Kubeadm) && !hop.isOnDisk(node.Kubelet) {
			if err := w.host.RemoveAll(hop.versionDir()); err != nil {
				return err
			}
		}
	}
	if staged, err := host.Exists(w.host, w.versionDir()); !staged {
		return err
	}
	return host.KeepNewest(w.host, stagedDir, keptStagedVersions, w.job.Version)
}

// pruneAfterUpgrade removes the versions that the node has left behind. Newer ones wait for later hops.
func (w *Work) pruneAfterUpgrade() error {
	return w.removeStaged(func(v version.Version) bool { return v.Compare(w.target) < 0 })
}
