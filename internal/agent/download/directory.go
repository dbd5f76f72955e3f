package download

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// directory is a place on the node's own disk.
type directory struct {
	files host.Files
	root  string
}

func (d directory) describe(name string) string { return path.Join(d.root, name) }

func (directory) doubt(err error) error { return err }

func (d directory) open(_ context.Context, name string) (io.ReadCloser, error) {
	file := path.Join(d.root, name)
	switch info, err := d.files.Stat(file); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure.Errorf(job.VersionNotFound, "the node has no %s", file)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		// Opening a pipe would wait for ever, beyond the reach of the job's timeout.
		return nil, errors.Errorf("%s is not a regular file", file)
	case info.Size() > web.MaxBytes:
		return nil, tooLarge(file)
	}
	return d.files.OpenFile(file, os.O_RDONLY, 0)
}
