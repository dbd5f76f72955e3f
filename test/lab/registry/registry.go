// Package registry serves the lab's images: the part of the OCI distribution API that a pull uses.
package registry

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/artifacts"
)

var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

// Registry is an http.Handler for artifacts.Nodes.Images.
type Registry map[string]string

func (images Registry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	match := route.FindStringSubmatch(r.URL.Path)
	if match == nil {
		http.NotFound(w, r)
		return
	}
	repository, kind, reference := match[1], match[2], match[3]
	if strings.HasPrefix(repository, artifacts.PrivatePrefix) && !authorized(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
		http.Error(w, "this image needs a pull secret", http.StatusUnauthorized)
		return
	}
	path, found := images.find(repository, reference)
	if !found {
		http.NotFound(w, r)
		return
	}
	if kind == "manifests" {
		manifest, err := os.ReadFile(path)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
		w.Header().Set("Docker-Content-Digest", digest.FromBytes(manifest).String())
	}
	http.ServeFile(w, r, path)
}

// The one account, which guards nothing but the tests' own images.
const user, password = "lab", "let-me-pull"

// PullSecret returns the .dockerconfigjson with which the images under artifacts.PrivatePrefix can be pulled.
func PullSecret() []byte {
	return fmt.Appendf(nil, `{"auths":{%q:{"username":%q,"password":%q}}}`, artifacts.Registry, user, password)
}

func authorized(r *http.Request) bool {
	givenUser, givenPassword, _ := r.BasicAuth()
	return givenUser == user && givenPassword == password
}

// find returns the file that a tag or a digest stands for.
func (images Registry) find(repository, reference string) (path string, found bool) {
	if _, err := digest.Parse(reference); err != nil {
		dir, tagged := images[repository+":"+reference]
		return filepath.Join(dir, artifacts.ManifestFile), tagged
	}
	for name, dir := range images {
		path := filepath.Join(dir, reference)
		if _, err := os.Stat(path); err == nil && strings.HasPrefix(name, repository+":") {
			return path, true
		}
	}
	return "", false
}
