package lab

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// readManifests returns the objects in the files that match pattern.
func readManifests(pattern string) ([]client.Object, error) {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	var all []client.Object
	for _, path := range paths {
		if filepath.Base(path) == "kustomization.yaml" {
			continue
		}
		objects, err := readManifest(path)
		if err != nil {
			return nil, errors.Wrapf(err, "reading %s", path)
		}
		all = append(all, objects...)
	}
	if len(all) == 0 {
		return nil, errors.Errorf("there are no objects in %s; run `make generate`", pattern)
	}
	return all, nil
}

func readManifest(path string) ([]client.Object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var objects []client.Object
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		document := &unstructured.Unstructured{}
		if err := decoder.Decode(&document.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Object) == 0 {
			continue
		}
		object, err := Scheme.New(document.GroupVersionKind())
		if err != nil {
			return nil, err
		}
		// Strictly, so that a misspelt field fails here as it would with kubectl.
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(document.Object, object, true); err != nil {
			return nil, err
		}
		objects = append(objects, object.(client.Object))
	}
}

// install creates the objects in the files that match pattern, after edit if that is not nil. It returns once
// the CRDs among them are served.
func (l *Lab) install(ctx context.Context, pattern string, edit func(client.Object)) error {
	objects, err := readManifests(pattern)
	if err != nil {
		return err
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, object := range objects {
		if edit != nil {
			edit(object)
		}
		if crd, ok := object.(*apiextensionsv1.CustomResourceDefinition); ok {
			crds = append(crds, crd)
		}
	}
	if err := l.create(ctx, objects...); err != nil {
		return err
	}
	err = envtest.WaitForCRDs(l.Config, crds, envtest.CRDInstallOptions{MaxTime: startTimeout, PollInterval: pollInterval / 5})
	return errors.Wrapf(err, "waiting for the CRDs in %s", pattern)
}

func (l *Lab) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := l.Client.Create(ctx, object); err != nil {
			return errors.Wrapf(err, "creating %s", describe(object))
		}
	}
	return nil
}

// describe names an object as Kind/name.
func describe(object client.Object) string {
	return groupVersionKind(object).Kind + "/" + object.GetName()
}

// groupVersionKind returns the zero value for an object that Scheme does not know.
func groupVersionKind(object client.Object) schema.GroupVersionKind {
	kind, _ := apiutil.GVKForObject(object, Scheme)
	return kind
}
