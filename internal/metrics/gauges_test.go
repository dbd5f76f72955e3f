package metrics

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/capi"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/certificates"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

func running(cluster *clusterv1.Cluster, controlPlane, workers string) *clusterv1.Cluster {
	versions := func(text string) (all []clusterv1.StatusVersion) {
		for v := range strings.FieldsSeq(text) {
			all = append(all, clusterv1.StatusVersion{Version: v, Replicas: 1})
		}
		return all
	}
	cluster.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{Versions: versions(controlPlane)}
	cluster.Status.Workers = &clusterv1.WorkersStatus{Versions: versions(workers)}
	return cluster
}

func newCatalog(name, versions string) *inplacev1.ReleaseCatalog {
	catalog := &inplacev1.ReleaseCatalog{ObjectMeta: named(name)}
	for v := range strings.FieldsSeq(versions) {
		catalog.Spec.Releases = append(catalog.Spec.Releases, inplacev1.Release{Version: inplacev1.FullVersion(v)})
	}
	return catalog
}

func newMachine(name, record string) *clusterv1.Machine {
	machine := &clusterv1.Machine{ObjectMeta: named(name)}
	machine.Labels = map[string]string{clusterv1.ClusterNameLabel: "a", clusterv1.MachineControlPlaneLabel: ""}
	machine.Annotations[inplacev1.CertificatesAnnotation] = record
	return machine
}

func expiring(leaf, authority time.Time) string {
	return certificates.NewRecord(job.CertificateFacts{Certificates: []job.Certificate{
		{Name: "ca", NotAfter: authority}, {Name: "apiserver", Authority: "ca", NotAfter: leaf.Add(time.Hour)}, {Name: "admin.conf", Authority: "ca", NotAfter: leaf},
	}}).String()
}

// busy is a Cluster that has every kind of series.
func busy() []client.Object {
	upgrade, m := stalled(newUpgrade("a-1", "a", ""), "Unhealthy", noon), newTurn("a", inplacev1.MachineUpgradeUpgrading)
	upgrade.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: "a", UID: "a"}}
	fails("Unhealthy", true)(m)
	cluster := running(held(capi.Paused, "KubeadmControlPlane/a", ""), "v1.33.4", "v1.33.4")
	return []client.Object{cluster, upgrade, m, newMachine("cp", expiring(noon, noon))}
}

func TestUpgradesByPhase(t *testing.T) {
	first := newUpgrade("a-1", "a", "")
	first.Status.Hops = []inplacev1.Hop{{Remaining: 2}, {Remaining: 5}}
	r := newRig(t, "", newCluster("a"), newCluster("b"),
		stalled(first, "DrainBlocked", noon), stalled(newUpgrade("a-2", "a", ""), "InvalidVersion", noon.Add(time.Hour)),
		newUpgrade("b-1", "b", inplacev1.ClusterUpgradeSucceeded), newUpgrade("b-2", "b", ""),
		stalled(newUpgrade("typo", "c", ""), "ClusterNotFound", noon),
		newTurn("a", inplacev1.MachineUpgradeFailed), newTurn("a", inplacev1.MachineUpgradeStaged), newTurn("b", inplacev1.MachineUpgradeStaged))

	r.Expect(r.nonZero("")).To(Equal(series{
		"cluster_upgrades Stalled": 3, "cluster_upgrades Succeeded": 1, "cluster_upgrades Waiting": 1,
		"machine_upgrades Failed": 1, "machine_upgrades Staged": 2,
		"cluster_remaining_machines a edge Stalled":                      7,
		"cluster_stalled_since_timestamp_seconds a edge DrainBlocked":    unix(noon),
		"cluster_stalled_since_timestamp_seconds c edge ClusterNotFound": unix(noon),
	}))
}

func TestVersionLag(t *testing.T) {
	for name, c := range map[string]struct {
		controlPlane, workers, catalog, requested string
		// want is minors and patches of the control plane, and then of the workers.
		want []float64
	}{
		"up to date":                {controlPlane: "v1.34.3", workers: "v1.34.3", catalog: "v1.33.4 v1.34.3", want: []float64{0, 0, 0, 0}},
		"behind the catalog":        {controlPlane: "v1.33.2", workers: "v1.32.1 v1.33.2", catalog: "v1.32.9 v1.33.4 v1.34.3", want: []float64{1, 2, 2, 8}},
		"ahead of the catalog":      {controlPlane: "v1.35.1", catalog: "v1.34.3 v1.35.0", want: []float64{0, 0}},
		"previews do not count":     {controlPlane: "v1.34.3", catalog: "v1.34.3 v1.35.0-rc.1", want: []float64{0, 0}},
		"behind the control plane":  {controlPlane: "v1.34.3", workers: "v1.33.4 v1.34.1", want: []float64{0, 0, 1, 2}},
		"behind a request":          {controlPlane: "v1.33.4", requested: "v1.35.0", want: []float64{2, 0}},
		"a vendor's build":          {controlPlane: "v1.33.2-eks-1-33-2", catalog: "v1.33.4", want: []float64{0, 2}},
		"an unreadable version":     {controlPlane: "v1.34.3", workers: "latest", catalog: "soon", want: []float64{0, 0}},
		"Cluster API reports none":  {catalog: "v1.34.3"},
		"a patch that has no bound": {controlPlane: "v1.34.3", catalog: "v1.34.18446744073709551615", want: []float64{0, 1<<31 - 1}},
	} {
		t.Run(name, func(t *testing.T) {
			upgrade := newUpgrade("a-1", "a", inplacev1.ClusterUpgradeWaiting)
			upgrade.Status.Version = c.requested
			objects := []client.Object{running(newCluster("a"), c.controlPlane, c.workers), upgrade}
			if c.catalog != "" {
				objects = append(objects, newCatalog("approved", c.catalog))
			}
			want := series{}
			for i, value := range c.want {
				want["cluster_"+[]string{"minor", "patch"}[i%2]+"_version_lag a edge "+[]string{controlPlane, worker}[i/2]] = value
			}
			r := newRig(t, "", objects...)
			r.Expect(r.scrape("_lag")).To(Equal(want))
		})
	}
}

func TestLagIsUnknownBetweenTwoCatalogs(t *testing.T) {
	r := newRig(t, "", running(newCluster("a"), "v1.33.4", ""), newCatalog("one", "v1.34.3"), newCatalog("two", "v1.35.0"))
	r.Expect(r.scrape("_lag")).To(BeEmpty())
}

func TestFirstExpiryIsFoundAmongMalformedRecords(t *testing.T) {
	day := func(n int) time.Time { return noon.AddDate(0, 0, n) }
	r := newRig(t, "", newCluster("a"),
		newMachine("cp1", expiring(day(30), day(900))), newMachine("cp2", expiring(day(10), day(901))), newMachine("cp3", ""), newMachine("cp4", `{"format": 1, "certi`),
		newMachine("cp5", `{"format": 1, "certificates": [{"name": "ca"}, null]}`), newMachine("cp6", `{"format": 1, "certificates": [{"notAfter": 7}]}`))
	r.Expect(r.nonZero("")).To(Equal(series{
		"cluster_certificate_expiration_timestamp_seconds a edge Leaf":      unix(day(10)),
		"cluster_certificate_expiration_timestamp_seconds a edge Authority": unix(day(900)),
	}))
}

func TestDeletedClusterLeavesNoSeries(t *testing.T) {
	objects := busy()
	r := newRig(t, "", objects...)
	r.Expect(r.scrape("")).To(HaveKey(ContainSubstring(" a edge ")))
	r.Expect(r.client.Delete(t.Context(), objects[0])).To(Succeed())
	r.Expect(r.scrape("")).NotTo(HaveKey(ContainSubstring(" a edge ")))
	r.Expect(r.nonZero("")).To(BeEmpty())
}

func TestWatchFilterLeavesOtherManagersClustersOut(t *testing.T) {
	objects := busy()
	objects[0].GetLabels()[clusterv1.WatchLabel] = "north"
	for filter, reports := range map[string]bool{"north": true, "south": false} {
		r := newRig(t, filter, objects...)
		r.change(newTurn("a", inplacev1.MachineUpgradeUpgrading), fails("Unhealthy", true))
		if reports {
			r.Expect(r.nonZero("")).To(And(HaveKey("cluster_upgrades Stalled"), HaveKey("machine_upgrade_rollbacks_total Unhealthy Worker")))
		} else {
			r.Expect(r.nonZero("")).To(BeEmpty())
			r.Expect(r.scrape("")).NotTo(HaveKey(ContainSubstring(" a edge ")))
		}
	}
}
