package metrics

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
)

// scrapeTimeout bounds the wait for a cache that has yet to sync. It is half of Prometheus's default.
const scrapeTimeout = 5 * time.Second

var (
	clusterUpgrades = prometheus.NewDesc("capi_inplace_cluster_upgrades", "ClusterUpgrades that exist, by phase.", []string{"phase"}, nil)
	machineUpgrades = prometheus.NewDesc("capi_inplace_machine_upgrades", "MachineUpgrades that exist, by phase.", []string{"phase"}, nil)

	remaining    = ofCluster("capi_inplace_cluster_remaining_machines", "Machines that the Cluster's unfinished upgrades have left, once for each hop.", "phase")
	stalledSince = ofCluster("capi_inplace_cluster_stalled_since_timestamp_seconds", "Since when an upgrade of the Cluster has needed a person.", "reason")
	heldSince    = ofCluster("capi_inplace_cluster_held_since_timestamp_seconds", "Since when the Cluster has been held for a pool.", "role")
	lastRollback = ofCluster("capi_inplace_cluster_last_rollback_timestamp_seconds", "When a node of the Cluster was last rolled back.", "reason")
	minorLag     = ofCluster("capi_inplace_cluster_minor_version_lag", "Minors by which the oldest kubelet is behind the newest version known for the Cluster.", "role")
	patchLag     = ofCluster("capi_inplace_cluster_patch_version_lag", "The most patches by which a kubelet is behind the newest known of its minor.", "role")
	expiration   = ofCluster("capi_inplace_cluster_certificate_expiration_timestamp_seconds", "When the first of the control plane's certificates expires.", "type")

	gauges = []*prometheus.Desc{clusterUpgrades, machineUpgrades, remaining, stalledSince, heldSince, lastRollback, minorLag, patchLag, expiration}
)

// ofCluster names the Cluster as Cluster API's metrics do. Prometheus has other uses for "namespace" and "cluster".
func ofCluster(name, help, label string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"cluster_namespace", "cluster_name", label}, nil)
}

// emit reports one series of a Cluster. The same label twice would fail the scrape.
type emit func(gauge *prometheus.Desc, label string, value int64)

func (r *reporter) collectGauges(ctx context.Context, out chan<- prometheus.Metric) error {
	f, err := r.observe(ctx)
	if err != nil {
		return err
	}
	for _, phase := range clusterPhases {
		out <- prometheus.MustNewConstMetric(clusterUpgrades, prometheus.GaugeValue, float64(f.clusterPhases[phase]), string(phase))
	}
	for _, phase := range machinePhases {
		out <- prometheus.MustNewConstMetric(machineUpgrades, prometheus.GaugeValue, float64(f.machinePhases[phase]), string(phase))
	}
	for key, s := range f.sites {
		report := func(gauge *prometheus.Desc, label string, value int64) {
			out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, float64(value), key.Namespace, key.Name, label)
		}
		reportUpgrades(report, s.unfinished)
		if s.cluster != nil {
			r.reportRemembered(report, s.cluster)
			r.reportLag(ctx, report, s)
			reportCertificates(report, s.controlPlane)
		}
	}
	return nil
}

func reportUpgrades(report emit, unfinished []*inplacev1.ClusterUpgrade) {
	left := map[string]int64{}
	var oldest *metav1.Condition
	for _, upgrade := range unfinished {
		var machines int64
		for _, hop := range upgrade.Status.Hops {
			machines += int64(hop.Remaining)
		}
		left[listed(clusterPhases, string(phaseOf(upgrade)))] += machines

		stall := conditions.Get(upgrade, inplacev1.StalledCondition)
		if stall != nil && stall.Status == metav1.ConditionTrue &&
			(oldest == nil || cmp.Or(stall.LastTransitionTime.Compare(oldest.LastTransitionTime.Time), cmp.Compare(stall.Reason, oldest.Reason)) < 0) {
			oldest = stall
		}
	}
	for phase, machines := range left {
		report(remaining, phase, machines)
	}
	if oldest != nil {
		report(stalledSince, stallReason(oldest.Reason), oldest.LastTransitionTime.Unix())
	}
}

func (r *reporter) reportRemembered(report emit, cluster *clusterv1.Cluster) {
	r.mu.Lock()
	hold, held := r.holds[cluster.UID]
	latest, rolledBack := r.rollbacks[cluster.UID]
	r.mu.Unlock()
	if held {
		report(heldSince, hold.role(), hold.since.Unix())
	}
	if rolledBack {
		report(lastRollback, latest.reason, latest.at.Unix())
	}
}

// reportCertificates keeps CAs apart, since they are never renewed for you and need far more notice.
func reportCertificates(report emit, machines []*metav1.PartialObjectMetadata) {
	first := map[string]time.Time{}
	for _, machine := range machines {
		record, _ := certificates.Of(machine)
		for _, certificate := range record.Certificates {
			kind := "Leaf"
			if certificate.Authority == "" {
				kind = "Authority"
			}
			if known, found := first[kind]; !certificate.NotAfter.IsZero() && (!found || certificate.NotAfter.Before(known)) {
				first[kind] = certificate.NotAfter
			}
		}
	}
	for kind, at := range first {
		report(expiration, kind, at.Unix())
	}
}
