//go:build e2efull

package integration

import (
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1alpha1 "k8s.io/api/storage/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

func TestFullWhatAnyStopRejectsBlocksBeforeTheFirstChange(t *testing.T) {
	t.Parallel()
	const target = "v1.35.0"
	g := NewWithT(t)
	c := newClusterAt(t, "v1.32.3", 1, 1, func(o *lab.Objects) {
		config := &o.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration
		config.APIServer.ExtraArgs = []bootstrapv1.Arg{{Name: "cloud-provider", Value: new("external")}}
		config.Scheduler.ExtraArgs = []bootstrapv1.Arg{{Name: "feature-gates", Value: new("PodIndexLabel=true")}}
	})
	kcp := c.Created.ControlPlane
	c.editKubeadmConfig(`{"controllerManager": {"extraArgs": [{"name": "feature-gates", "value": "ElasticIndexedJob=true"}]}}`)
	c.installCoreDNS("registry.k8s.io/coredns/coredns:v1.11.3-vendor.1")
	c.must(c.Workload.List(c.ctx, &storagev1alpha1.VolumeAttributesClassList{}))

	found := func(severity, check, object string, says ...string) types.GomegaMatcher {
		all := []types.GomegaMatcher{HaveField("Severity", severity), HaveField("Check", check), HaveField("Object", object)}
		for _, text := range says {
			all = append(all, HaveField("Message", ContainSubstring(text)))
		}
		return And(all...)
	}
	settings := []any{
		found("Error", "RemovedSettings", "KubeadmControlPlane/"+kcp.Name, "apiServer.extraArgs", "--cloud-provider", "v1.33.4"),
		found("Error", "RemovedSettings", "ConfigMap/kubeadm-config", "ElasticIndexedJob", "v1.34.3"),
		found("Error", "RemovedSettings", "KubeadmControlPlane/"+kcp.Name, "PodIndexLabel", target),
	}
	coreDNS := found("Error", "CoreDNSNotMigratable", "Deployment/coredns", "v1.11.3-vendor.1", "v1.33.4")
	removedAPI := found("Error", "RemovedAPIs", "Cluster/"+c.Name, "volumeattributesclasses in storage.k8s.io/v1alpha1", target)

	t.Log("All of it is reported at once")
	c.request(target)
	upgrade := c.expect(inplacev1.ClusterUpgradeStalled, "RemovedSettings")
	g.Expect(upgrade.Status.Findings).To(ContainElements(append(settings, coreDNS, removedAPI)...))
	c.expectUntouched()

	t.Log("The settings are removed as docs/checks.md says, which replaces no Machine")
	const without = `{"apiServer": null, "controllerManager": null, "scheduler": null}`
	c.patch(c.object(), `{"spec": {"paused": true}}`)
	c.until("KCP is paused", func() bool { return conditions.IsTrue(read(c, kcp), clusterv1.PausedCondition) })
	c.patch(kcp, `{"spec": {"kubeadmConfigSpec": {"clusterConfiguration": %s}}}`, without)
	c.patch(&bootstrapv1.KubeadmConfig{ObjectMeta: c.meta(c.machine("cp1").Spec.Bootstrap.ConfigRef.Name)}, `{"spec": {"clusterConfiguration": %s}}`, without)
	c.editKubeadmConfig(without)
	c.patch(c.object(), `{"spec": {"paused": null}}`)
	c.patch(upgrade, `{"spec": {"ignoreChecks": ["LocalChanges"]}}`)
	c.expectStalled("CoreDNSNotMigratable")
	c.expectUntouched()

	t.Log("CoreDNS is skipped")
	c.patch(kcp, `{"metadata": {"annotations": {%q: "true"}}}`, controlplanev1.SkipCoreDNSAnnotation)
	c.expectStalled("RemovedAPIs")
	c.expectUntouched()

	t.Log("The removed API is overridden")
	c.patch(upgrade, `{"spec": {"ignoreChecks": ["LocalChanges", "RemovedAPIs"]}}`)
	c.expectUpgraded(target)
}

// editKubeadmConfig applies a merge patch to the ClusterConfiguration in the workload cluster.
func (c *cluster) editKubeadmConfig(patch string) {
	c.t.Helper()
	config := &corev1.ConfigMap{}
	c.must(c.Workload.Get(c.ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"}, config))
	text, err := yaml.YAMLToJSON([]byte(config.Data["ClusterConfiguration"]))
	c.must(err)
	text, err = jsonpatch.MergePatch(text, []byte(patch))
	c.must(err)
	text, err = yaml.JSONToYAML(text)
	c.must(err)
	config.Data["ClusterConfiguration"] = string(text)
	c.must(c.Workload.Update(c.ctx, config))
}

func (c *cluster) installCoreDNS(image string) {
	c.t.Helper()
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns", Labels: map[string]string{"k8s-app": "kube-dns"}}
	c.must(c.Workload.Create(c.ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"Corefile": ".:53 {\n    errors\n}\n"}}))
	c.must(c.Workload.Create(c.ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "coredns", Image: image}}},
		},
	}}))
}
