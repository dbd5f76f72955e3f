// Package mirror copies releases from a source into a directory that can itself be a source, for a site that
// reaches no other.
package mirror

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

var (
	binaries      = []string{"kubeadm", "kubelet", "kubectl"}
	architectures = []string{"amd64", "arm64"}
)

// Architectures returns those that can be copied.
func Architectures() []string { return slices.Clone(architectures) }

// Options say what to copy, from where and to where.
type Options struct {
	// Source is a URL, by default the official one. It may have a user and a password.
	Source    string
	Directory string

	Versions []version.Version

	// Architectures are amd64, arm64 or both. The default is amd64.
	Architectures []string

	// ImageRepository is the cluster's, by default kubeadm's.
	ImageRepository string
	// CoreDNSRepository is the one that the cluster has for CoreDNS alone, if any.
	CoreDNSRepository string

	// Catalog, if there is one, must list every version, and gives its checksums and its place in the source.
	Catalog *inplacev1.ReleaseCatalog

	// Progress, if there is one, gets a line for each file.
	Progress io.Writer
}

// Result is what the directory has of the versions that were asked for.
type Result struct {
	Releases []Release `json:"releases"`

	// Lists are the version lists that cover them, relative to the directory.
	Lists []string `json:"lists,omitempty"`
}

// Release is what one version needs.
type Release struct {
	Version string   `json:"version"`
	Files   []File   `json:"files"`
	Images  []string `json:"images"`

	// Warning names the images that are missing from the list, and says why and how to find them.
	Warning string `json:"warning,omitempty"`
}

// File is a verified binary. Its checksum is also beside it.
type File struct {
	// Path is relative to the directory, with slashes.
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Run downloads what the directory lacks. If it is interrupted or fails, the next one goes on from there.
func Run(ctx context.Context, options Options) (Result, error) {
	from, err := newSource(options.Source, options.Progress)
	if err != nil {
		return Result{}, err
	}
	return run(ctx, from, options)
}

func run(ctx context.Context, from *source, options Options) (result Result, _ error) {
	wanted, err := options.wanted()
	if err != nil {
		return Result{}, err
	}
	for _, w := range wanted {
		copied := Release{Version: w.version.String()}
		for _, architecture := range w.architectures {
			for _, binary := range binaries {
				file, err := from.copy(ctx, w.name(architecture, binary), w.pin(architecture, binary), options.Directory)
				if err != nil {
					return Result{}, err
				}
				copied.Files = append(copied.Files, file)
			}
			for _, program := range w.programs {
				file, err := from.copyProgram(ctx, program, architecture, options.Directory)
				if err != nil {
					return Result{}, err
				}
				copied.Files = append(copied.Files, file)
			}
		}
		copied.Images, copied.Warning = images(ctx, from, w, options)
		copied.Images = withCoreDNS(copied.Images, w.coreDNS, options)
		if ctx.Err() != nil {
			return Result{}, errors.WithStack(ctx.Err())
		}
		result.Releases = append(result.Releases, copied)

		// A list must name a version that is found under that name, and that may be chosen without being named.
		if w.artifact() == copied.Version && !w.version.Preview() {
			if err := writeList(options.Directory, w.version); err != nil {
				return Result{}, err
			}
			result.Lists = slices.Compact(append(result.Lists, listName(w.version)))
		}
	}
	return result, nil
}

// Check refuses a source, an architecture or an image repository that cannot be one.
func (o Options) Check() error {
	if _, err := newSource(o.Source, nil); err != nil {
		return err
	}
	for _, architecture := range o.Architectures {
		if !slices.Contains(architectures, architecture) {
			return errors.Errorf("%q is no architecture that can be upgraded. Choose %s", architecture, strings.Join(architectures, " or "))
		}
	}
	return checkRepository(o.ImageRepository)
}
