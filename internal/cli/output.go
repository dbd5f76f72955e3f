package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// output is the value of --output.
type output struct {
	format  string
	formats []string
}

// outputFlag offers json, yaml and the further formats.
func outputFlag(cmd *cobra.Command, further ...string) *output {
	o := &output{formats: append([]string{"json", "yaml"}, further...)}
	cmd.Flags().VarP(o, "output", "o", "Output format: "+strings.Join(o.formats, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(o.formats, cobra.ShellCompDirectiveNoFileComp))
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "string" }

func (o *output) Set(format string) error {
	if !slices.Contains(o.formats, format) {
		return errors.Errorf("the formats are %s", strings.Join(o.formats, ", "))
	}
	o.format = format
	return nil
}

func (o *output) forPrograms() bool { return o.format == "json" || o.format == "yaml" }

func (o *output) write(out *console.Console, value any) error {
	if o.format == "yaml" {
		return out.YAML(value)
	}
	return out.JSON(value)
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func count[N int | int32](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// some names at most that many.
func some(names []string, total, limit int) string {
	names = names[:min(len(names), limit)]
	if total > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total-len(names))
	}
	return strings.Join(names, ", ")
}

// span is never negative, as it could be where our clock differs from the manager's.
func span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

func (p *plugin) printLines(lines []string) {
	for _, line := range lines {
		p.out.Printf("%s", line)
	}
}
