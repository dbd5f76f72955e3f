package artifacts

import (
	"context"
	"encoding/json"
	"path"
	"path/filepath"

	"github.com/pkg/errors"
)

// ClusterAPIModule is Cluster API's Go module.
const ClusterAPIModule = "sigs.k8s.io/cluster-api"

// ClusterAPI returns the path of a program of another version of Cluster API than the project's own. dir is
// its main package within the module.
func (c *Cache) ClusterAPI(ctx context.Context, version, name, dir string) (string, error) {
	return c.ensure(filepath.Join("cluster-api", version, name), func(out, scratch string) error {
		c.Log.Printf("Building %s %s", name, version)
		return buildApart(ctx, scratch, path.Join(ClusterAPIModule, dir), out, ClusterAPIModule+"@"+version)
	})
}

// ClusterAPISource returns where the source of such a version is.
func ClusterAPISource(ctx context.Context, version string) (string, error) {
	// Outside the project, whose go.sum must stay as it is.
	out, err := goCommand(ctx, string(filepath.Separator), "mod", "download", "-json", ClusterAPIModule+"@"+version)
	if err != nil {
		return "", err
	}
	var module struct{ Dir string }
	err = json.Unmarshal([]byte(out), &module)
	return module.Dir, errors.WithStack(err)
}
