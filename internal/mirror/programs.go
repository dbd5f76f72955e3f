package mirror

import (
	"context"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/policy"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// copyProgram brings the download of containerd or the like into the directory, from where a node would get it.
func (s *source) copyProgram(ctx context.Context, p job.Program, architecture, directory string) (File, error) {
	name := p.Path(architecture)
	from, err := s.holding(p, path.Dir(name))
	if err != nil {
		return File{}, err
	}
	file, err := from.copy(ctx, path.Base(name), p.Checksums[architecture], filepath.Join(directory, filepath.FromSlash(path.Dir(name))))
	file.Path = name
	return file, err
}

// holding returns the source that has a program's downloads at its top. The official one has only Kubernetes.
func (s *source) holding(p job.Program, dir string) (_ *source, err error) {
	narrowed := *s
	if narrowed.base = s.base.JoinPath(dir); strings.TrimRight(s.describe(""), "/") == policy.OfficialSource {
		narrowed.base, err = url.Parse(p.Upstream())
	}
	return &narrowed, errors.WithStack(err)
}
