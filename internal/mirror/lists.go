package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/release"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

func listName(v version.Version) string { return fmt.Sprintf("stable-%d.%d.txt", v.Major(), v.Minor()) }

func (s *source) newest(ctx context.Context, catalog *inplacev1.ReleaseCatalog, minor version.Version) (version.Version, error) {
	if catalog != nil {
		newest, found := release.Newest(catalog, minor)
		if !found {
			return newest, errors.Errorf("ReleaseCatalog/%s lists no release of v%d.%d in spec.releases. Add one", catalog.Name, minor.Major(), minor.Minor())
		}
		return newest, nil
	}
	text, err := s.text(ctx, listName(minor))
	newest, _ := version.Parse(text)
	if err == nil && !newest.SameMinor(minor) {
		err = errors.Errorf("%s names no version of that minor", s.describe(listName(minor)))
	}
	if err != nil {
		return version.Version{}, fmt.Errorf("%w of v%d.%d (%w). Give full versions in --to and --via, or a ReleaseCatalog", ErrVersionList, minor.Major(), minor.Minor(), err)
	}
	return newest, nil
}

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
