//go:build e2e && e2efull

package e2e

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// editByHandScript adds a flag to the scheduler, and changes the number of pods that a patch has set. The
// manifest is edited elsewhere, since the kubelet would run sed's temporary file as a pod.
const editByHandScript = `
sed 's/^    - kube-scheduler$/&\n    - --profiling=false/' /etc/kubernetes/manifests/kube-scheduler.yaml >/etc/kubernetes/edited
mv /etc/kubernetes/edited /etc/kubernetes/manifests/kube-scheduler.yaml
sed -i 's/^maxPods: 120$/maxPods: 250/' /var/lib/kubelet/config.yaml`

// fingerprintScript prints what an upgrade, or a dry run that left something behind, would change.
const fingerprintScript = `find /etc/kubernetes /var/lib/kubelet/config.yaml -print -type f -exec sha256sum {} \; | sort`

func TestLocalChangesStallTheUpgrade(t *testing.T) {
	g := NewWithT(t)
	cluster := createClusterFrom(t, lab.ClusterSpec{ControlPlanes: 1, Workers: 1, Edit: configureThroughKubeadm})
	ctx := within(t, 4*time.Minute)
	sh := func(node, script string) string {
		out, err := cluster.Exec(ctx, node, "sh", "-ec", script)
		g.Expect(err).NotTo(HaveOccurred())
		return out
	}
	g.Expect(sh("cp1", "cat /etc/kubernetes/manifests/*")).To(And(
		ContainSubstring("--audit-log-maxage=7"), ContainSubstring("--quota-backend-bytes"), ContainSubstring("cpu: 150m"), ContainSubstring("failureThreshold: 60")))
	g.Expect(sh("w1", "cat /var/lib/kubelet/config.yaml")).To(ContainSubstring("maxPods: 120"))

	sh("cp1", editByHandScript)
	g.Eventually(ctx, cluster.Exec).WithArguments("cp1", "pgrep", "--full", "^kube-scheduler --profiling=false").WithPolling(time.Second).ShouldNot(BeEmpty())
	before := map[string]string{"cp1": sh("cp1", fingerprintScript), "w1": sh("w1", fingerprintScript)}
	g.Expect(cluster.RequestUpgrade(ctx, lab.NewVersion)).To(Succeed())

	var message string
	g.Eventually(ctx, func(g Gomega) {
		upgrade, err := cluster.ClusterUpgrade(ctx, lab.NewVersion)
		g.Expect(err).NotTo(HaveOccurred())
		stalled := meta.FindStatusCondition(upgrade.Status.Conditions, inplacev1.StalledCondition)
		g.Expect(stalled).To(And(Not(BeNil()), HaveField("Status", metav1.ConditionTrue), HaveField("Reason", "LocalChanges")))
		message = stalled.Message
	}).WithPolling(time.Second).Should(Succeed())
	t.Log(message)
	g.Expect(message).To(And(
		ContainSubstring("/etc/kubernetes/manifests/kube-scheduler.yaml: --profiling=false would be lost"),
		ContainSubstring("/var/lib/kubelet/config.yaml: maxPods=250 would become 120"),
	))

	t.Log("What came through kubeadm is no finding, and the untouched worker has none")
	g.Expect(strings.Count(message, ".yaml: ")).To(Equal(2))
	worker, err := cluster.MachineOf(ctx, "w1")
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(ctx, cluster.MachineUpgrades).WithPolling(time.Second).Should(ContainElement(And(
		HaveField("Spec.MachineName", worker.Name), HaveField("Status.Phase", inplacev1.MachineUpgradeStaged), HaveField("Status.Warnings", BeEmpty()))))

	for node, fingerprint := range before {
		g.Expect(sh(node, fingerprintScript)).To(Equal(fingerprint))
		g.Expect(cluster.CheckInstalled(ctx, node, lab.OldVersion)).To(Succeed())
	}
}

// configureThroughKubeadm makes settings in each of the ways that an upgrade preserves, and sets the timeout
// that sizes the startup probes.
func configureThroughKubeadm(o *lab.Objects) {
	patches := bootstrapv1.Patches{Directory: "/etc/kubernetes/patches"}
	kubelet := bootstrapv1.File{Path: patches.Directory + "/kubeletconfiguration.yaml", Content: "maxPods: 120\n"}

	worker := &o.ConfigTemplate.Spec.Template.Spec
	worker.JoinConfiguration.Patches = patches
	worker.Files = append(worker.Files, kubelet)

	spec := &o.ControlPlane.Spec.KubeadmConfigSpec
	spec.InitConfiguration.Patches, spec.JoinConfiguration.Patches = patches, patches
	timeouts := bootstrapv1.Timeouts{ControlPlaneComponentHealthCheckSeconds: new(int32(600))}
	spec.InitConfiguration.Timeouts, spec.JoinConfiguration.Timeouts = timeouts, timeouts
	spec.Files = append(spec.Files, kubelet, bootstrapv1.File{
		Path: patches.Directory + "/etcd.yaml", Content: "spec: {containers: [{name: etcd, resources: {requests: {cpu: 150m}}}]}\n",
	})
	config := &spec.ClusterConfiguration
	config.APIServer.ExtraArgs = []bootstrapv1.Arg{{Name: "audit-log-maxage", Value: new("7")}}
	config.APIServer.ExtraVolumes = []bootstrapv1.HostPathMount{{Name: "logs", HostPath: "/var/log", MountPath: "/var/log"}}
	config.Etcd.Local.ExtraArgs = []bootstrapv1.Arg{{Name: "quota-backend-bytes", Value: new("4294967296")}}
}
