package mirror

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/container"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/addons"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/workload"
)

const kubeadmTimeout = 30 * time.Second

var imagePattern = regexp.MustCompile(`^[a-zA-Z0-9][-\w.:]*(/[-\w.]+)+:\w[-\w.]*$`)

func checkRepository(repository string) error {
	if repository != "" && !imagePattern.MatchString(repository+"/pause:1") {
		return errors.Errorf("%q is not an image repository such as registry.example/kubernetes", repository)
	}
	return nil
}

// images asks the version's kubeadm. Where that cannot be done, it returns those whose tag is the version, and a
// warning: the tags of the others are known only to kubeadm.
func images(ctx context.Context, from *source, w wanted, options Options) (_ []string, warning string) {
	repository := cmp.Or(options.ImageRepository, workload.DefaultImageRepository)
	// With a full version, kubeadm asks no server.
	args := []string{"config", "images", "list", "--kubernetes-version=" + w.version.String(), "--image-repository=" + repository}
	listed, err := askKubeadm(ctx, from, w, options.Directory, args)
	if err == nil {
		return listed, ""
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		listed = append(listed, repository+"/"+name+":"+container.SemverToOCIImageTag(w.version.String()))
	}
	return listed, fmt.Sprintf("The list lacks the images of coredns, pause and etcd, whose tags only the kubeadm of %s knows, and it could not be asked: %v. On a node, run %s %s",
		w.version, err, w.name(w.architectures[0], "kubeadm"), strings.Join(args, " "))
}

// withCoreDNS adds the catalog's image, if it lists one. kubeadm's own stays, since an old kubeadm installs it first.
func withCoreDNS(images []string, listed *inplacev1.CoreDNS, options Options) []string {
	if listed == nil {
		return images
	}
	dns := bootstrapv1.DNS{ImageRepository: cmp.Or(listed.ImageRepository, options.CoreDNSRepository, options.ImageRepository), ImageTag: listed.ImageTag}
	if image := addons.Image(&controlplanev1.KubeadmControlPlane{}, dns, ""); !slices.Contains(images, image) {
		return append(images, image)
	}
	return images
}

func askKubeadm(ctx context.Context, from *source, w wanted, directory string, args []string) ([]string, error) {
	if runtime.GOOS != "linux" || !slices.Contains(architectures, runtime.GOARCH) {
		return nil, errors.Errorf("it does not run on %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	name, pin := w.name(runtime.GOARCH, "kubeadm"), w.pin(runtime.GOARCH, "kubeadm")
	// The images are the same for every architecture, so this machine's kubeadm is borrowed.
	if !slices.Contains(w.architectures, runtime.GOARCH) {
		if pin == "" && len(w.Checksums) > 0 {
			return nil, errors.Errorf("the catalog pins no checksum for %s/kubeadm", runtime.GOARCH)
		}
		var err error
		if directory, err = os.MkdirTemp("", "clusterctl-inplace-"); err != nil {
			return nil, errors.WithStack(err)
		}
		defer os.RemoveAll(directory)
		if _, err := from.copy(ctx, name, pin, directory); err != nil {
			return nil, err
		}
	}

	ctx, cancel := context.WithTimeout(ctx, kubeadmTimeout)
	defer cancel()
	kubeadm := exec.CommandContext(ctx, filepath.Join(directory, name), args...)
	kubeadm.Env, kubeadm.WaitDelay = []string{}, time.Second
	out, err := kubeadm.Output()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		return nil, errors.Errorf("%v, with %.300q", err, strings.TrimSpace(string(exit.Stderr)))
	} else if err != nil {
		return nil, errors.WithStack(err)
	}
	listed := strings.Fields(string(out))
	if len(listed) == 0 || slices.ContainsFunc(listed, func(image string) bool { return !imagePattern.MatchString(image) }) {
		return nil, errors.Errorf("it answered %.100q", out)
	}
	return listed, nil
}
