package report

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Lengths in pixels.
const (
	pictureWidth = 920
	margin       = 16
	plotLeft     = 72
	plotWidth    = pictureWidth - plotLeft - 2*margin
	rowHeight    = 13
	barHeight    = 10
	lineHeight   = 20
)

var apiDown = group{"API down", "#e5383b"}

// The picture has a background of its own, since the page's theme need not be the one that the browser reports.
const style = `text{font:11px sans-serif;fill:#24292f}.title{font-size:14px;font-weight:bold}.run{font-size:12px}` +
	`.page{fill:#fff}.track{fill:#f0f2f4}.grid{stroke:#d0d7de}` +
	`@media (prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.track{fill:#1c222b}.grid{stroke:#3d444d}}`

// Timeline draws an SVG picture. For each shape it has the median run of each contender on one time axis,
// and that of OneRestart again on an axis of its own.
func (r *Results) Timeline() string {
	p := &picture{y: margin}
	p.legend()
	for _, shape := range shapes {
		var runs []Run
		for _, contender := range []Contender{Manual, Stock, OneRestart} {
			if all := r.succeeded(shape, contender); len(all) > 0 {
				runs = append(runs, all[len(all)/2])
			}
		}
		if len(runs) == 0 {
			continue
		}
		p.panel(fmt.Sprintf("%s and %s, %s to %s", count(shape.ControlPlanes, "control-plane node"), count(shape.Workers, "worker"), r.From, r.To), runs)
		if last := runs[len(runs)-1]; last.Contender == OneRestart && len(runs) > 1 {
			p.panel("The same OneRestart, enlarged", []Run{last})
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Where the time of an upgrade goes</title>
<style>%[3]s</style>
<rect class="page" width="100%%" height="100%%" rx="6"/>
%[4]s</svg>
`, pictureWidth, p.y+margin, style, p.body.String())
}

// picture is drawn from top to bottom.
type picture struct {
	body strings.Builder
	// y is the top of what is drawn next.
	y int
}

func (p *picture) add(format string, args ...any) { _, _ = fmt.Fprintf(&p.body, format+"\n", args...) }

func (p *picture) legend() {
	const letterWidth, padding = 6, 36
	x := margin
	for _, g := range append(slices.Clone(groups), apiDown) {
		p.add(`<rect x="%d" y="%d" width="%[3]d" height="%[3]d" fill="%s"/>`, x, p.y, barHeight, g.colour)
		p.add(`<text x="%d" y="%d">%s</text>`, x+barHeight+4, p.y+barHeight-1, g.name)
		x += len(g.name)*letterWidth + padding
	}
	p.y += rowHeight
}

// panel draws runs on one time axis.
func (p *picture) panel(title string, runs []Run) {
	p.y += lineHeight + rowHeight
	p.add(`<text class="title" x="%d" y="%d">%s</text>`, margin, p.y, html.EscapeString(title))
	a := axisFor(slices.Max(each(runs, Run.end)))
	for _, run := range runs {
		p.y += lineHeight
		p.add(`<text class="run" x="%d" y="%d"><tspan font-weight="bold">%s: %.0f s.</tspan> %s</text>`, plotLeft, p.y, run.Contender, float64(run.Total), run.caption())
		p.y += lineHeight - rowHeight
		for _, node := range run.Shape.Nodes() {
			p.row(a, node, run.barsOf(node))
		}
		p.row(a, "API", each(run.API.Outages, func(outage Interval) bar { return bar{apiDown, outage} }))
	}
	p.y += rowHeight
	for _, tick := range a.ticks() {
		p.add(`<text x="%.1f" y="%d" text-anchor="middle">%g s</text>`, a.x(tick), p.y, float64(tick))
	}
}

func (p *picture) row(a axis, label string, bars []bar) {
	p.add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-8, p.y+barHeight-1, label)
	p.add(`<rect class="track" x="%d" y="%d" width="%d" height="%d"/>`, plotLeft, p.y, plotWidth, barHeight)
	var grid string
	for _, tick := range a.ticks() {
		grid += fmt.Sprintf("M%.1f %dv%d", a.x(tick), p.y, rowHeight)
	}
	p.add(`<path class="grid" d="%s"/>`, grid)
	for _, b := range bars {
		width := a.x(b.End()) - a.x(b.Start)
		if b.group == apiDown {
			width = max(width, 1) // No outage is too short to show.
		}
		p.add(`<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`, a.x(b.Start), p.y, width, barHeight, b.colour)
	}
	p.y += rowHeight
}

type bar struct {
	group
	Interval
}

// barsOf returns a node's phases, each followed by those of its steps that are drawn over it.
func (r Run) barsOf(node string) (bars []bar) {
	for _, span := range r.Spans {
		ownColour := span.Step == "" || span.Phase == "" || span.Phase == string(inplacev1.MachineUpgradeUpgrading)
		if g := groupOf(span); span.Node == node && ownColour && g != waiting {
			bars = append(bars, bar{g, span.Interval})
		}
	}
	return bars
}

func (r Run) caption() string {
	caption := "The API was never down."
	if _, total := r.API.outage(); total > 0 {
		caption = fmt.Sprintf("The API was down for %s s.", total)
	}
	if r.Floor != (Floor{}) {
		caption += fmt.Sprintf(" The floor is %.0f s.", float64(r.Floor.of(r.Shape)))
	}
	return caption
}

// end is later than Total if an outage or a clean-up was.
func (r Run) end() Seconds {
	return slices.Max(slices.Concat([]Seconds{r.Total}, each(r.API.Outages, Interval.End), each(r.Spans, Span.End)))
}

// axis maps a run's time to the picture's width.
type axis struct{ end, step Seconds }

// axisFor has at most a dozen round steps.
func axisFor(end Seconds) axis {
	const maxSteps = 12
	for power := Seconds(1); ; power *= 10 {
		for _, step := range []Seconds{power, 2 * power, 5 * power} {
			if steps := max(1, math.Ceil(float64(end/step))); steps <= maxSteps {
				return axis{end: Seconds(steps) * step, step: step}
			}
		}
	}
}

func (a axis) x(t Seconds) float64 { return plotLeft + plotWidth*float64(t/a.end) }

func (a axis) ticks() (ticks []Seconds) {
	for t := Seconds(0); t <= a.end; t += a.step {
		ticks = append(ticks, t)
	}
	return ticks
}

func count(n int32, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
