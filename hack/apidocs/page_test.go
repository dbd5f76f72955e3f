package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

const sample = `
description: "A <sample>\nof two lines."
x-kubernetes-validations: [{rule: a, message: it is fixed}]
properties:
  spec:
    required: [hooks]
    properties:
      hooks:
        type: array
        maxItems: 16
        description: hooks are a|b.
        items:
          type: object
          x-kubernetes-validations: [{rule: b, message: set either}, {rule: b, message: set either}]
          properties:
            point: {type: string, enum: [Before, After], maxLength: 16}
      selector: {type: object, properties: {matchExpressions: {type: array}}}
      sums: {type: object, additionalProperties: {type: string, maxLength: 64}}
      workers:
        type: object
        properties:
          canaries: {type: integer, minimum: 1, maximum: 5000}
`

func TestAFieldStandsUnderItsPathWithItsLimits(t *testing.T) {
	g, k := NewWithT(t), kind{name: "Sample", apiVersion: "example.com/v1"}
	g.Expect(yaml.UnmarshalStrict([]byte(sample), &k.schema)).To(Succeed())

	text := page([]kind{k})
	g.Expect(strings.Split(text, "\n")).To(ContainElements(
		"A &lt;sample> of two lines.",
		"- it is fixed",
		"| `hooks` | list of object, **required** | hooks are a\\|b. | at most 16 items; each: set either |",
		"| `hooks[].point` | string |  | one of `Before`, `After` |",
		HavePrefix("| `selector` | [label selector]("),
		"| `sums` | map of string |  | each: at most 64 characters |",
		"| `workers.canaries` | integer |  | at least 1; at most 5000 |",
	))
	g.Expect(text).NotTo(Or(ContainSubstring("matchExpressions"), ContainSubstring("Sample status")))
}

func TestTheKindsThatPeopleWriteComeFirst(t *testing.T) {
	g := NewWithT(t)
	kinds, err := readKinds("../../config/crd/bases")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(page(kinds)).To(MatchRegexp(`(?s)\n## ClusterUpgrade\n.*\n## UpgradePolicy\n.*\n## ReleaseCatalog\n.*\n## HookRun\n`))
}

func TestADirectoryWithoutCRDsGivesNoEmptyPage(t *testing.T) {
	NewWithT(t).Expect(run([]string{t.TempDir()})).To(MatchError(ContainSubstring("has no CRDs")))
}
