package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const preamble = "<!-- Written by `make generate` from the CRDs. Edit the comments in api/. -->" + `

# API reference

Every kind is namespaced. [How it works](concepts.md#the-objects) says who writes which. A field that is marked as
required is needed only if its parent is there. ` + "`[]`" + ` stands for each item of a list.

`

// readersOrder has the kinds that people write. Those that only the manager writes follow them.
var readersOrder = []string{"ClusterUpgrade", "UpgradePolicy", "ReleaseCatalog"}

type kind struct {
	name, apiVersion string
	schema           schema
}

func (k kind) rank() int {
	if i := slices.Index(readersOrder, k.name); i >= 0 {
		return i
	}
	return len(readersOrder)
}

func page(kinds []kind) string {
	kinds = slices.SortedFunc(slices.Values(kinds), func(a, b kind) int { return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.name, b.name)) })
	var out strings.Builder
	out.WriteString(preamble)
	for _, k := range kinds {
		fmt.Fprintf(&out, "- [%s](#%s)\n", k.name, strings.ToLower(k.name))
	}
	for _, k := range kinds {
		fmt.Fprintf(&out, "\n## %s\n\n`apiVersion: %s`\n\n%s\n", k.name, k.apiVersion, prose(k.schema.Description))
		writeRules(&out, k.schema)
		for _, part := range []string{"spec", "status"} {
			if s, has := k.schema.Properties[part]; has {
				writePart(&out, k.name+" "+part, s)
			}
		}
	}
	return out.String()
}

func writePart(out *strings.Builder, heading string, s schema) {
	fmt.Fprintf(out, "\n### %s\n\n| Field | Type | Description | Limits |\n|---|---|---|---|\n", heading)
	for _, f := range fieldsOf("", s) {
		fmt.Fprintf(out, "| `%s` | %s | %s | %s |\n", f.path, f.typeName, f.description, strings.Join(f.limits, "; "))
	}
	writeRules(out, s)
}

// writeRules lists the rules that span several fields, and so belong in no row.
func writeRules(out *strings.Builder, s schema) {
	if messages := rules(s); len(messages) > 0 {
		fmt.Fprintf(out, "\nThe API server also enforces:\n\n- %s\n", strings.Join(messages, "\n- "))
	}
}

var markup = strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`, "_", `\_`, "[", `\[`)

// prose makes a comment one line in which nothing is taken for Markdown.
func prose(text string) string { return markup.Replace(strings.Join(strings.Fields(text), " ")) }
