package lab

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"
)

// Recipe returns the shell commands in the section of the docs with that heading, on whichever page it is.
// A test that runs them shows that what is documented works.
func (l *Lab) Recipe(heading string) (string, error) { return l.codeUnder(heading, "sh") }

// RecipeYAML is like Recipe for the section's YAML. It refuses a field that into does not have.
func (l *Lab) RecipeYAML(heading string, into any) error {
	text, err := l.codeUnder(heading, "yaml")
	if err != nil {
		return err
	}
	return errors.Wrapf(yaml.UnmarshalStrict([]byte(text), into), "reading the YAML under the heading %q", heading)
}

func (l *Lab) codeUnder(heading, language string) (string, error) {
	pages, err := filepath.Glob(filepath.Join(l.inventory.ProjectSource, "docs", "*.md"))
	if err != nil {
		return "", errors.WithStack(err)
	}
	blocks := regexp.MustCompile("(?ms)^```" + language + "\n(.*?)^```$")
	var code string
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			return "", errors.WithStack(err)
		}
		_, section, _ := strings.Cut(string(text), "## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n##")
		for _, block := range blocks.FindAllStringSubmatch(section, -1) {
			code += block[1]
		}
	}
	if code == "" {
		return "", errors.Errorf("no page in docs has a block of %s under the heading %q", language, heading)
	}
	return code, nil
}
