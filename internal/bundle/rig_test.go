package bundle

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a management cluster with the planted objects, which lists two at a time and cannot be written to.
type rig struct {
	client.Client
	*WithT
	t *testing.T

	objects   []object
	forbidden []string
	options   Options
	limits    limits
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{WithT: NewWithT(t), t: t, options: Options{Namespace: "edge", Cluster: "prod", NoNodes: true}, limits: defaultLimits}
	r.Expect(yaml.Unmarshal(must(os.ReadFile("testdata/planted.yaml")), &r.objects)).To(Succeed())
	for _, o := range r.objects {
		o.SetNamespace("edge")
	}
	return r
}

// first returns the first object of a kind, for a test to change.
func (r *rig) first(kind string) object {
	return r.objects[slices.IndexFunc(r.objects, func(o object) bool { return o.GetKind() == kind })]
}

func set(o object, path string, value any) object {
	return must(o, unstructured.SetNestedField(o.Object, value, strings.Split(path, ".")...))
}

func (r *rig) find(into any, kind, namespace string, matches func(object) bool) ([]object, error) {
	if kind == "" {
		kind = reflect.TypeOf(into).Elem().Name()
	}
	if kind = strings.TrimSuffix(kind, "List"); slices.Contains(r.forbidden, kind) {
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: kind}, "", errors.New("not for you"))
	}
	return slices.DeleteFunc(slices.Clone(r.objects), func(o object) bool { return o.GetKind() != kind || o.GetNamespace() != namespace || !matches(o) }), nil
}

func (r *rig) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	found, err := r.find(into, into.GetObjectKind().GroupVersionKind().Kind, key.Namespace, named(key.Name))
	if err != nil {
		return err
	} else if len(found) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return json.Unmarshal(must(found[0].MarshalJSON()), into)
}

func (r *rig) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	found, err := r.find(into, into.GetObjectKind().GroupVersionKind().Kind, asked.Namespace, func(o object) bool {
		return asked.LabelSelector == nil || asked.LabelSelector.Matches(labels.Set(o.GetLabels()))
	})
	if err != nil {
		return err
	}
	first, _ := strconv.Atoi(asked.Continue)
	page := map[string]any{"kind": "List", "items": found[first:]}
	if asked.Limit > 0 && len(found) > first+2 {
		page["items"], page["metadata"] = found[first:first+2], map[string]string{"continue": strconv.Itoa(first + 2)}
	}
	return json.Unmarshal(must(json.Marshal(page)), into)
}

func (r *rig) RESTMapper() meta.RESTMapper {
	kind := r.first("Metal3Cluster").GroupVersionKind()
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{kind.GroupVersion()})
	mapper.Add(kind, meta.RESTScopeNamespace)
	return mapper
}

func (r *rig) gather() (*Bundle, error) {
	return gather(r.t.Context(), r, r.options, time.Date(2026, 3, 14, 9, 30, 0, 0, time.UTC), r.limits)
}

// save returns the index and the files of a bundle as its reader finds them, and requires that none has a secret.
func (r *rig) save() (index Index, files map[string]string) {
	r.t.Helper()
	name := filepath.Join(r.t.TempDir(), "bundle.tar.gz")
	r.Expect(must(r.gather()).Save(name)).To(Succeed())
	file := must(os.Open(name))
	defer file.Close()

	files = map[string]string{}
	for archive := tar.NewReader(must(gzip.NewReader(file))); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		r.Expect(err).NotTo(HaveOccurred())
		content := string(must(io.ReadAll(archive)))
		r.Expect(entry.Name + "\n" + content).NotTo(MatchRegexp(`canary|Y2FuYXJ5|PRIVATE KEY`))
		files[strings.TrimPrefix(entry.Name, "prod-bundle/")] = content
	}
	r.Expect(json.Unmarshal([]byte(files["index.json"]), &index)).To(Succeed())
	return index, files
}

func gaps(index Index) (lines []string) {
	for _, gap := range index.Gaps {
		lines = append(lines, gap.String())
	}
	return lines
}
