// Apidocs prints docs/api.md, the API reference, from the CRDs in the directory that it is given. It goes by the CRDs
// and not by the Go types, so that a field appears under the path that a user writes, with the limits that are enforced.
package main

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/pkg/errors"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "apidocs:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("give one argument, the directory of the CRDs")
	}
	kinds, err := readKinds(args[0])
	if err != nil {
		return err
	}
	_, err = fmt.Print(page(kinds))
	return err
}

func readKinds(dir string) ([]kind, error) {
	crds := os.DirFS(dir)
	files, err := fs.Glob(crds, "*.yaml")
	if err != nil || len(files) == 0 {
		return nil, errors.Errorf("%s has no CRDs; run controller-gen first", dir)
	}
	var kinds []kind
	for _, file := range files {
		text, err := fs.ReadFile(crds, file)
		if err != nil {
			return nil, err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.UnmarshalStrict(text, &crd); err != nil {
			return nil, errors.Wrapf(err, "reading %s", file)
		}
		versions := crd.Spec.Versions
		if len(versions) != 1 || versions[0].Schema == nil || versions[0].Schema.OpenAPIV3Schema == nil {
			return nil, errors.Errorf("%s must have exactly one version, with a schema; the page has no form for any other", file)
		}
		kinds = append(kinds, kind{name: crd.Spec.Names.Kind, apiVersion: crd.Spec.Group + "/" + versions[0].Name, schema: *versions[0].Schema.OpenAPIV3Schema})
	}
	return kinds, nil
}
