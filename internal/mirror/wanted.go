package mirror

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// wanted is one version to copy.
type wanted struct {
	inplacev1.Artifacts
	version       version.Version
	architectures []string
	programs      []job.Program
	coreDNS       *inplacev1.CoreDNS
}

func (w wanted) artifact() string { return cmp.Or(string(w.ArtifactVersion), w.version.String()) }

func (w wanted) name(architecture, binary string) string {
	return path.Join(w.artifact(), "bin", "linux", architecture, binary)
}

func (w wanted) pin(architecture, binary string) string {
	return strings.ToLower(string(w.Checksums[architecture+"/"+binary]))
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
			w.Artifacts, w.programs, w.coreDNS = listed.Artifacts, release.Programs(listed.Software), listed.CoreDNS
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
			if pin := w.pin(architecture, binary); len(w.Checksums) > 0 && (pin == "" || web.ChecksumIn(pin) != pin) {
				return errors.Errorf("checksums are pinned, but no SHA-256 sum for %s/%s. Add it", architecture, binary)
			}
		}
	}
	return nil
}

// checkPrograms does for a catalog from a file what the API server and the nodes would.
func (w wanted) checkPrograms() error {
	if err := job.ValidatePrograms(w.programs); err != nil {
		return err
	}
	for _, p := range w.programs {
		for _, architecture := range w.architectures {
			if p.Checksums[architecture] == "" {
				return errors.Errorf("%s has no checksum for %s. Add it", p.Name, architecture)
			}
		}
	}
	return nil
}
