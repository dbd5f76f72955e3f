package artifacts

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const (
	// Registry is the name under which nodes pull the lab's images.
	Registry = "registry.k8s.io"
	// BusyboxImage has a shell and a few tools, for the workloads of tests.
	BusyboxImage = Registry + "/lab/busybox:1"
	// SandboxImage is the one that the nodes' containerd is configured with.
	SandboxImage = Registry + "/pause:3.10"

	// imageRecipes is raised whenever a recipe changes, so that cached images are made again.
	imageRecipes = "2"
)

// addImages assembles the images that the kubeadm of a version asks for. They are made from the release's
// binaries and from source, so that the lab needs no container registry.
func (c *Cache) addImages(ctx context.Context, nodes *Nodes, version string) error {
	kubeadm := filepath.Join(nodes.Layers[version], "usr/bin/kubeadm")
	listed, err := process.Output(exec.CommandContext(ctx, kubeadm, "config", "images", "list", "--kubernetes-version", version))
	if err != nil {
		return err
	}
	for _, reference := range append(strings.Fields(listed), BusyboxImage, SandboxImage) {
		name := strings.TrimPrefix(reference, Registry+"/")
		if err := c.addImage(ctx, nodes, name); err != nil {
			return err
		}
		if repository, _, _ := strings.Cut(name, ":"); defects[repository] != "" {
			if err := c.addImage(ctx, nodes, BrokenPrefix+name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cache) addImage(ctx context.Context, nodes *Nodes, name string) (err error) {
	repository, tag, _ := strings.Cut(name, ":")
	entry := filepath.Join("images", fingerprint(imageRecipes, filepath.Base(nodes.RootFS)), repository, tag)
	nodes.Images[name], err = c.ensure(entry, func(out, scratch string) error {
		image := newImage(nodes.RootFS)
		sound, broken := strings.CutPrefix(repository, BrokenPrefix)
		if err := c.compose(ctx, image, sound, tag); err != nil {
			return err
		}
		if broken {
			if err := image.spoil(sound, scratch); err != nil {
				return err
			}
		}
		return image.write(out)
	})
	return err
}

func (c *Cache) compose(ctx context.Context, image *image, repository, tag string) (err error) {
	switch repository {
	case "kube-proxy":
		if err := addIPTables(image); err != nil {
			return err
		}
		fallthrough
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler":
		if image.files["/usr/local/bin/"+repository], err = c.Kubernetes(ctx, tag, repository); err != nil {
			return err
		}
		// conda-forge's builds need the loader, and are patched in a way that debug/elf cannot read.
		// So the image gets what the simplest program needs.
		return image.addNeedsOf(filepath.Join(image.rootFS, "usr/bin/true"))
	case "etcd":
		release, _, _ := strings.Cut(tag, "-") // 3.6.5-0 is the first build of etcd v3.6.5.
		image.files["/usr/local/bin/etcd"], err = c.Etcd(ctx, "v"+release)
		// Kubernetes' images of etcd 3.5 come without it.
		if err == nil && !strings.HasPrefix(release, "3.5.") {
			image.files["/usr/local/bin/etcdutl"], err = c.etcdutl(ctx, "v"+release)
		}
	case "coredns/coredns":
		image.entrypoint = "/coredns"
		image.files[image.entrypoint], err = c.coreDNS(ctx)
	case "pause":
		image.entrypoint = "/pause"
		image.files[image.entrypoint], err = c.pause(ctx)
	case "lab/busybox":
		image.addBusybox("sh", "cat", "echo", "sleep", "httpd", "wget", "nslookup", "nsenter")
	default:
		err = errors.Errorf("kubeadm asks for the image %s, which the lab cannot make", repository)
	}
	return err
}

func (i *image) addBusybox(applets ...string) {
	i.files["/bin/busybox"] = filepath.Join(i.rootFS, "bin/busybox")
	for _, applet := range applets {
		i.links["/bin/"+applet] = "busybox"
	}
}

func addIPTables(image *image) error {
	const multiCall = "xtables-legacy-multi"
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		image.links["/usr/sbin/"+name] = multiCall
	}
	extensions, err := filepath.Glob(filepath.Join(image.rootFS, "usr/lib/*/xtables/*.so"))
	if err != nil {
		return errors.WithStack(err)
	}
	for _, source := range append(extensions, filepath.Join(image.rootFS, "usr/sbin", multiCall)) {
		if err := image.addProgram(strings.TrimPrefix(source, image.rootFS), source); err != nil {
			return err
		}
	}
	return nil
}

// pause returns the path of a program that holds a pod's namespaces. kubeadm's upgrade runs it with -v as its
// health check, and expects it to end.
func (c *Cache) pause(ctx context.Context) (string, error) {
	return c.program(ctx, "pause", "v1", `package main

import (
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "-v" {
		return
	}
	signal.Ignore(syscall.SIGCHLD) // The kernel then reaps the pod's orphans.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
}
`)
}
