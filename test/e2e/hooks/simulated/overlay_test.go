//go:build e2e && e2efull

package simulated

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/process"
)

const certManagerModule = "github.com/cert-manager/cert-manager@v1.21.3"

// certManagerCRDs is a directory, set by downloadCertManager.
var certManagerCRDs string

// downloadCertManager needs the network only the first time, and so runs before the lab's sandbox is entered.
func downloadCertManager() error {
	download := exec.Command("go", "mod", "download", "-json", certManagerModule)
	download.Dir = os.TempDir() // Outside our module, whose go.sum would otherwise change.
	out, err := download.Output()
	var downloaded struct{ Dir string }
	if err != nil || json.Unmarshal(out, &downloaded) != nil {
		return errors.Errorf("downloading %s: %v: %s", certManagerModule, err, out)
	}
	certManagerCRDs = filepath.Join(downloaded.Dir, "deploy/crds")
	return nil
}

// The lab runs neither cert-manager nor pods, so this is as far as the overlay can be followed.
func TestTheOverlayIsValidAndItsPartsFit(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	kubectl := func(stdin string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), theLab.Dir.Binary("kubectl"), append(args, "--kubeconfig="+theLab.Dir.Kubeconfig())...)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := process.Output(cmd)
		g.Expect(err).NotTo(HaveOccurred())
		return out
	}
	g.Expect(envtest.InstallCRDs(theLab.Config, envtest.CRDInstallOptions{MaxTime: testTimeout, Paths: []string{
		filepath.Join(certManagerCRDs, "cert-manager.io_issuers.yaml"), filepath.Join(certManagerCRDs, "cert-manager.io_certificates.yaml"),
	}})).To(HaveLen(2))

	// The lab's own ExtensionConfig has the same name, and a URL.
	overlay := strings.Replace(kubectl("", "kustomize", "../../../../config/extension"), "  name: capi-inplace\n", "  name: as-shipped\n", 1)
	kubectl(overlay, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f", "-")

	var (
		manager     appsv1.Deployment
		service     corev1.Service
		config      runtimev1.ExtensionConfig
		certificate struct {
			Spec struct {
				SecretName string
				DNSNames   []string
			}
		}
	)
	parts := map[string]any{"Deployment": &manager, "Service": &service, "ExtensionConfig": &config, "Certificate": &certificate}
	for document := range strings.SplitSeq(overlay, "\n---\n") {
		var object struct{ Kind string }
		g.Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed())
		if part, wanted := parts[object.Kind]; wanted {
			g.Expect(yaml.Unmarshal([]byte(document), part)).To(Succeed())
		}
	}

	called, pod := config.Spec.ClientConfig.Service, manager.Spec.Template
	g.Expect(called).To(And(HaveField("Namespace", service.Namespace), HaveField("Name", service.Name), HaveField("Port", HaveValue(Equal(service.Spec.Ports[0].Port)))))
	g.Expect(certificate.Spec.DNSNames).To(ContainElement(called.Name + "." + called.Namespace + ".svc"))
	g.Expect(config.Annotations).To(HaveKeyWithValue(runtimev1.InjectCAFromSecretAnnotation, manager.Namespace+"/"+certificate.Spec.SecretName))
	g.Expect(service.Spec.Selector).To(Equal(manager.Spec.Selector.MatchLabels))

	container := pod.Spec.Containers[0]
	g.Expect(container.Args).To(ContainElements("--leader-elect", "--extension-addr=:9443"))
	g.Expect(container.Ports).To(ContainElement(corev1.ContainerPort{Name: service.Spec.Ports[0].TargetPort.StrVal, ContainerPort: 9443}))
	g.Expect(pod.Spec.Volumes).To(ConsistOf(HaveField("Secret.SecretName", certificate.Spec.SecretName)))
	help, _ := exec.CommandContext(t.Context(), theLab.Dir.Binary("manager"), "--help").CombinedOutput()
	g.Expect(string(help)).To(MatchRegexp(`--extension-cert-dir .*\(default "%s"\)`, container.VolumeMounts[0].MountPath))
}
