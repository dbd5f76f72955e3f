// Package markdown reads the manual as GitHub renders it, for the tests that hold it to the product.
package markdown

import (
	"bytes"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is one Markdown file.
type Page struct {
	// Path is from the repository's root.
	Path    string
	Anchors []string
	// Links are the destinations of its links and images.
	Links  []string
	Blocks []Block
}

// Block is a block of code, fenced or indented.
type Block struct {
	// Section is the page and the anchor of the heading above, as in docs/hooks.md#jobs.
	Section        string
	Language, Code string
}

// IsYAML reports whether the block says that it is YAML.
func (b Block) IsYAML() bool { return b.Language == "yaml" }

// Manual returns the pages at the repository's root and under docs.
func Manual(root fs.FS) ([]Page, error) {
	var pages []Page
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && !strings.HasPrefix(path+"/", "docs/"):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".md"):
			return nil
		}
		source, err := fs.ReadFile(root, path)
		pages = append(pages, parse(path, source))
		return err
	})
	return pages, errors.Wrap(err, "reading the manual")
}

var (
	notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)
	htmlAnchor   = regexp.MustCompile(`<a id="([^"]+)"`)
)

func parse(path string, source []byte) Page {
	page, section := Page{Path: path}, path
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	visit(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			anchor := page.freeAnchor(plainText(node, source))
			page.Anchors, section = append(page.Anchors, anchor), path+"#"+anchor
		case *ast.RawHTML:
			if match := htmlAnchor.FindSubmatch(node.Segments.Value(source)); match != nil {
				page.Anchors = append(page.Anchors, string(match[1]))
			}
		case *ast.Link:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.FencedCodeBlock:
			page.Blocks = append(page.Blocks, Block{Section: section, Language: string(node.Language(source)), Code: string(node.Lines().Value(source))})
		case *ast.CodeBlock:
			page.Blocks = append(page.Blocks, Block{Section: section, Code: string(node.Lines().Value(source))})
		}
	})
	return page
}

// freeAnchor returns the anchor that GitHub gives the heading. A repeated one is numbered.
func (p *Page) freeAnchor(heading string) string {
	first := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := first
	for n := 1; slices.Contains(p.Anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", first, n)
	}
	return anchor
}

func plainText(node ast.Node, source []byte) string {
	var plain bytes.Buffer
	visit(node, func(node ast.Node) {
		if words, ok := node.(*ast.Text); ok {
			plain.Write(words.Value(source))
		}
	})
	return plain.String()
}

func visit(node ast.Node, do func(ast.Node)) {
	do(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, do)
	}
}
