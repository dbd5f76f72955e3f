//go:build e2e && e2efull

package monitoring

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const (
	namespace, name = "edge", "prod"
	from, to        = "v1.33.2", lab.NewVersion
)

// ours selects a metric of the Cluster, with one more label.
func ours(metric, label string) string {
	return fmt.Sprintf(`%s{cluster_namespace=%q, cluster_name=%q, %s}`, metric, namespace, name, label)
}

func firing(alert string) string {
	return ours("ALERTS", fmt.Sprintf(`alertname=%q, alertstate="firing"`, alert))
}

func (s *trial) patch(object client.Object, patch string) {
	s.t.Helper()
	s.must(theLab.Client.Patch(s.ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func TestPrometheusFollowsAnUpgrade(t *testing.T) {
	s, start := newTrial(t), time.Now()
	endpoint := s.install()
	token := s.tokenOf(endpoint.Authorization.Credentials.Name)
	p := s.startPrometheus(endpoint, token)

	t.Log("Reading the metrics takes the right to, which gives no other")
	s.Expect(s.statusOf("/metrics", "")).To(Equal(http.StatusUnauthorized))
	s.Expect(s.statusOf("/debug/pprof/", token)).To(Equal(http.StatusForbidden))

	t.Log("A Cluster lags behind its catalog")
	c, err := theLab.CreateCluster(s.ctx, lab.ClusterSpec{Namespace: namespace, Name: name, Version: from, ControlPlanes: 1, Workers: 2})
	s.must(err)
	s.must(theLab.Client.Create(s.ctx, &inplacev1.ReleaseCatalog{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "approved"},
		Spec:       inplacev1.ReleaseCatalogSpec{Releases: []inplacev1.Release{{Version: lab.OldVersion}, {Version: to}}},
	}))
	p.await(ours("capi_inplace_cluster_minor_version_lag", `role="ControlPlane"`)+" == 1", ours("capi_inplace_cluster_patch_version_lag", `role="Worker"`)+" == 2")

	t.Log("It is held for its control plane, and the very first rollback raises the alert")
	kubeadm := c.Host("cp1").HoldKubeadm()
	c.Host("w1").BreakVersion("kubelet", to)
	c.Host("w2").BreakVersion("kubelet", to)
	s.must(c.RequestUpgrade(s.ctx, to))
	p.await("time() - "+ours("capi_inplace_cluster_held_since_timestamp_seconds", `role="ControlPlane"`)+" < 300",
		ours("capi_inplace_cluster_remaining_machines", `phase="Upgrading"`)+" == 3", `capi_inplace_machine_upgrades{phase="Upgrading"} == 1`)
	kubeadm.Release()
	p.await(firing("InPlaceNodeRolledBack"), ours("capi_inplace_cluster_stalled_since_timestamp_seconds", `reason="Unhealthy"`),
		`increase(capi_inplace_machine_upgrade_rollbacks_total{role="Worker", reason="Unhealthy"}[15m]) > 0`,
		"sum(capi_inplace_machine_upgrade_rollbacks_total) == 1", "sum(capi_inplace_machine_upgrade_failures_total) == 1",
		`capi_inplace_hold_duration_seconds_count{role="ControlPlane"} == 1`, "absent(capi_inplace_cluster_held_since_timestamp_seconds)",
		`capi_inplace_machine_upgrade_step_duration_seconds_count{role="Worker", step="RollbackVerify"} == 1`,
		ours("capi_inplace_cluster_minor_version_lag", `role="ControlPlane"`)+" == 0", ours("capi_inplace_cluster_minor_version_lag", `role="Worker"`)+" == 1")

	t.Log("The next manager counts nothing again, and still knows of the rollback")
	theLab.KillManager()
	p.await("sum(capi_inplace_machine_upgrade_rollbacks_total) == 0", ours("capi_inplace_cluster_last_rollback_timestamp_seconds", `reason="Unhealthy"`),
		"sum(capi_inplace_machine_upgrade_failures_total) == 0", "sum(capi_inplace_machine_upgrade_step_duration_seconds_count) == 0", firing("InPlaceNodeRolledBack"))

	t.Log("The retry succeeds")
	c.Host("w1").BreakVersion("kubelet", "")
	c.Host("w2").BreakVersion("kubelet", "")
	turns, err := c.MachineUpgrades(s.ctx)
	s.must(err)
	s.must(theLab.Client.Delete(s.ctx, &turns[slices.IndexFunc(turns, func(m inplacev1.MachineUpgrade) bool { return m.Status.RolledBack })]))
	s.must(c.WaitForUpgrade(s.ctx, to, t.Logf))
	p.await(`capi_inplace_cluster_upgrades{phase="Succeeded"} == 1`, `capi_inplace_machine_upgrade_successes_total{role="Worker"} == 2`,
		`capi_inplace_machine_upgrade_phase_duration_seconds_count{role="Worker", phase="Upgrading"} == 2`,
		`capi_inplace_machine_upgrade_step_duration_seconds_count{role="Worker", step="RunKubeadm"} == 2`,
		`sum(capi_inplace_machine_upgrade_step_duration_seconds_count{step="Other"}) == 0`,
		"absent(capi_inplace_cluster_stalled_since_timestamp_seconds)", "sum(capi_inplace_cluster_minor_version_lag) == 0")

	t.Log("Certificates that wait for their renewal raise the alert")
	leaf, soon := ours("capi_inplace_cluster_certificate_expiration_timestamp_seconds", `type="Leaf"`), time.Now().AddDate(0, 0, 10)
	s.must(c.Host("cp1").ShortenCertificates(soon, "apiserver"))
	machine, err := c.MachineOf(s.ctx, "cp1")
	s.must(err)
	// The upgrade has just read them, and that would do for a day.
	s.patch(machine, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, inplacev1.CertificatesAnnotation))
	s.patch(c.Created.Policy, `{"spec": {"certificates": {}, "controlPlane": {"approval": "Manual"}}}`)
	p.await(fmt.Sprint(leaf, " == ", soon.Unix()), firing("InPlaceCertificatesDue"), `capi_inplace_cluster_upgrades{phase="Waiting"} == 1`)
	s.patch(c.Created.Policy, `{"spec": {"controlPlane": null}}`)
	p.await(leaf+" - time() > 300 * 86400", `capi_inplace_cluster_upgrades{phase="Succeeded"} == 2`)

	t.Log("A malformed annotation breaks no scrape")
	s.patch(c.Created.Policy, `{"spec": {"certificates": null}}`)
	s.eventually(func(ctx context.Context) error { // Until the manager has seen the policy, it mends the record.
		s.patch(machine, fmt.Sprintf(`{"metadata": {"annotations": {%q: "{\"format\": 1, \"cert"}}}`, inplacev1.CertificatesAnnotation))
		return p.holds(ctx, "absent("+leaf+") and on () capi_inplace_cluster_minor_version_lag")
	})

	p.expectRulesAreHealthy()
	p.expectDashboardHasHadData(start, namespace, name)
	s.expectLogFollowsConventions(c)

	t.Log("A deleted Cluster leaves no series")
	s.must(c.Delete(s.ctx))
	p.await(fmt.Sprintf(`absent({__name__=~"capi_inplace_.+", cluster_name=%q}) and on () sum(capi_inplace_cluster_upgrades) == 0`, name))
}
