package artifacts

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
)

// Containerd returns a directory with the daemon and the shim of a version from 2.0.0 on. They are built from
// the Go module, since Debian 12 has only the 1.6 that nodes start with, and conda-forge has none.
func (c *Cache) Containerd(ctx context.Context, version string) (string, error) {
	const commands = "github.com/containerd/containerd/v2/cmd/"
	return c.ensure(filepath.Join("containerd", version), func(out, scratch string) error {
		c.Log.Printf("Building containerd %s", version)
		for _, name := range []string{"containerd", "containerd-shim-runc-v2"} {
			dir := filepath.Join(scratch, name)
			if err := os.Mkdir(dir, 0o755); err != nil {
				return errors.WithStack(err)
			}
			if err := buildApart(ctx, dir, commands+name, filepath.Join(out, name), commands+name+"@v"+version); err != nil {
				return err
			}
		}
		return nil
	})
}
