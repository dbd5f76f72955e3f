// Package mirror copies releases from a source into a directory that can itself be a source, for a site that
// reaches no other.
package mirror

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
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

// wanted is one version to copy.
type wanted struct {
	inplacev1.Artifacts
	version       version.Version
	architectures []string
	programs      []job.Program
}

func (w wanted) artifact() string { return cmp.Or(string(w.ArtifactVersion), w.version.String()) }

func (w wanted) name(architecture, binary string) string {
	return path.Join(w.artifact(), "bin", "linux", architecture, binary)
}

func (w wanted) pin(architecture, binary string) string {
	return strings.ToLower(string(w.Checksums[architecture+"/"+binary]))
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

// wanted refuses what is wrong with the options before anything is downloaded.
func (o Options) wanted() (all []wanted, _ error) {
	if o.Directory == "" || len(o.Versions) == 0 {
		return nil, errors.New("a mirror needs a directory and at least one version")
	}
	chosen := slices.Compact(slices.Sorted(slices.Values(o.Architectures)))
	if len(chosen) == 0 {
		chosen = architectures[:1]
	}
	if err := o.Check(); err != nil {
		return nil, err
	}
	for _, v := range slices.CompactFunc(slices.SortedStableFunc(slices.Values(o.Versions), version.Version.Compare), version.Version.Equal) {
		w := wanted{version: v, architectures: chosen}
		if o.Catalog != nil {
			listed, found := release.Find(o.Catalog, v)
			if !found {
				return nil, errors.Errorf("ReleaseCatalog/%s does not list %s in spec.releases. Add it, or ask for a version that it lists", o.Catalog.Name, v)
			}
			w.Artifacts, w.programs = listed.Artifacts, release.Programs(listed.Software)
			if err := cmp.Or(w.check(), w.checkPrograms()); err != nil {
				return nil, errors.Wrapf(err, "ReleaseCatalog/%s, release %s", o.Catalog.Name, v)
			}
		}
		all = append(all, w)
	}
	return all, nil
}

// check does for a catalog from a file what the API server and the nodes would.
func (w wanted) check() error {
	if v, err := version.Parse(w.artifact()); err != nil || v.String() != w.artifact() {
		return errors.Errorf("the artifactVersion %q is not a full version such as v1.34.3. Correct it", w.artifact())
	}
	for _, architecture := range w.architectures {
		for _, binary := range binaries {
			if len(w.Checksums) > 0 && !isChecksum(w.pin(architecture, binary)) {
				return errors.Errorf("checksums are pinned, but no SHA-256 sum for %s/%s. Add it", architecture, binary)
			}
		}
	}
	return nil
}

func listName(v version.Version) string { return fmt.Sprintf("stable-%d.%d.txt", v.Major(), v.Minor()) }

// writeList has the minor's list name the version, unless an earlier run has left a newer one.
func writeList(directory string, v version.Version) error {
	file := filepath.Join(directory, listName(v))
	text, _ := os.ReadFile(file) // Whatever is wrong with it, it is written anew.
	if listed, err := version.Parse(string(text)); err == nil && listed.SameMinor(v) && listed.Compare(v) > 0 {
		if _, err := os.Stat(filepath.Join(directory, listed.String())); err == nil { //nolint:gosec // A parsed version is a safe path element.
			return nil
		}
	}
	return writeFile(file, v.String())
}
