//go:build e2e && e2efull

package release

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	checkout          = "../../.."
	projectModule     = "github.com/cluster-api-inplace/cluster-api-inplace"
	capiModule        = "sigs.k8s.io/cluster-api"
	certManagerModule = "github.com/cert-manager/cert-manager@v1.21.3"

	firstRelease  = "v0.1.0"
	secondRelease = "v0.1.1"
	// releasedImage is what the releases are built to name. No node has it: see mirroredImages.
	releasedImage = artifacts.Registry + "/unpublished/cluster-api-inplace"
)

// supplies is a directory of what is built and fetched before the lab starts, while there is a network.
type supplies string

func (s supplies) path(elements ...string) string {
	return filepath.Join(append([]string{string(s)}, elements...)...)
}

func (s supplies) prepare(ctx context.Context) error {
	cache, err := artifacts.UserCache(log.New(os.Stderr, "", log.Ltime))
	if err != nil {
		return err
	}
	for _, version := range []string{firstRelease, secondRelease} {
		cache.Log.Printf("Making release %s", version)
		if err := s.makeRelease(ctx, version); err != nil {
			return err
		}
	}
	cache.Log.Print("Running go install")
	if err := s.goInstall(ctx); err != nil {
		return err
	}
	if err := cache.Build(ctx, checkout, capiModule+"/cmd/clusterctl", s.path("clusterctl")); err != nil {
		return err
	}
	for name, module := range map[string]string{"cluster-api": capiModule, "cert-manager": certManagerModule} {
		if err := s.linkModule(ctx, name, module); err != nil {
			return err
		}
	}
	return nil
}

// makeRelease leaves a release in the directory named after its version.
func (s supplies) makeRelease(ctx context.Context, version string) error {
	cmd := exec.CommandContext(ctx, "make", "-C", checkout, "release", "VERSION="+version, "IMAGE="+releasedImage+":"+version, "DIST="+s.path(version))
	// Each further platform, and -trimpath, would compile everything anew. The environment may still ask for them.
	cheap := []string{"ARCHITECTURES=" + runtime.GOARCH, "PLUGIN_PLATFORMS=linux-" + runtime.GOARCH, "RELEASE_FLAGS="}
	cmd.Env = slices.Concat(cheap, os.Environ())
	_, err := process.Output(cmd)
	return err
}

// goInstall installs the checkout's last commit into the directory "gobin", from a clone that stands in for the
// project's repository. Every other module is in the module cache by now.
func (s supplies) goInstall(ctx context.Context) error {
	source, err := filepath.Abs(checkout)
	if err != nil {
		return errors.WithStack(err)
	}
	clone := s.path("clone.git")
	if _, err := process.Output(exec.CommandContext(ctx, "git", "clone", "--bare", "--single-branch", "file://"+source, clone)); err != nil {
		return err
	}
	commit, err := process.Output(exec.CommandContext(ctx, "git", "-C", clone, "rev-parse", "HEAD"))
	if err != nil {
		return err
	}
	commit = strings.TrimSpace(commit)
	modules, err := process.Output(exec.CommandContext(ctx, "go", "env", "GOMODCACHE"))
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, "go", "install", projectModule+"@"+commit, projectModule+"/cmd/...@"+commit)
	cmd.Dir = string(s)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOBIN="+s.path("gobin"), "GOSUMDB=off",
		"GOPRIVATE="+projectModule, "GONOPROXY="+projectModule, "GOPROXY=file://"+strings.TrimSpace(modules)+"/cache/download",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+projectModule)
	if _, err := process.Output(cmd); err != nil {
		return err
	}
	return errors.WithStack(os.WriteFile(s.path("commit"), []byte(commit), 0o600))
}

// linkModule makes the source of a module available under name.
func (s supplies) linkModule(ctx context.Context, name, module string) error {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	if strings.Contains(module, "@") {
		cmd.Dir = string(s) // It is none of the project's, and must stay out of go.sum.
	}
	out, err := process.Output(cmd)
	if err != nil {
		return errors.Wrap(err, out)
	}
	var downloaded struct{ Dir string }
	if err := json.Unmarshal([]byte(out), &downloaded); err != nil {
		return errors.Wrapf(err, "downloading %s", module)
	}
	return errors.WithStack(os.Symlink(downloaded.Dir, s.path(name)))
}
