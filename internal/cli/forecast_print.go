package cli

import (
	"cmp"
	"fmt"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/cli/console"
)

// print ends with the verdict, which so stays in sight however long the plan is.
func (f forecast) print(out *console.Console, names int) {
	title := fmt.Sprintf("Plan for Cluster %s/%s", f.namespace, f.cluster)
	if f.Version != "" {
		title += " " + aim(f.only, f.Hops, f.Version)
	}
	if via := f.stops(); len(via) > 0 {
		title += ", via " + strings.Join(via, ", ")
	}
	out.Say(console.Bold, "%s", title)
	for i, hop := range f.Hops {
		out.Printf("")
		printHop(out, i+1, hop, names)
	}
	if len(f.Findings) > 0 {
		out.Printf("")
		printFindings(out, f.Findings)
	}
	out.Printf("")
	f.printTotals(out)

	work := "upgrade"
	if maintained(f.only, f.Hops) != "" {
		work = "maintenance"
	}
	switch obstacles := len(where(f.Findings, blocks)); {
	case obstacles > 0:
		out.Say(console.Red, "The %s is blocked by %s.", work, count(obstacles, "finding"))
	case len(f.Hops) == 0 && f.only != "":
		out.Say(console.Green, "Nothing is due.")
	case len(f.Hops) == 0:
		out.Say(console.Green, "There is nothing to upgrade.")
	default:
		out.Say(console.Green, "The %s can go ahead.", work)
	}
}

const indent = "   "

func printHop(out *console.Console, number int, hop inplacev1.Hop, names int) {
	if hop.From == hop.To {
		out.Say(console.Bold, "%d. %s: stays at %s", number, hop.Pool, hop.To)
	} else {
		out.Say(console.Bold, "%d. %s: %s -> %s", number, hop.Pool, hop.From, hop.To)
	}
	detail := func(style console.Style, format string, args ...any) {
		out.Print(out.Paragraph(style, indent, fmt.Sprintf(format, args...))...)
	}
	switch total := machinesOf(hop); {
	case total == 0:
		detail(console.Plain, "No machine needs it; the pool is only handed back at that version.")
	case len(hop.Machines) == 0:
		detail(console.Plain, "%s, %s", count(total, "machine"), count(hop.Drains, "drain"))
	default:
		detail(console.Plain, "%s, %s: %s", count(total, "machine"), count(hop.Drains, "drain"), some(hop.Machines, total, names))
	}

	// Neighbours that make the same change share a line.
	var together []string
	for i, c := range hop.Components {
		together = append(together, c.Name)
		if i+1 < len(hop.Components) {
			if next := hop.Components[i+1]; next.From == c.From && next.To == c.To && next.PointOfNoReturn == c.PointOfNoReturn {
				continue
			}
		}
		change := strings.Join(together, ", ")
		if c.From != "" || c.To != "" { // A reboot may have neither.
			change = fmt.Sprintf("%s -> %s: %s", cmp.Or(c.From, "none"), cmp.Or(c.To, "none"), change)
		}
		if c.PointOfNoReturn {
			detail(console.Yellow, "%s (point of no return)", change)
		} else {
			detail(console.Plain, "%s", change)
		}
		together = nil
	}
}

func printFindings(out *console.Console, findings []inplacev1.Finding) {
	for _, finding := range findings {
		style := console.Yellow
		if blocks(finding) {
			style = console.Red
		}
		out.Say(style, "%s %s: %s", finding.Severity, finding.Check, finding.Object)
		out.Print(out.Paragraph(console.Plain, indent, finding.Message)...)
	}
}

func (f forecast) printTotals(out *console.Console) {
	if len(f.Hops) == 0 {
		return
	}
	var (
		machines int
		drains   int32
	)
	for i, hop := range f.Hops {
		machines, drains = machines+machinesOf(hop), drains+hop.Drains
		for _, c := range hop.Components {
			if c.PointOfNoReturn {
				out.Say(console.Yellow, "Hop %d has a point of no return: once every %s member runs %s, the cluster cannot go back to %s.", i+1, c.Name, c.To, c.From)
			}
		}
	}
	turn := "machine upgrade"
	if maintained(f.only, f.Hops) != "" {
		turn = "machine"
	}
	totals := fmt.Sprintf("%s, %s and %s", count(len(f.Hops), "hop"), count(machines, turn), count(drains, "drain"))
	if f.Estimate != nil {
		totals += ", in about " + span(f.Estimate.Duration)
	}
	out.Say(console.Plain, "%s.", totals)
}
