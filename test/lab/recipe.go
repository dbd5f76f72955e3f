package lab

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pkg/errors"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

// Recipe returns the shell commands in the section of the docs with that heading, on whichever page it is.
// A test that runs them shows that what is documented works.
func (l *Lab) Recipe(heading string) (string, error) {
	pages, err := filepath.Glob(filepath.Join(l.inventory.ProjectSource, "docs", "*.md"))
	if err != nil {
		return "", errors.WithStack(err)
	}
	var commands string
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			return "", errors.WithStack(err)
		}
		_, section, _ := strings.Cut(string(text), "## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n##")
		for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
			commands += block[1]
		}
	}
	if commands == "" {
		return "", errors.Errorf("no page in docs has commands under the heading %q", heading)
	}
	return commands, nil
}
