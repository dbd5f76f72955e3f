package artifacts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

// Build compiles a main package of the module at root, or of one of its tools, to the file out.
func (c *Cache) Build(ctx context.Context, root, pkg, out string) error {
	// Go skips the link, which takes seconds, when it finds the last result in place and up to date. It replaces
	// that file and never writes into it, so a running lab keeps the build that it started with.
	last := filepath.Join(c.Dir, "build", fingerprint(root), filepath.Base(out))
	unlock, err := lock(last)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(last); err != nil {
		c.Log.Printf("Building %s", filepath.Base(out))
	}
	if _, err := goCommand(ctx, root, "build", "-ldflags=-s -w", "-o", last, pkg); err != nil {
		return err
	}
	return linkOrCopy(last, out)
}

// ModuleDir returns where the source of a module is, as seen from the module that holds dir.
func ModuleDir(ctx context.Context, dir, module string) (string, error) {
	out, err := goCommand(ctx, dir, "list", "-m", "-f", "{{.Dir}}", module)
	return strings.TrimSpace(out), err
}

// Etcd returns the path of an etcd server of the given version, such as v3.6.5.
func (c *Cache) Etcd(ctx context.Context, version string) (string, error) {
	return c.program(ctx, "etcd", version, `package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
`, "go.etcd.io/etcd/server/v3/etcdmain@"+version)
}

// etcdutl returns the path of etcd's tool for data that no server has open.
func (c *Cache) etcdutl(ctx context.Context, version string) (string, error) {
	return c.program(ctx, "etcdutl", version, `package main

import (
	"os"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdutl/v3/etcdutl"
)

func main() {
	root := &cobra.Command{Use: "etcdutl"}
	root.AddCommand(etcdutl.NewSnapshotCommand())
	if root.Execute() != nil {
		os.Exit(1)
	}
}
`, "go.etcd.io/etcd/etcdutl/v3/etcdutl@"+version)
}

// coreDNS returns the path of a CoreDNS with only the plugins of kubeadm's Corefile, which builds in a
// fraction of the time.
func (c *Cache) coreDNS(ctx context.Context) (string, error) {
	const version = "v1.12.1"
	return c.program(ctx, "coredns", version, `package main

import (
	"github.com/coredns/coredns/coremain"
	_ "github.com/coredns/coredns/plugin/cache"
	_ "github.com/coredns/coredns/plugin/errors"
	_ "github.com/coredns/coredns/plugin/forward"
	_ "github.com/coredns/coredns/plugin/health"
	_ "github.com/coredns/coredns/plugin/kubernetes"
	_ "github.com/coredns/coredns/plugin/loadbalance"
	_ "github.com/coredns/coredns/plugin/loop"
	_ "github.com/coredns/coredns/plugin/metrics"
	_ "github.com/coredns/coredns/plugin/ready"
	_ "github.com/coredns/coredns/plugin/reload"
)

func main() { coremain.Run() }
`, "github.com/coredns/coredns/coremain@"+version)
}

// crictl returns the path of the container runtime's command line, which Debian 12 and conda-forge lack.
func (c *Cache) crictl(ctx context.Context) (string, error) {
	const pkg, version = "sigs.k8s.io/cri-tools/cmd/crictl", "v1.34.0"
	return c.ensure(filepath.Join("crictl", version, "crictl"), func(out, scratch string) error {
		c.Log.Printf("Building crictl %s", version)
		return buildApart(ctx, scratch, pkg, out, pkg+"@"+version)
	})
}

// program builds source with the given requirements.
func (c *Cache) program(ctx context.Context, name, version, source string, requires ...string) (string, error) {
	return c.ensure(filepath.Join(name, version, name), func(out, scratch string) error {
		c.Log.Printf("Building %s %s", name, version)
		if err := os.WriteFile(filepath.Join(scratch, "main.go"), []byte(source), 0o600); err != nil {
			return errors.WithStack(err)
		}
		return buildApart(ctx, scratch, ".", out, requires...)
	})
}

// buildApart builds a main package in a new module in dir. That keeps such programs out of the project's go.mod,
// and lets two versions of one stand side by side.
func buildApart(ctx context.Context, dir, pkg, out string, requires ...string) error {
	for _, args := range [][]string{
		{"mod", "init", "lab/program"},
		append([]string{"get"}, requires...),
		{"build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", out, pkg},
	} {
		if _, err := goCommand(ctx, dir, args...); err != nil {
			return err
		}
	}
	return nil
}

func goCommand(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	return process.Output(cmd)
}

// fingerprint names a cache entry after what it was made from.
func fingerprint(inputs ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}
