package artifacts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const officialReleases = "https://dl.k8s.io/release"

// Kubernetes returns the path of one binary of a release, such as kubeadm. It comes from conda-forge where
// micromamba is installed, and otherwise from the official downloads.
func (c *Cache) Kubernetes(ctx context.Context, version, name string) (string, error) {
	return c.ensure(filepath.Join("kubernetes", version, name), func(out, _ string) error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			c.Log.Printf("Downloading %s %s", name, version)
			return download(ctx, fmt.Sprintf("%s/%s/bin/linux/%s/%s", officialReleases, version, runtime.GOARCH, name), out)
		}
		bin, err := c.condaPackages(ctx, version)
		if err != nil {
			return err
		}
		return linkOrCopy(filepath.Join(bin, name), out)
	})
}

// condaPackages returns a directory with all the binaries of a release.
func (c *Cache) condaPackages(ctx context.Context, version string) (string, error) {
	return c.ensure(filepath.Join("conda-forge", version), func(out, scratch string) error {
		c.Log.Printf("Fetching Kubernetes %s from conda-forge", version)
		prefix := filepath.Join(scratch, "prefix")
		pin := "==" + strings.TrimPrefix(version, "v")
		_, err := process.Output(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "--no-deps",
			"kubernetes-server"+pin, "kubernetes-node"+pin, "kubernetes-client"+pin))
		if err != nil {
			return err
		}
		return errors.WithStack(os.Rename(filepath.Join(prefix, "bin"), out))
	})
}

// download saves the executable at url, and checks it against the checksum that is published beside it.
func download(ctx context.Context, url, path string) error {
	var published strings.Builder
	err := get(ctx, url+".sha256", func(body io.Reader) error {
		_, err := io.Copy(&published, io.LimitReader(body, 2*sha256.Size))
		return err
	})
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err := get(ctx, url, func(body io.Reader) error { return writeExecutable(path, io.TeeReader(body, sum)) }); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != published.String() {
		return errors.Errorf("%s has the checksum %s, but %s is published beside it", url, got, &published)
	}
	return nil
}

func get(ctx context.Context, url string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return errors.WithStack(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Wrap(err, "downloading (with micromamba on the PATH, the lab uses conda-forge instead)")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.Errorf("downloading %s: %s", url, response.Status)
	}
	return errors.Wrapf(read(response.Body), "downloading %s", url)
}
