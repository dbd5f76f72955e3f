package markdown

import (
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

func TestAPageIsReadAsGitHubRendersIt(t *testing.T) {
	g := NewWithT(t)
	source := strings.ReplaceAll(`# What 'mirror' does, [really](a.md)?

| In a table |
|---|
| [over there](b.md#c) and '[no link](d.md)' |

## Twice
## Twice

<a id="by-hand"></a>Some text.

1. In a list:

   '''yaml
   # No heading
   a: b
   '''

![A picture](e.svg)

    indented
`, "'", "`")

	g.Expect(Manual(fstest.MapFS{"docs/deep/p.md": {Data: []byte(source)}, "dist/other.md": {}})).To(ConsistOf(Page{
		Path:    "docs/deep/p.md",
		Anchors: []string{"what-mirror-does-really", "twice", "twice-1", "by-hand"},
		Links:   []string{"a.md", "b.md#c", "e.svg"},
		Blocks: []Block{
			{Section: "docs/deep/p.md#twice-1", Language: "yaml", Code: "# No heading\na: b\n"},
			{Section: "docs/deep/p.md#twice-1", Code: "indented\n"},
		},
	}))
}
