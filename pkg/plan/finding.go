package plan

import (
	"cmp"
	"slices"
)

// Severity says whether a Finding blocks an upgrade, and whether it may pass by itself.
type Severity string

const (
	// Error blocks until a person acts.
	Error Severity = "Error"
	// Wait blocks, and may pass by itself.
	Wait Severity = "Wait"
	// Warning blocks nothing.
	Warning Severity = "Warning"
)

// Finding is something that a check found.
type Finding struct {
	Severity Severity `json:"severity"`

	// Check names the check, in CamelCase.
	Check string `json:"check"`

	// Object is what the finding is about, as Kind/name.
	Object string `json:"object"`

	// Message gives the cause and what to do.
	Message string `json:"message"`
}

// Blocks reports whether nothing may start while the finding stands.
func (f Finding) Blocks() bool { return f.Severity != Warning }

func (f Finding) String() string { return f.Object + ": " + f.Message }

// SortFindings puts errors first and warnings last, and otherwise keeps the order.
func SortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(trueFirst(a.Severity == Error, b.Severity == Error), trueFirst(a.Blocks(), b.Blocks()))
	})
}
