package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pkg/errors"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// providers are public infrastructure providers, by their module and the file of their cluster's CRD in it.
var providers = map[string]string{
	"sigs.k8s.io/cluster-api-provider-vsphere@v1.14.0": "config/default/crd/bases/infrastructure.cluster.x-k8s.io_vsphereclusters.yaml",
	"sigs.k8s.io/cluster-api/test@v1.14.2":             "infrastructure/docker/config/crd/bases/infrastructure.cluster.x-k8s.io_dockerclusters.yaml",
}

// providerCRDs is filled by downloadProviders.
var providerCRDs []string

// downloadProviders needs the network only the first time, and so runs before the lab's sandbox is entered.
func downloadProviders() error {
	for module, file := range providers {
		download := exec.Command("go", "mod", "download", "-json", module)
		download.Dir = os.TempDir() // Outside our module, whose go.sum would otherwise change.
		out, err := download.Output()
		var downloaded struct{ Dir string }
		if err != nil || json.Unmarshal(out, &downloaded) != nil {
			return errors.Errorf("downloading %s: %v: %s", module, err, out)
		}
		providerCRDs = append(providerCRDs, filepath.Join(downloaded.Dir, file))
	}
	return nil
}

func TestAProviderInstalledAfterTheManagerIsPickedUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	const infrastructurePatch = `{"spec": {"paused": %t, "infrastructureRef": {"kind": %q}}}`

	for _, file := range providerCRDs {
		text, err := os.ReadFile(file)
		c.must(err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		c.must(yaml.Unmarshal(text, crd))
		served := crd.Spec.Versions[len(crd.Spec.Versions)-1].Name
		crd.Labels = map[string]string{"cluster.x-k8s.io/v1beta1": served} // As the provider's release build adds it.

		// The Cluster is paused, since the provider's own controllers are not there.
		c.patch(c.object(), infrastructurePatch, true, crd.Spec.Names.Kind)
		c.must(rig.Client.Create(c.ctx, crd))
		infrastructure := &unstructured.Unstructured{}
		infrastructure.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: served, Kind: crd.Spec.Names.Kind})
		infrastructure.SetNamespace(c.Namespace)
		infrastructure.SetName(c.Name)
		c.eventually(func() error { return rig.Client.Create(c.ctx, infrastructure) })

		// The first request may be found by a timer. Only the watch can find the second.
		c.patch(infrastructure, annotationPatch, "not-for-"+crd.Spec.Names.Kind)
		c.expectStalled("InvalidVersion", crd.Spec.Names.Kind+"/demo")
		c.patch(infrastructure, annotationPatch, oldVersion)
		c.until("the request on "+crd.Spec.Names.Kind+" is fulfilled", func() bool {
			c.must(rig.Client.Get(c.ctx, c.Key(""), infrastructure))
			_, annotated := infrastructure.GetAnnotations()[inplacev1.VersionAnnotation]
			return !annotated
		})
	}
	c.patch(c.object(), infrastructurePatch, false, "LabCluster")
}

func TestKubeKeysAnnotationCountsAsOurs(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	c.patch(c.Created.LabCluster, `{"metadata": {"annotations": {%q: %q}}}`, lab.KubeKeyAnnotation, nextPatch)
	c.expectUpgraded(nextPatch)
	if metav1.HasAnnotation(read(c, c.Created.LabCluster).ObjectMeta, lab.KubeKeyAnnotation) {
		t.Error("the annotation is still there")
	}
}
