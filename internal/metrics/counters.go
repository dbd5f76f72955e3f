package metrics

import "github.com/prometheus/client_golang/prometheus"

// counters have no label that grows with the fleet.
type counters struct {
	successes, failures, rollbacks *prometheus.CounterVec
	phases, steps, holds           *prometheus.HistogramVec
}

// newCounters starts every series at zero. Prometheus sees no increase in one that first appears at 1, and upgrades
// are rare enough for the first to matter.
func newCounters() *counters {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	c := &counters{
		successes: counter("capi_inplace_machine_upgrade_successes_total", "MachineUpgrades that have succeeded.", "role"),
		failures:  counter("capi_inplace_machine_upgrade_failures_total", "MachineUpgrades that have failed, rolled back or not.", "role", "reason"),
		rollbacks: counter("capi_inplace_machine_upgrade_rollbacks_total", "Nodes that were rolled back, by their agent or at their console.", "role", "reason"),
		phases: histogram("capi_inplace_machine_upgrade_phase_duration_seconds", "How long a MachineUpgrade was in a phase.",
			[]float64{1, 5, 15, 30, 60, 120, 300, 600, 1200, 3600}, "role", "phase"),
		steps: histogram("capi_inplace_machine_upgrade_step_duration_seconds", "How long a step of the agent took, by the node's clock.",
			[]float64{0.5, 2, 5, 15, 30, 60, 120, 300, 1200}, "role", "step"),
		holds: histogram("capi_inplace_hold_duration_seconds", "How long a Cluster was held for a pool.",
			[]float64{5, 15, 30, 60, 120, 300, 600, 1800, 3600, 14400}, "role"),
	}
	for _, role := range []string{controlPlane, worker} {
		c.successes.WithLabelValues(role)
		c.holds.WithLabelValues(role)
		for _, reason := range reasons {
			c.failures.WithLabelValues(role, string(reason))
			c.rollbacks.WithLabelValues(role, string(reason))
		}
		for _, phase := range workingPhases {
			c.phases.WithLabelValues(role, string(phase))
		}
		for _, step := range steps {
			c.steps.WithLabelValues(role, step)
		}
	}
	return c
}

func (c *counters) all() []prometheus.Collector {
	return []prometheus.Collector{c.successes, c.failures, c.rollbacks, c.phases, c.steps, c.holds}
}
