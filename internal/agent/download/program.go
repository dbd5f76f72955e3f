package download

import (
	"path"
	"strings"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// officialSource has only Kubernetes. Any other source has the programs too.
const officialSource = "https://dl.k8s.io/release"

// OpenProgram is like Open for the release of a program, and returns the name of its one download.
func OpenProgram(h host.Host, source job.Source, p job.Program) (_ *Release, name string, _ error) {
	architecture := h.Architecture()
	if p.Checksums[architecture] == "" {
		return nil, "", failure.Finding(job.ChecksumMismatch, string(p.Name)+" "+p.Version+" has no checksum for "+architecture, "Add one to its release in the ReleaseCatalog.")
	}
	dir, name := path.Split(p.Path(architecture))
	if bare, login := source.WithoutCredentials(); strings.TrimRight(bare.URL, "/") == officialSource {
		source, dir = bare, ""
		source.URL = p.Upstream()
		source.Credentials = job.Credentials{ProxyUsername: login.ProxyUsername, ProxyPassword: login.ProxyPassword}
	}
	source.Checksums = map[string]string{architecture + "/" + name: p.Checksums[architecture]}
	release, err := Open(h, source, "")
	if err != nil {
		return nil, "", failure.Classify(job.DownloadFailed, err)
	}
	release.dir = dir
	return release, name, nil
}
