// Package docs checks the manual as far as that needs no cluster. test/integration applies its examples.
package docs

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/markdown"
)

const index = "docs/README.md"

var repository = os.DirFS("../..")

type manual map[string]markdown.Page

func readManual(t *testing.T) manual {
	t.Helper()
	g, m := NewWithT(t), manual{}
	pages, err := markdown.Manual(repository)
	g.Expect(err).NotTo(HaveOccurred())
	for _, page := range pages {
		m[page.Path] = page
	}
	g.Expect(m).To(And(HaveKey("README.md"), HaveKey(index)))
	return m
}

// follow returns why a link in that file leads nowhere. It passes one to another site.
func (m manual) follow(from, link string) error {
	to, err := url.Parse(link)
	if err != nil || to.IsAbs() {
		return err
	}
	file := from
	if to.Path != "" {
		file = path.Join(path.Dir(from), to.Path)
	}
	if _, err := fs.Stat(repository, file); err != nil {
		return err
	}
	if to.Fragment != "" && !slices.Contains(m[file].Anchors, to.Fragment) {
		return errors.Errorf("%s has no such heading", file)
	}
	return nil
}

func TestEveryLinkResolves(t *testing.T) {
	m := readManual(t)
	for _, page := range m {
		for _, link := range page.Links {
			if err := m.follow(page.Path, link); err != nil {
				t.Errorf("%s links to %s: %v", page.Path, link, err)
			}
		}
	}
}

func TestABrokenLinkIsNoticed(t *testing.T) {
	g, m := NewWithT(t), readManual(t)
	for _, link := range []string{"missing.md", "#missing", "../README.md#missing", "../../README.md", "../LICENSE#limits"} {
		g.Expect(m.follow(index, link)).NotTo(Succeed(), link)
	}
}

// Messages, comments and alerts send people to pages too.
func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	g, m, mentions := NewWithT(t), readManual(t), 0
	mention := regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)
	g.Expect(fs.WalkDir(repository, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || strings.HasPrefix(file, "test/markdown/") || !slices.Contains([]string{".go", ".yaml", ".json"}, path.Ext(file)) {
			return err
		}
		text, err := fs.ReadFile(repository, file)
		for _, link := range mention.FindAllString(string(text), -1) {
			mentions++
			if err := m.follow("README.md", link); err != nil {
				t.Errorf("%s names %s: %v", file, link, err)
			}
		}
		return err
	})).To(Succeed())
	g.Expect(mentions).NotTo(BeZero())
}

func TestTheIndexListsEveryPage(t *testing.T) {
	m := readManual(t)
	for file := range m {
		if name, inDocs := strings.CutPrefix(file, "docs/"); inDocs && file != index && !slices.Contains(m[index].Links, name) {
			t.Errorf("%s does not link to %s", index, name)
		}
	}
}

// Only blocks that are marked as YAML are applied to an API server.
func TestNoYAMLHidesInAnotherKindOfBlock(t *testing.T) {
	manifest := regexp.MustCompile(`(?m)^\s*(apiVersion|kind|metadata|spec):`)
	for _, page := range readManual(t) {
		for _, block := range page.Blocks {
			known := slices.Contains([]string{"sh", "console", "text", "json", "go", "promql"}, block.Language)
			if !block.IsYAML() && (!known || manifest.MatchString(block.Code)) {
				t.Errorf("%s has a block marked %q: give a manifest a yaml block of its own, and mark plain text as text", block.Section, block.Language)
			}
		}
	}
}
