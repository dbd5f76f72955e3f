package steps

import (
	"context"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/download"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const (
	stagedDir = wire.StateDir + "/staged"
	// keptStagedVersions is the most hops that one request may have.
	keptStagedVersions = 10
)

var (
	binaries        = []node.Binary{node.Kubeadm, node.Kubelet, node.Kubectl}
	downloadRetries = retries{attempts: 4, pause: 2 * time.Second, when: download.MayPass}
)

func (w *Work) stagedPath(name node.Binary) string {
	return path.Join(stagedDir, w.job.Version, string(name))
}

// download stages the binaries that are not staged yet.
func (w *Work) download(ctx context.Context) error {
	base, err := url.Parse(w.job.Source.URL)
	if err != nil {
		return err
	}
	if err := host.MakeDir(w.host, path.Join(stagedDir, w.job.Version)); err != nil {
		return err
	}
	for _, binary := range binaries {
		if _, err := w.verifyStaged(binary); err == nil {
			w.log.Printf("%s %s is already staged", binary, w.target)
			continue
		}
		source := base.JoinPath(w.job.Version, "bin", "linux", w.host.Architecture(), string(binary))
		if err := w.stage(ctx, binary, source); err != nil {
			return err
		}
	}
	return nil
}

// stage gives a binary its name only after it has passed every check, so that the name is the proof.
func (w *Work) stage(ctx context.Context, binary node.Binary, source *url.URL) error {
	w.log.Printf("Downloading %s", source.Redacted())
	staged := w.stagedPath(binary)
	partial := staged + ".partial"
	var checksum string
	err := w.retry(ctx, downloadRetries, func() (err error) {
		checksum, err = download.Verified(ctx, w.host, source, partial)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = w.host.RemoveAll(partial) }()

	reported, err := binary.Version(ctx, w.host, partial)
	if err != nil {
		return failure.Errorf(job.ChecksumMismatch, "%s does not run on this host: %v", source.Redacted(), err)
	}
	if reported.Compare(w.target) != 0 {
		return failure.Errorf(job.ChecksumMismatch, "%s reports version %s, not %s", source.Redacted(), reported, w.target)
	}
	if err := host.WriteFile(w.host, staged+".sha256", 0o600, []byte(checksum+"\n")); err != nil {
		return err
	}
	return host.Commit(w.host, partial, staged)
}

// stagedChecksum returns the checksum that a binary had when it was downloaded.
func (w *Work) stagedChecksum(binary node.Binary) (string, error) {
	data, err := host.ReadFile(w.host, w.stagedPath(binary)+".sha256")
	return strings.TrimSpace(string(data)), errors.Wrapf(err, "%s %s is not staged", binary, w.target)
}

// verifyStaged returns the checksum of a staged binary. It removes one that has changed since its download.
func (w *Work) verifyStaged(binary node.Binary) (string, error) {
	want, err := w.stagedChecksum(binary)
	if err != nil {
		return "", err
	}
	staged := w.stagedPath(binary)
	got, err := host.Checksum(w.host, staged)
	if err != nil {
		return "", errors.Wrapf(err, "%s %s is not staged", binary, w.target)
	}
	if got != want {
		if err := w.host.RemoveAll(staged); err != nil {
			return "", err
		}
		return "", failure.Errorf(job.ChecksumMismatch, "%s had the checksum %s when it was staged, and now has %s", staged, want, got)
	}
	return want, nil
}

func (w *Work) pruneAfterStage() error {
	// A version that the source lacks must not push out one that is needed.
	if staged, err := host.Exists(w.host, w.stagedPath(node.Kubeadm)); err != nil {
		return err
	} else if !staged {
		return w.host.RemoveAll(path.Join(stagedDir, w.job.Version))
	}
	return host.KeepNewest(w.host, stagedDir, keptStagedVersions, w.job.Version)
}

// pruneAfterUpgrade removes the versions that the node has left behind. Newer ones wait for later hops.
func (w *Work) pruneAfterUpgrade() error {
	return w.removeStaged(func(v version.Version) bool { return v.Compare(w.target) < 0 })
}
