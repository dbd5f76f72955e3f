package integration

import (
	"bufio"
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/markdown"
)

// otherToolsFiles are the sections whose YAML is a tool's own file, which no API server takes. Each has the keys that
// the file may have, so that an object which is added to the section does not pass for one.
var otherToolsFiles = map[string][]string{
	"docs/installation.md#with-clusterctl": {"providers"},
	"docs/installation.md#with-kustomize":  {"resources", "images"},
	"CONTRIBUTING.md#with-tilt":            {"provider_repos", "enable_providers", "extra_args"},
}

// placements are the sections whose YAML is a part of a spec, with each object that the text says to put it in, at PART.
var placements = map[string][]string{
	"docs/join-recipe.md#matching-the-clusters-version-at-boot": {
		`{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, metadata: {name: prod}, spec: {template: {spec: PART}}}`,
		`{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, metadata: {name: prod}, spec: {kubeadmConfigSpec: PART}}`,
	},
}

// requiredFields complete an excerpt of one of Cluster API's kinds.
var requiredFields = map[string]string{
	"KubeadmControlPlane": `
spec:
  replicas: 3
  version: v1.33.4
  machineTemplate: {spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: LabMachineTemplate, name: prod}}}`,
	"MachineDeployment": `
spec:
  clusterName: prod
  selector: {matchLabels: {pool: prod}}
  template:
    metadata: {labels: {pool: prod}}
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: prod}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: LabMachineTemplate, name: prod}`,
}

func TestEveryYAMLExampleIsAdmitted(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	pages, err := markdown.Manual(os.DirFS("../.."))
	g.Expect(err).NotTo(HaveOccurred())

	var sections []string
	for _, page := range pages {
		for _, block := range page.Blocks {
			if !block.IsYAML() {
				continue
			}
			sections = append(sections, block.Section)
			if err := admitBlock(t.Context(), block); err != nil {
				t.Errorf("%s: %v", block.Section, err)
			}
		}
	}
	t.Logf("%d blocks of YAML", len(sections))
	g.Expect(sections).To(ContainElements(slices.Collect(maps.Keys(otherToolsFiles))))
	g.Expect(sections).To(ContainElements(slices.Collect(maps.Keys(placements))))
}

func TestAWrongYAMLExampleIsNoticed(t *testing.T) {
	t.Parallel()
	const policy = "apiVersion: inplace.cluster.x-k8s.io/v1alpha1\nkind: UpgradePolicy\nmetadata: {name: wrong}\n"
	for code, want := range map[string]string{
		policy + "spec: {drain: {timeOut: 1m}}":       `unknown field "spec.drain.timeOut"`,
		policy + "spec: {machineTimeout: 1s}":         "must be a duration from 30s",
		policy + "spec: {}\nspec: {}":                 "already set",
		policy + "---\n" + policy + "spec: {pace: 1}": `unknown field "spec.pace"`,
		"spec: {drain: {timeout: 1m}}":                "is no whole object",
		strings.Replace(policy, "Policy", "Plicy", 1): "no matches for kind",
	} {
		NewWithT(t).Expect(admitBlock(t.Context(), markdown.Block{Code: code})).To(MatchError(ContainSubstring(want)), code)
	}
}

func admitBlock(ctx context.Context, block markdown.Block) error {
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(block.Code))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		objects, err := objectsOf(block.Section, document)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if err := admit(ctx, object); err != nil {
				return err
			}
		}
	}
}

// objectsOf returns the objects that a document stands for, as YAML.
func objectsOf(section string, document []byte) ([]string, error) {
	var fields map[string]any
	if err := yaml.UnmarshalStrict(document, &fields); err != nil {
		return nil, err
	}
	if fields["apiVersion"] != nil && fields["kind"] != nil {
		return []string{string(document)}, nil
	}
	if places, listed := placements[section]; listed {
		part, err := yaml.YAMLToJSON(document)
		var objects []string
		for _, place := range places {
			objects = append(objects, strings.Replace(place, "PART", string(part), 1))
		}
		return objects, err
	}
	for key := range fields {
		if !slices.Contains(otherToolsFiles[section], key) {
			return nil, errors.Errorf("the YAML with the key %q is no whole object; make it one, or list it in placements or otherToolsFiles", key)
		}
	}
	return nil, nil
}

// admit has the API server judge the object as `kubectl create --dry-run=server --validate=strict` would.
func admit(ctx context.Context, text string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		return err
	}
	if required, isExcerpt := requiredFields[object.GetKind()]; isExcerpt {
		if err := layOver(required, object); err != nil {
			return err
		}
	}
	if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault) // The client drops it for a kind that has none.
	}
	return rig.Client.Create(ctx, object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
}

func layOver(base string, object *unstructured.Unstructured) error {
	below, err := yaml.YAMLToJSON([]byte(base))
	if err != nil {
		return err
	}
	above, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	merged, err := jsonpatch.MergePatch(below, above)
	if err != nil {
		return err
	}
	return object.UnmarshalJSON(merged)
}
