package topology

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestDifferences(t *testing.T) {
	for _, test := range []struct{ before, after, want string }{
		{"{a: 1, b: {c: 2}}", "{a: 1, b: {c: 2}}", ""},
		{"{a: 1, b: {c: 2}}", "{a: 2, b: {c: 3}}", "spec.a spec.b.c"},
		{"{}", "{b: {c: 2}}", "spec.b.c"},
		{"{b: {c: 2}}", "{}", "spec.b.c"},
		{"{}", "{b: {}}", "spec.b"},
		{"{b: 1}", "{b: {c: 2}}", "spec.b"},
		{"{b: {c: 2}}", "{b: 1}", "spec.b"},
		{"{a: [{b: 1}]}", "{a: [{b: 2}]}", "spec.a"},
	} {
		parse := func(spec string) *unstructured.Unstructured {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte("spec: "+spec), &object.Object); err != nil {
				t.Fatal(err)
			}
			return object
		}
		if got := strings.Join(Differences(parse(test.before), parse(test.after)), " "); got != test.want {
			t.Errorf("%s and %s differ in %q, want %q", test.before, test.after, got, test.want)
		}
	}
}

func TestOnlyAnImageIsAnImage(t *testing.T) {
	for field, want := range map[string]bool{
		"spec.template.spec.image.checksum":   true,
		"spec.template.spec.customImage":      true,
		"spec.template.spec.ami.id":           true,
		"spec.template.spec.template":         true,
		"spec.template.spec.dataTemplate":     false,
		"spec.template.spec.disk.imageFormat": false,
		"spec.template.metadata.labels.image": false,
		"spec.image":                          false,
	} {
		if IsImage(field) != want {
			t.Errorf("%s counts as an image: %t", field, !want)
		}
	}
}
