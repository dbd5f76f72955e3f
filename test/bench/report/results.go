// Package report holds what the benchmark has measured, and turns it into figures, tables and a picture.
// It needs no lab, so all three can be made again from a saved file.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/pkg/errors"
)

// Seconds is a duration, or a moment counted from the start of a run.
type Seconds float64

func (s Seconds) String() string { return fmt.Sprintf("%.1f", float64(s)) }

// Interval is a stretch of a run.
type Interval struct {
	Start    Seconds `json:"start"`
	Duration Seconds `json:"duration"`
}

// End returns the moment at which the interval ends.
func (i Interval) End() Seconds { return i.Start + i.Duration }

// Contender is a way to upgrade a cluster.
type Contender string

const (
	// Manual is the procedure that kubeadm documents, without this project.
	Manual Contender = "Manual"
	// Stock is the manager with that method, by SSH.
	Stock Contender = "Stock"
	// OneRestart is the manager with that method, by SSH.
	OneRestart Contender = "OneRestart"
	// OneRestartByPod differs from OneRestart in its transport alone.
	OneRestartByPod Contender = "OneRestartByPod"
)

// contenders are in the order in which they are shown.
var contenders = []Contender{Manual, Stock, OneRestart, OneRestartByPod}

// Shape is the size of a cluster.
type Shape struct {
	ControlPlanes int32 `json:"controlPlanes"`
	Workers       int32 `json:"workers"`
}

// The shapes that have targets.
var (
	Large = Shape{ControlPlanes: 3, Workers: 2}
	Small = Shape{ControlPlanes: 1, Workers: 1}
)

var shapes = []Shape{Large, Small}

func (s Shape) String() string { return fmt.Sprintf("%d+%d", s.ControlPlanes, s.Workers) }

// ControlPlaneNodes returns the names that the lab gives to the control-plane nodes of a new cluster.
func (s Shape) ControlPlaneNodes() []string { return numbered("cp", s.ControlPlanes) }

// WorkerNodes returns those of its workers.
func (s Shape) WorkerNodes() []string { return numbered("w", s.Workers) }

// Nodes returns the names of all nodes, the control plane's first.
func (s Shape) Nodes() []string { return append(s.ControlPlaneNodes(), s.WorkerNodes()...) }

func numbered(prefix string, count int32) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i+1))
	}
	return names
}

// Results is one invocation of the benchmark.
type Results struct {
	StartedAt time.Time `json:"startedAt"`
	Hardware  string    `json:"hardware"`
	From      string    `json:"from"`
	To        string    `json:"to"`
	Runs      []Run     `json:"runs"`
	Footprint Footprint `json:"footprint"`
}

// Footprint is in bytes, and the peaks are of resident memory over all runs. Zero means that none was seen.
type Footprint struct {
	ManagerPeak   int64 `json:"managerPeak"`
	AgentSize     int64 `json:"agentSize"`
	StagingPeak   int64 `json:"stagingPeak"`
	UpgradingPeak int64 `json:"upgradingPeak"`
}

// Entry is what a run is of.
type Entry struct {
	Shape     Shape     `json:"shape"`
	Contender Contender `json:"contender"`
}

func (e Entry) String() string { return fmt.Sprintf("%s %s", e.Contender, e.Shape) }

// Run is one upgrade of a new cluster.
type Run struct {
	Entry
	// Failure says why the run counts for nothing.
	Failure string `json:"failure,omitempty"`

	Total Seconds `json:"total"`
	Spans []Span  `json:"spans"`
	// Repeats counts the commands of the manual procedure that failed, and were given again.
	Repeats int `json:"repeats,omitempty"`

	// API and Workload were probed from the start until the cluster was at rest again, which is after Total.
	API      Availability `json:"api"`
	Workload Availability `json:"workload"`

	Floor Floor `json:"floor,omitzero"`
	Load  Load  `json:"load"`
	// BackupBytes is the size of one control-plane node's backup and snapshot.
	BackupBytes int64 `json:"backupBytes,omitempty"`
}

// Span is a phase, a step within one, or a step of the manual procedure, which has no phases.
type Span struct {
	// Node is empty for what concerns the whole cluster.
	Node  string `json:"node,omitempty"`
	Phase string `json:"phase,omitempty"`
	Step  string `json:"step,omitempty"`
	Interval
}

// The steps of the manual procedure.
const (
	DownloadKubeadm = "DownloadKubeadm"
	RunKubeadm      = "RunKubeadm"
	Drain           = "Drain"
	DownloadKubelet = "DownloadKubelet"
	RestartKubelet  = "RestartKubelet"
	Uncordon        = "Uncordon"
	AwaitNodes      = "AwaitNodes"
)

// Availability is what a probe has seen.
type Availability struct {
	Requests int        `json:"requests"`
	Failed   int        `json:"failed"`
	Outages  []Interval `json:"outages,omitempty"`
}

func (a Availability) outage() (longest, total Seconds) {
	for _, outage := range a.Outages {
		longest, total = max(longest, outage.Duration), total+outage.Duration
	}
	return longest, total
}

// Floor is what one node of each role needs to restart, with nothing to install or to check.
type Floor struct {
	ControlPlaneStop  Seconds `json:"controlPlaneStop"`
	ControlPlaneStart Seconds `json:"controlPlaneStart"`
	Worker            Seconds `json:"worker"`
}

// of returns the floor of a cluster whose nodes restart one after another.
func (f Floor) of(shape Shape) Seconds {
	return Seconds(shape.ControlPlanes)*(f.ControlPlaneStop+f.ControlPlaneStart) + Seconds(shape.Workers)*f.Worker
}

// Load is that of the whole machine.
type Load struct {
	// Before and After are its one-minute load averages at the ends of the timed span.
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// Busy is the share of that span, from 0 to 1, in which its processors worked.
	Busy float64 `json:"busy"`
}

// succeeded returns the runs of an entry that count, the fastest first.
func (r *Results) succeeded(shape Shape, contender Contender) []Run {
	runs := slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool {
		return run.Entry != Entry{shape, contender} || run.Failure != ""
	})
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.Total, b.Total) })
	return runs
}

// Read reads a file that Results.Write has written.
func Read(path string) (*Results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	results := &Results{}
	return results, errors.Wrapf(json.Unmarshal(data, results), "reading the results in %s", path)
}

// Write writes the results as JSON.
func (r *Results) Write(path string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(os.WriteFile(path, data, 0o644))
}
