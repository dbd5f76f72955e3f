package artifacts

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

// Prometheus returns the path of prometheus or promtool: the one on the PATH, or else the distribution's, which is
// unpacked and not installed. conda-forge's package lacks promtool.
func (c *Cache) Prometheus(ctx context.Context, name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return c.ensure(filepath.Join("prometheus", name), func(out, scratch string) error {
		c.Log.Printf("Fetching %s with apt-get", name)
		get := func(pkg string) error {
			cmd := exec.CommandContext(ctx, "apt-get", "download", pkg)
			cmd.Dir = scratch
			_, err := process.Output(cmd)
			return err
		}
		// Up to Debian 12, promtool has no package of its own.
		if get(name) != nil {
			if err := get("prometheus"); err != nil {
				return errors.Wrap(err, "run `apt-get update`, or put prometheus and promtool on the PATH")
			}
		}
		packages, err := filepath.Glob(filepath.Join(scratch, "*.deb"))
		if err != nil || len(packages) != 1 {
			return errors.Errorf("apt-get has left %v in %s, and not one package", packages, scratch)
		}
		root := filepath.Join(scratch, "root")
		if _, err := process.Output(exec.CommandContext(ctx, "dpkg-deb", "--extract", packages[0], root)); err != nil {
			return err
		}
		return errors.WithStack(os.Rename(filepath.Join(root, "usr", "bin", name), out))
	})
}

// PrometheusOperatorCRD returns the path of the definition of a resource, such as servicemonitors.
func (c *Cache) PrometheusOperatorCRD(ctx context.Context, resource string) (string, error) {
	const module, version = "github.com/prometheus-operator/prometheus-operator", "v0.85.0"
	file := "monitoring.coreos.com_" + resource + ".yaml"
	return c.ensure(filepath.Join("prometheus-operator", version, file), func(out, scratch string) error {
		downloaded, err := goCommand(ctx, scratch, "mod", "download", "-json", module+"@"+version)
		if err != nil {
			return err
		}
		var source struct{ Dir string }
		if err := json.Unmarshal([]byte(downloaded), &source); err != nil {
			return errors.WithStack(err)
		}
		return linkOrCopy(filepath.Join(source.Dir, "example", "prometheus-operator-crd", file), out)
	})
}
