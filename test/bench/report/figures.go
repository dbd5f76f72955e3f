package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

const mebibyte = 1 << 20

// missing is the value of a figure whose runs were not made, or have failed. It carries through arithmetic.
var missing = math.NaN()

// Figure is one number that sums up the runs.
type Figure struct {
	// Name is fit to be the unit of a Go benchmark's metric.
	Name    string
	Meaning string
	Value   float64
	// Target is nil for a figure that only informs.
	Target *Target
}

// Target is a bound on a figure.
type Target struct {
	Text  string
	MetBy func(float64) bool
}

func atLeast(bound float64) *Target {
	return &Target{fmt.Sprintf("at least %.3g", bound), func(v float64) bool { return v >= bound }}
}

func atMost(bound float64) *Target {
	return &Target{fmt.Sprintf("at most %.3g", bound), func(v float64) bool { return v <= bound }}
}

func under(bound float64) *Target {
	return &Target{fmt.Sprintf("under %.3g", bound), func(v float64) bool { return v < bound }}
}

// Figures returns those for which there are runs.
func (r *Results) Figures() []Figure {
	figures := slices.Concat(r.speedFigures(), r.availabilityFigures(), r.costFigures())
	return slices.DeleteFunc(figures, func(f Figure) bool { return math.IsNaN(f.Value) || math.IsInf(f.Value, 0) })
}

func (r *Results) speedFigures() []Figure {
	manual, ours := median(each(r.succeeded(Large, Manual), totalTime)), r.succeeded(Large, OneRestart)
	times, gaps := each(ours, totalTime), each(ours, medianGap)
	overFloor := each(ours, func(run Run) float64 { return float64(run.Total / run.Floor.of(run.Shape)) })
	return []Figure{
		{"speed-up", "3+2: Manual's time over OneRestart's, in the median run", manual / median(times), atLeast(4)},
		{"speed-up-worst", "The same in the slowest run", manual / worst(times), atLeast(3)},
		{"speed-up-stock", "3+2: Manual's time over Stock's", manual / median(each(r.succeeded(Large, Stock), totalTime)), nil},
		{"speed-up-1+1", "1+1: Manual's time over OneRestart's", median(each(r.succeeded(Small, Manual), totalTime)) / median(each(r.succeeded(Small, OneRestart), totalTime)), nil},
		{"time/floor", "3+2: OneRestart's time over the floor, in the median run", median(overFloor), nil},
		{"gap-s", "3+2: OneRestart's median gap between machines, in the median run", median(gaps), under(1)},
		{"gap-worst-s", "The same in the worst run", worst(gaps), under(1)},
	}
}

func (r *Results) availabilityFigures() []Figure {
	failed := each(r.succeeded(Large, OneRestart), func(run Run) float64 { return float64(run.API.Failed) })
	manual, ours := median(each(r.succeeded(Small, Manual), totalOutage)), each(r.succeeded(Small, OneRestart), totalOutage)
	return []Figure{
		{"failed-requests", "3+2: API requests that OneRestart fails despite a retry, in the worst run", worst(failed), atMost(0)},
		{"outage/manual", "1+1: OneRestart's total API outage over Manual's, in the median run", median(ours) / manual, atMost(1.0 / 3)},
		{"outage/manual-worst", "The same in the worst run", worst(ours) / manual, atMost(1.0 / 3)},
	}
}

func (r *Results) costFigures() []Figure {
	bySSH, byPod := median(each(r.succeeded(Small, OneRestart), totalTime)), median(each(r.succeeded(Small, OneRestartByPod), totalTime))
	backup := func(contender Contender) float64 {
		return backupPercent(slices.Concat(r.succeeded(Large, contender), r.succeeded(Small, contender)))
	}
	backupBytes := slices.Max(append(each(r.Runs, func(run Run) int64 { return run.BackupBytes }), 0))
	return []Figure{
		{"ssh-s", "1+1: OneRestart's time by SSH", bySSH, nil},
		{"pod-s", "The same by pod", byPod, nil},
		{"pod/ssh", "Their ratio", byPod / bySSH, atMost(1.15)},
		{"backup-%", "Backup and snapshot over the rest of a control-plane node's Upgrade job, with Stock", backup(Stock), under(10)},
		{"backup-one-restart-%", "The same with OneRestart, whose job is far shorter", backup(OneRestart), nil},
		{"backup-MiB", "The size of a backup and snapshot", mebibytes(backupBytes), nil},
		{"manager-peak-MiB", "The manager's peak memory", mebibytes(r.Footprint.ManagerPeak), nil},
		{"agent-size-MiB", "The agent's size", mebibytes(r.Footprint.AgentSize), under(20)},
		{"agent-peak-MiB", "The agent's peak memory while it stages", mebibytes(r.Footprint.StagingPeak), under(50)},
		{"upgrade-peak-MiB", "The same while it upgrades", mebibytes(r.Footprint.UpgradingPeak), under(50)},
	}
}

func totalTime(run Run) float64 { return float64(run.Total) }

func totalOutage(run Run) float64 {
	_, total := run.API.outage()
	return float64(total)
}

func medianGap(run Run) float64 { return median(run.gaps()) }

// gaps returns the times from one machine being verified until the next starts, in order.
func (r Run) gaps() []Seconds {
	type turn struct{ start, end Seconds }
	var turns []turn
	for _, node := range r.Shape.Nodes() {
		checking, verifying := r.phase(node, inplacev1.MachineUpgradeChecking), r.phase(node, inplacev1.MachineUpgradeVerifying)
		if len(checking) > 0 && len(verifying) > 0 {
			turns = append(turns, turn{checking[0].Start, verifying[len(verifying)-1].End()})
		}
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(a.start, b.start) })
	var gaps []Seconds
	for i := 1; i < len(turns); i++ {
		gaps = append(gaps, turns[i].start-turns[i-1].end)
	}
	return gaps
}

// phase returns the span of each time that a node was in a phase.
func (r Run) phase(node string, phase inplacev1.MachineUpgradePhase) []Span {
	return r.spansWhere(func(s Span) bool { return s.Node == node && s.Phase == string(phase) && s.Step == "" })
}

func (r Run) spansWhere(wanted func(Span) bool) []Span {
	return slices.DeleteFunc(slices.Clone(r.Spans), func(s Span) bool { return !wanted(s) })
}

// backupPercent is what the backup and the snapshot add to the other steps of the control planes' Upgrade jobs.
func backupPercent(runs []Run) float64 {
	var saving, rest Seconds
	for _, run := range runs {
		for _, span := range run.Spans {
			switch {
			case span.Phase != string(inplacev1.MachineUpgradeUpgrading), span.Step == "", !slices.Contains(run.Shape.ControlPlaneNodes(), span.Node):
			case groupOf(span) == backingUp:
				saving += span.Duration
			default:
				rest += span.Duration
			}
		}
	}
	if saving == 0 {
		return missing
	}
	return float64(100 * saving / rest)
}

func mebibytes(bytes int64) float64 {
	if bytes == 0 {
		return missing
	}
	return float64(bytes) / mebibyte
}

func median[T ~float64](values []T) float64 {
	if len(values) == 0 {
		return missing
	}
	sorted := slices.Sorted(slices.Values(values))
	return float64(sorted[(len(sorted)-1)/2]+sorted[len(sorted)/2]) / 2
}

func worst(values []float64) float64 {
	if len(values) == 0 {
		return missing
	}
	return slices.Max(values)
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
