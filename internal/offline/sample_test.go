package offline

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const (
	worker    = "edge-md-0-k5r2p-h7c4n"
	gpuWorker = "edge-gpu-w8f6l-q3v5b"
)

var (
	now = time.Date(2026, 3, 14, 9, 30, 0, 0, time.UTC)

	to34 = inplacev1.ClusterUpgradeSpec{Version: "v1.34.3"}
	to31 = inplacev1.ClusterUpgradeSpec{Version: "v1.31.4"}

	// edgeHops take the sample to v1.34.3.
	edgeHops = []string{
		"edge-cp v1.31.4 3", "edge-gpu v1.31.4 1", "edge-cp v1.32.3 3", "edge-cp v1.33.4 3",
		"edge-md-0 v1.33.4 2", "edge-cp v1.34.3 3", "edge-gpu v1.34.3 1", "edge-md-0 v1.34.3 2",
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	edgeText = string(must(os.ReadFile("testdata/edge.yaml")))
	edgeJSON = must(yaml.YAMLToJSON([]byte(edgeText)))
)

// sample is a set of objects for a test to change.
type sample []unstructured.Unstructured

func edge() sample {
	return must(runtime.Decode(unstructured.UnstructuredJSONScheme, edgeJSON)).(*unstructured.UnstructuredList).Items
}

// is takes a kind, or Kind/name.
func is(object *unstructured.Unstructured, id string) bool {
	return id == object.GetKind() || id == object.GetKind()+"/"+object.GetName()
}

func (s sample) without(ids ...string) sample {
	return slices.DeleteFunc(s, func(object unstructured.Unstructured) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return is(&object, id) })
	})
}

// set gives a field, such as spec.version, a value in YAML, or removes it if that is empty. An empty id means all.
func (s sample) set(id, field, value string) sample {
	for i := range s {
		if id != "" && !is(&s[i], id) {
			continue
		}
		unstructured.RemoveNestedField(s[i].Object, strings.Split(field, ".")...)
		if value != "" {
			var parsed any
			if err := cmp.Or(yaml.Unmarshal([]byte(value), &parsed), unstructured.SetNestedField(s[i].Object, parsed, strings.Split(field, ".")...)); err != nil {
				panic(err)
			}
		}
	}
	return s
}

// with adds an object in the sample's namespace.
func (s sample) with(apiVersion, kind, name, spec string) sample {
	added := sample{{Object: map[string]any{}}}.set("", "spec", spec)
	added[0].SetAPIVersion(apiVersion)
	added[0].SetKind(kind)
	added[0].SetName(name)
	added[0].SetNamespace("edge-sites")
	return append(s, added...)
}

// json is one object after another.
func (s sample) json() string {
	var text bytes.Buffer
	for _, object := range s {
		text.Write(must(object.MarshalJSON()))
	}
	return text.String()
}

func (s sample) documents() string {
	var documents []string
	for _, object := range s {
		documents = append(documents, string(must(yaml.Marshal(object.Object))))
	}
	return strings.Join(documents, "---\n")
}

func planOf(text string, request inplacev1.ClusterUpgradeSpec) (Result, error) {
	objects, err := Read([]string{"-"}, strings.NewReader(text))
	if err != nil {
		return Result{}, err
	}
	return objects.Plan("", request, now)
}

func mustPlan(t *testing.T, text string, request inplacev1.ClusterUpgradeSpec) Result {
	t.Helper()
	result, err := planOf(text, request)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return result
}

// hops gives each one's pool, version and number of machines.
func hops(result Result) (lines []string) {
	for _, hop := range result.Status.Hops {
		lines = append(lines, fmt.Sprint(filepath.Base(hop.Pool), " ", hop.To, " ", len(hop.Machines)))
	}
	return lines
}

// unusual gives the findings, without the warnings that every plan of the sample has.
func unusual(result Result) (lines []string) {
	for _, f := range result.Status.Findings {
		if !slices.Contains([]string{"PoolFrozen", "OldImage", "NotChecked"}, f.Check) {
			lines = append(lines, f.Severity+" "+f.Check+" "+f.Object)
		}
	}
	return lines
}
