//go:build e2e && e2efull

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestWhatOnlyTheRunningClusterShowsBlocks(t *testing.T) {
	const removedAPI, vendorsImage = "admissionregistration.k8s.io/v1beta1", "registry.k8s.io/coredns/coredns:v1.12.0-vendor.1"
	g := NewWithT(t)
	cluster := createClusterFrom(t, lab.ClusterSpec{ControlPlanes: 3, Edit: func(o *lab.Objects) {
		server := &o.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration.APIServer
		server.ExtraArgs = append(server.ExtraArgs, bootstrapv1.Arg{Name: "runtime-config", Value: new(removedAPI + "=true")})
	}})
	ctx := within(t, 30*time.Minute)
	before, err := cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	patch := func(c client.Client, object client.Object, format string, args ...any) {
		g.Expect(c.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
	}
	var upgrade *inplacev1.ClusterUpgrade
	findings := func() ([]inplacev1.Finding, error) {
		if upgrade, err = cluster.ClusterUpgrade(ctx, lab.NewVersion); err != nil {
			return nil, err
		}
		return upgrade.Status.Findings, nil
	}
	found := func(check, says string) OmegaMatcher {
		return And(HaveField("Check", check), HaveField("Message", ContainSubstring(says)))
	}

	t.Log("Each of two API servers has seen another call, and CoreDNS has a vendor's tag")
	for node, resource := range map[string]string{"cp2": "validatingadmissionpolicies", "cp3": "validatingadmissionpolicybindings"} {
		g.Expect(cluster.Exec(ctx, node, "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--server=https://127.0.0.1:6443", "--tls-server-name=kubernetes",
			"get", "--raw", "/apis/"+removedAPI+"/"+resource)).Error().NotTo(HaveOccurred())
	}
	// The Deployment is paused, since there is no such image.
	coreDNS := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns"}}
	g.Expect(cluster.Workload.Patch(ctx, coreDNS, client.RawPatch(types.StrategicMergePatchType,
		fmt.Appendf(nil, `{"spec": {"paused": true, "template": {"spec": {"containers": [{"name": "coredns", "image": %q}]}}}}`, vendorsImage)))).To(Succeed())
	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())
	g.Eventually(findings, 5*time.Minute, time.Second).Should(ContainElements(
		found("RemovedAPIs", "validatingadmissionpolicies in "+removedAPI), found("RemovedAPIs", "validatingadmissionpolicybindings in "+removedAPI),
		found("CoreDNSNotMigratable", "v1.12.0-vendor.1")))
	g.Expect(upgrade.Status.Findings).NotTo(ContainElement(found("RemovedAPIs", "could not be asked")))

	t.Log("CoreDNS is skipped")
	patch(theLab.Client, cluster.Created.ControlPlane.DeepCopy(), `{"metadata": {"annotations": {%q: "true"}}}`, controlplanev1.SkipCoreDNSAnnotation)
	g.Eventually(ctx, func(g Gomega) {
		g.Expect(findings()).To(And(ContainElement(HaveField("Check", "RemovedAPIs")), Not(ContainElement(HaveField("Check", "CoreDNSNotMigratable")))))
		g.Expect(cluster.MachineUpgrades(ctx)).To(And(HaveLen(3), HaveEach(HaveField("Status.Phase", inplacev1.MachineUpgradeStaged))))
	}).WithTimeout(5 * time.Minute).WithPolling(time.Second).Should(Succeed())

	t.Log("The removed API is overridden, and etcd has an alarm")
	disarm := raiseEtcdAlarm(ctx, g, cluster, "cp2")
	patch(theLab.Client, upgrade, `{"spec": {"ignoreChecks": ["RemovedAPIs"]}}`)
	g.Eventually(findings, 3*time.Minute, time.Second).Should(ContainElement(found("EtcdUnhealthy", "alarm NOSPACE")))
	for _, node := range controlPlane {
		g.Expect(cluster.CheckInstalled(ctx, node, lab.OldVersion)).To(Succeed())
	}

	t.Log("Once that is disarmed, kubeadm upgrades and leaves CoreDNS alone")
	disarm()
	g.Expect(cluster.WaitForUpgrade(ctx, lab.NewVersion, t.Logf)).To(Succeed())
	g.Expect(cluster.CheckUpgraded(ctx, before, lab.NewVersion)).To(Succeed())
	g.Expect(cluster.Workload.Get(ctx, client.ObjectKeyFromObject(coreDNS), coreDNS)).To(Succeed())
	g.Expect(coreDNS.Spec.Template.Spec.Containers[0].Image).To(Equal(vendorsImage))
}

// raiseEtcdAlarm has the node's member say that it is full, so that etcd refuses all writes.
func raiseEtcdAlarm(ctx context.Context, g Gomega, cluster *lab.Cluster, node string) (disarm func()) {
	ask := func(what, request string) string {
		const pki = "/etc/kubernetes/pki/etcd/"
		answer, err := cluster.Exec(ctx, node, "curl", "--silent", "--show-error", "--fail", "--max-time", "10", "--data", request,
			"--cacert", pki+"ca.crt", "--cert", pki+"healthcheck-client.crt", "--key", pki+"healthcheck-client.key", "https://127.0.0.1:2379/v3/maintenance/"+what)
		g.Expect(err).NotTo(HaveOccurred())
		return answer
	}
	var status struct {
		Header struct {
			Member string `json:"member_id"`
		} `json:"header"`
	}
	g.Expect(json.Unmarshal([]byte(ask("status", "{}")), &status)).To(Succeed())
	alarm := func(action string) {
		ask("alarm", fmt.Sprintf(`{"action": %q, "memberID": %q, "alarm": "NOSPACE"}`, action, status.Header.Member))
	}
	alarm("ACTIVATE")
	return func() { alarm("DEACTIVATE") }
}
