// Image packs the binaries of a release into its image. `make release` runs it.
package main

import (
	"flag"
	"log"
	"path/filepath"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/hack/oci"
)

// release says what goes into the image, and where to find it.
type release struct {
	dir, version, reference string
	// architectures are those that the manager was built for.
	architectures []string
}

func main() {
	var r release
	flag.StringVar(&r.dir, "dir", "dist", "Directory of manager-linux-<arch> and inplace-agent-linux-<arch>.")
	flag.StringVar(&r.version, "version", "", "The release's version.")
	flag.StringVar(&r.reference, "name", "", "The image's registry, repository and tag.")
	out := flag.String("out", "image.tar", "The OCI archive to write.")
	flag.Parse()
	r.architectures = flag.Args()

	if err := r.write(*out); err != nil {
		log.SetFlags(0)
		log.Fatal("image: ", err)
	}
}

func (r release) write(path string) error {
	if len(r.architectures) == 0 {
		return errors.New("name the architectures after the flags, as in: amd64 arm64")
	}
	var images []oci.Image
	for _, architecture := range r.architectures {
		if architecture != "amd64" && architecture != "arm64" {
			return errors.Errorf("there is no agent for %s; choose amd64 or arm64", architecture)
		}
		images = append(images, oci.Image{
			Architecture: architecture,
			Entrypoint:   "manager",
			// Over SSH the manager delivers the agent itself, to nodes of either architecture.
			Programs: map[string]string{
				"manager":                   filepath.Join(r.dir, "manager-linux-"+architecture),
				"inplace-agent-linux-amd64": filepath.Join(r.dir, "inplace-agent-linux-amd64"),
				"inplace-agent-linux-arm64": filepath.Join(r.dir, "inplace-agent-linux-arm64"),
			},
			// A pod on a node runs this name, and so gets the node's architecture.
			Aliases: map[string]string{"inplace-agent": "inplace-agent-linux-" + architecture},
			Labels: map[string]string{
				ocispec.AnnotationTitle:    "Cluster API In-Place",
				ocispec.AnnotationVersion:  r.version,
				ocispec.AnnotationLicenses: "Apache-2.0",
			},
		})
	}
	return oci.WriteArchive(path, r.reference, images...)
}
